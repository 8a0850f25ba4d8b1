"""Slash commands. They run in the service, so every front end has them. Importing a module registers its own."""

from agent_ls.commands import (  # noqa: F401
    changes,
    conversations,
    jobs,
    mcp,
    memory,
    overview,
    permissions,
    project,
    transcripts,
    turns,
    workflows,
)
from agent_ls.commands.completion import complete
from agent_ls.commands.known import all_commands
from agent_ls.commands.registry import BUILT_IN, planned

__all__ = ["BUILT_IN", "all_commands", "complete", "planned"]
