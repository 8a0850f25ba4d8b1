"""Builds a result out of lines of files, within a limit. The lines that it has shown in full count as read."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from agent_ls.tools.base import Outcome
from agent_ls.tools.coverage import shown_directly


class Showing:
    def __init__(self, limit: int) -> None:
        self._room = limit
        self._lines: list[str] = []
        self._texts: dict[Path, str] = {}
        self._shown: dict[Path, list[range]] = defaultdict(list)

    @property
    def is_empty(self) -> bool:
        return not self._lines

    def fits(self, *lines: str) -> bool:
        return self.is_empty or sum(len(line) + 1 for line in lines) <= self._room

    def add(self, *lines: str) -> None:
        self._lines += lines
        self._room -= sum(len(line) + 1 for line in lines)

    def count_as_read(self, path: Path, text: str, lines: Iterable[int]) -> None:
        """The lines count from 0. Without any, only a part of a line was shown."""
        self._texts[path] = text
        self._shown[path] += [range(line, line + 1) for line in lines]

    def outcome(self, headline: str) -> Outcome:
        shown_lines = {str(path): shown_directly(lines) for path, lines in self._shown.items()}
        return Outcome("\n".join(self._lines), headline=headline, shown=self._texts, shown_lines=shown_lines or None)
