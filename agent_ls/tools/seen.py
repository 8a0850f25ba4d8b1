"""What the model knows of each file, so that it never changes text that it has not seen."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from agent_ls.errors import ToolError
from agent_ls.tools.coverage import Coverage
from agent_ls.workspace.placeholders import new_cut_mark
from agent_ls.workspace.text import digest

_NUMBERED = re.compile(r"^ *(\d+)\t(.*)$", re.MULTILINE)
_LAST_REMARKS = re.compile(r"\n\[Exit code 0\.\](?:\n\[.*\])*\Z")


class Seen:
    """The log holds the digests. The texts are only in memory, so after a resume any change counts as one."""

    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self.coverage = Coverage()
        self.shown_since_reading: Callable[[str], Iterable[str]] = lambda path: ()
        self._texts: dict[str, str] = {}

    def keep(self, texts: dict[Path, str]) -> dict[str, str] | None:
        """Returns the digests, for the event that shows these texts to the model."""
        self._texts |= {str(path): text for path, text in texts.items()}
        return {str(path): digest(text) for path, text in texts.items()} or None

    def known_text(self, path: Path, current: str) -> str | None:
        known = self.digests.get(str(path))
        candidates = (self._texts.get(str(path)), current)
        return next((text for text in candidates if text is not None and digest(text) == known), None)

    def has_been_shown(self, path: Path, passage: str) -> bool:
        """Says whether one result, such as a command's, has these lines of the file, one after the other."""
        wanted = _trimmed(passage)
        return bool(wanted) and any(f"\n{wanted}\n" in f"\n{text}\n" for text in self._other_texts(path))

    def has_been_shown_whole(self, path: Path, text: str) -> bool:
        """The result must be the text and no more, or it may have lines that the user has removed since."""
        return bool(text.strip()) and _trimmed(text) in self._other_texts(path)

    def _other_texts(self, path: Path) -> Iterator[str]:
        """Gives each result as it is, and without what cat and grep put before a line."""
        margin = re.compile(rf"^(?: *\d+\t|(?:\S*{re.escape(path.name)}[:-])?\d+[:-]|\S*{re.escape(path.name)}:)", re.M)
        for result in self.shown_since_reading(str(path)):
            result = _LAST_REMARKS.sub("", result)
            yield _trimmed(result)
            yield _trimmed(margin.sub("", result))

    def require(self, path: Path, name: str, current: str) -> str:
        """Gives the text as the model last saw it, or raises ToolError."""
        if str(path) not in self.digests:
            raise ToolError(f"{name} has not been read in this conversation.", "Read it with read_file first.")
        if (known := self.known_text(path, current)) is None:
            raise changed_since(name)
        return known

    def refuse_line_numbers(self, new: str, existing: str = "") -> None:
        """Catches text that was copied from read_file together with its line numbers."""
        numbered = _NUMBERED.findall(new)
        if 2 * len(numbered) <= len(new.strip("\n").split("\n")):
            return
        if existing.strip():
            lines = existing.strip("\n").split("\n")
            is_table = 2 * sum("\t" in line.lstrip() for line in lines) >= len(lines)
            copied = _mostly_lines_of(existing, numbered) or not is_table
        else:  # A new file may be a table, unless its rows are lines that were shown.
            copied = any(_mostly_lines_of(text, numbered) for text in self._texts.values())
        if copied:
            raise ToolError("The new text has read_file's line numbers in it.", "Send it again without them.")


def _trimmed(text: str) -> str:
    """A terminal does not show the space at the end of a line."""
    return "\n".join(line.rstrip() for line in text.split("\n")).strip("\n")


def _mostly_lines_of(text: str, numbered: list[tuple[str, str]]) -> bool:
    lines = {str(number): line for number, line in enumerate(text.split("\n"), 1)}
    return 2 * sum(lines.get(number) == line for number, line in numbered) > len(numbered)


def refuse_cut_marks(old: str, new: str) -> None:
    if mark := new_cut_mark(old, new):
        raise ToolError(
            f'The new text has "{mark}" in it.',
            "That marks where a result was cut for you, and is no part of any file. "
            "Nothing was changed. Use edit_file on the parts that you have seen, and leave the mark out.",
        )


def changed_since(name: str) -> ToolError:
    return ToolError(f"{name} has changed since it was read. Nothing was changed.", "Read it again first.")
