"""Slash commands. They run in the service, so every front end has them."""

from agent_ls.commands import permissions
from agent_ls.commands.registry import find, listing

__all__ = ["find", "listing", "permissions"]
