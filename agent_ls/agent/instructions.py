"""The project's own instructions for agents, and its memory, which join the system prompt."""

import os
from dataclasses import dataclass
from pathlib import Path

from agent_ls.agent.context import BYTES_PER_TOKEN, clipped, estimate
from agent_ls.errors import AgentError, UsageError
from agent_ls.settings import read_user_text
from agent_ls.store.memory import Memo, Memory
from agent_ls.workspace.roots import Roots, looks_secret

FILE_NAMES = ("AGENTS.md", "CLAUDE.md")
MAX_BYTES = 32 * 1024
WINDOW_SHARE = 0.15
RECENT_MEMOS = 30


@dataclass(frozen=True)
class Instructions:
    """They are read once for a conversation, because a prompt that changes has to be read again by the model."""

    texts: dict[str, str]
    memos: list[Memo]
    problems: list[str]

    @classmethod
    def read(cls, roots: Roots, memory: Memory) -> "Instructions":
        memos, problems = memory.read()
        texts = {}
        for path in filter(None, map(_file_in, roots.folders)):
            try:
                real = roots.resolve(str(path))
                if looks_secret(real):
                    raise UsageError(f"It is a link to {real.name}.")
                if text := read_user_text(real, "the file").strip():
                    texts[roots.name(path)] = text
            except AgentError as error:
                problems.append(f"{roots.name(path)} is not used. {error}")
        return cls(texts, memos, problems)

    def for_prompt(self, window: int | None) -> list[str]:
        parts = [f"The project's instructions, from {name}:\n{text}" for name, text in self._fitted(window).items()]
        if recent := self.recent_memos(window):
            parts.append(as_reminder(recent))
        return parts

    def recent_memos(self, window: int | None) -> list[Memo]:
        """Gives the latest memos that fit into half as much room as the files get."""
        recent: list[Memo] = []
        for memo in reversed(self.memos[-RECENT_MEMOS:]):
            if estimate(as_reminder([memo, *recent])) <= _room(window) // 2:
                recent.insert(0, memo)
        return recent

    def warnings(self, window: int | None) -> list[str]:
        warnings = list(self.problems)
        sent = len(self.recent_memos(window))
        recent = len(self.memos[-RECENT_MEMOS:])
        if sent < recent:
            warnings.append(f"Only {sent} of the memory's latest {recent} entries fit into the window.")
        for name, text in self._fitted(window).items():
            whole = len(self.texts[name])
            if len(text) < whole:
                warnings.append(f"{name} is too long: the model gets its first {len(text):,} of {whole:,} characters.")
        return warnings

    def _fitted(self, window: int | None) -> dict[str, str]:
        return {name: clipped(text, _room(window) // len(self.texts)) for name, text in self.texts.items()}


def as_reminder(memos: list[Memo]) -> str:
    return "\n".join(["The user wants you to remember:", *(f"- ({memo.kind}) {memo.text}" for memo in memos)])


def _room(window: int | None) -> int:
    most = MAX_BYTES // BYTES_PER_TOKEN
    return min(most, int(window * WINDOW_SHARE)) if window else most


def _file_in(folder: Path) -> Path | None:
    try:
        by_case = {name.lower(): name for name in os.listdir(folder)}
    except OSError:
        by_case = {}
    names = (name for wanted in FILE_NAMES for name in (wanted, by_case.get(wanted.lower(), wanted)))
    return next(
        (folder / name for name in names if os.path.isfile(folder / name) and os.path.getsize(folder / name)), None
    )
