"""Slash commands. They run in the service, so every front end has them. Importing a module registers its own."""

from agent_ls.commands import changes, conversations, memory, overview, permissions, transcripts, turns, workflows  # noqa: F401
from agent_ls.commands.completion import complete
from agent_ls.commands.registry import find, listing, planned

__all__ = ["complete", "find", "listing", "planned"]
