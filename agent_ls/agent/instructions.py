"""The project's own instructions for agents, which join the system prompt."""

import os
from dataclasses import dataclass
from pathlib import Path

from agent_ls.agent.context import BYTES_PER_TOKEN, clipped
from agent_ls.errors import AgentError, UsageError
from agent_ls.settings import read_user_text
from agent_ls.workspace.roots import Roots, looks_secret

FILE_NAMES = ("AGENTS.md", "CLAUDE.md")
MAX_BYTES = 32 * 1024
WINDOW_SHARE = 0.15


@dataclass(frozen=True)
class Instructions:
    """Read once for a conversation, because a prompt that changes has to be read again by the model."""

    texts: dict[str, str]
    problems: list[str]

    @classmethod
    def read(cls, roots: Roots) -> "Instructions":
        texts, problems = {}, []
        for path in filter(None, map(_file_in, roots.folders)):
            try:
                real = roots.resolve(str(path))
                if looks_secret(real):
                    raise UsageError(f"It is a link to {real.name}.")
                if text := read_user_text(real, "the file").strip():
                    texts[roots.name(path)] = text
            except AgentError as error:
                problems.append(f"{roots.name(path)} is not used. {error}")
        return cls(texts, problems)

    def for_prompt(self, window: int | None) -> list[str]:
        return [f"The project's instructions, from {name}:\n{text}" for name, text in self._fitted(window).items()]

    def warnings(self, window: int | None) -> list[str]:
        return self.problems + [
            f"{name} is too long: the model gets its first {len(text):,} of {len(self.texts[name]):,} characters."
            for name, text in self._fitted(window).items()
            if text != self.texts[name]
        ]

    def _fitted(self, window: int | None) -> dict[str, str]:
        tokens = MAX_BYTES // BYTES_PER_TOKEN
        tokens = min(tokens, int(window * WINDOW_SHARE)) if window else tokens
        return {name: clipped(text, tokens // len(self.texts)) for name, text in self.texts.items()}


def _file_in(folder: Path) -> Path | None:
    try:
        by_case = {name.lower(): name for name in os.listdir(folder)}
    except OSError:
        by_case = {}
    names = (name for wanted in FILE_NAMES for name in (wanted, by_case.get(wanted.lower(), wanted)))
    return next(
        (folder / name for name in names if os.path.isfile(folder / name) and os.path.getsize(folder / name)), None
    )
