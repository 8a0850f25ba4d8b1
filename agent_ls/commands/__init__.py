"""Slash commands. They run in the service, so every front end has them. Importing a module registers its own."""

from agent_ls.commands import conversations, overview, permissions, transcripts, turns
from agent_ls.commands.completion import complete
from agent_ls.commands.registry import find, listing

__all__ = ["complete", "conversations", "find", "listing", "overview", "permissions", "transcripts", "turns"]
