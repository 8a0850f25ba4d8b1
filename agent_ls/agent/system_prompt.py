"""The system prompt of one conversation. It stays the same, because a model has to read a changed one again."""

from dataclasses import dataclass, field

from agent_ls.agent.instructions import Instructions
from agent_ls.agent.prompts import prompt
from agent_ls.workspace.secrets import Secrets


@dataclass
class SystemPrompt:
    custom: str | None
    instructions: Instructions
    secrets: Secrets
    news: list[str] = field(default_factory=list)
    """What has changed since the prompt was made goes to the model with the next question."""
    _warned: set[str] = field(default_factory=set)

    def text(self, window: int | None, default: str | None = None) -> str:
        opening = self.custom
        if opening is None:
            opening = default or prompt("system")
        parts = [opening, *self.instructions.for_prompt(window)]
        return self.secrets.mask("\n\n".join(filter(None, parts)))

    def new_warnings(self, window: int | None) -> list[str]:
        warnings = [warning for warning in self.instructions.warnings(window) if warning not in self._warned]
        self._warned.update(warnings)
        return warnings
