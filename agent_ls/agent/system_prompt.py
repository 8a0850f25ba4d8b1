"""The system prompt of one conversation. It stays the same, because a model has to read a changed one again."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

from agent_ls.agent.instructions import Instructions, cuts, from_servers
from agent_ls.agent.prompts import prompt
from agent_ls.agent.surroundings import describe_surroundings
from agent_ls.models.selection import ModelSelection
from agent_ls.protocol.base import well_formed
from agent_ls.workspace.roots import Roots
from agent_ls.workspace.secrets import Secrets


@dataclass
class SystemPrompt:
    custom: str | None
    instructions: Instructions
    secrets: Secrets
    server_instructions: Mapping[str, str]
    """They change only together with their MCP server's tools."""
    news: list[str] = field(default_factory=list)
    """What has changed since the prompt was made goes to the model with the next question."""
    _surroundings: str = ""
    _warned: set[str] = field(default_factory=set)

    def text(self, models: ModelSelection, opening: str | None = None) -> str:
        """With an `opening` of its own, a request has no tools, and so no use for skills."""
        is_full = models.has_room and opening is None
        parts = self.instructions.for_prompt(models.window, with_skills=is_full)
        if is_full:
            parts += from_servers(self.server_instructions, models.window)
        if self.custom is not None:
            parts.insert(0, self.custom)
        elif is_full:
            parts = [prompt("full_system"), self._surroundings, *parts]
        else:
            parts.insert(0, opening or prompt("system"))
        return self.secrets.mask("\n\n".join(filter(None, parts)))

    async def look_around(self, models: ModelSelection, roots: Roots) -> None:
        if models.has_room and self.custom is None and not self._surroundings:
            self._surroundings = well_formed(await asyncio.to_thread(describe_surroundings, roots))

    def new_warnings(self, models: ModelSelection) -> list[str]:
        warnings = self.instructions.warnings(models.window, with_skills=models.has_room)
        if models.has_room:
            texts = {f"What the MCP server {name} says": text for name, text in self.server_instructions.items()}
            warnings += cuts(texts, models.window)
        return self.not_yet_said(warnings)

    def not_yet_said(self, warnings: list[str]) -> list[str]:
        new = [warning for warning in warnings if warning not in self._warned]
        self._warned.update(new)
        return new
