"""The range that is to be rewritten, in the text that the file had when the user asked."""

from dataclasses import dataclass
from pathlib import Path

from agent_ls.errors import UsageError
from agent_ls.protocol.code import Position, Range
from agent_ls.protocol.columns import column_at
from agent_ls.workspace.diff import split_lines


@dataclass(frozen=True)
class Selection:
    """The file's text, with LF line ends, is `before + text + after`."""

    path: Path
    before: str
    text: str
    after: str

    @classmethod
    def of(cls, path: Path, whole: str, span: Range, encoding: str) -> "Selection":
        lines = split_lines(whole)
        start, end = sorted(_offset(lines, each, encoding) for each in (span.start, span.end or span.start))
        return cls(path, whole[:start], whole[start:end], whole[end:])

    @property
    def whole(self) -> str:
        return self.replaced_by(self.text)

    def replaced_by(self, text: str) -> str:
        return self.before + text + self.after

    @property
    def start_of_line(self) -> str:
        """This text comes before the range on its first line."""
        return self.before.rpartition("\n")[2]

    @property
    def rest_of_line(self) -> str:
        """This text comes after the range on its last line."""
        return "" if self.text.endswith("\n") else self.after.partition("\n")[0]

    @property
    def starts_a_line(self) -> bool:
        return not self.start_of_line.strip()

    @property
    def first_line(self) -> int:
        """Lines count from 1."""
        return self.before.count("\n") + 1

    @property
    def last_line(self) -> int:
        return self.first_line + self.text.removesuffix("\n").count("\n")


def _offset(lines: list[str], position: Position, encoding: str) -> int:
    if not 0 <= position.line <= len(lines) + 1 or position.character < 0:
        raise UsageError(f"The file has no line {position.line + 1}, column {position.character + 1}.")
    line = lines[position.line].removesuffix("\n") if position.line < len(lines) else ""
    return sum(map(len, lines[: position.line])) + column_at(line, position.character, encoding)
