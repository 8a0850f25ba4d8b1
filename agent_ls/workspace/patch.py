"""Reads a unified diff. Its lines must match exactly, but its numbers, which models get wrong, are only hints."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile

from agent_ls.errors import ToolError
from agent_ls.workspace.diff import Hunk, apply_hunks, split_lines
from agent_ls.workspace.text import normalise

_PLACE = re.compile(r"@@(?: -(\d{1,9})(?:,(\d{1,9}))?(?: \+\d+(?:,(\d{1,9}))?)?)?")
_QUOTED_BY_GIT = re.compile(r'''"(?:[^\\]|\\[abfnrtv"\\]|\\[0-3][0-7]{2})*"''')


@dataclass
class Section:
    start: int | None
    sizes: tuple[int, int]
    """The header announces this many old lines and new lines."""
    old: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)


@dataclass
class FilePatch:
    old_name: str | None = None
    new_name: str | None = None
    sections: list[Section] = field(default_factory=list)

    def applied_to(self, text: str) -> str:
        lines = split_lines(text)
        hunks, floor = list[Hunk](), 0
        bare = [line.removesuffix("\n") for line in lines]
        for number, section in enumerate(self.sections, 1):
            start = self._place(bare, section, number, floor)
            floor, new = start + len(section.old), list(section.new)
            if floor == len(lines) and section.old[-1:] != lines[-1:] and section.old and new:
                new[-1] = new[-1].removesuffix("\n") + lines[-1][len(bare[-1]) :]  # The patch mistook the file's end.
            hunks.append(Hunk(start, floor, tuple(new)))
        return apply_hunks(text, hunks)

    def _place(self, lines: list[str], section: Section, number: int, floor: int) -> int:
        old = [line.removesuffix("\n") for line in section.old]
        if not old:
            wanted = len(lines) if section.start is None else section.start
            return min(max(wanted, floor), len(lines))
        places = [at for at in range(floor, len(lines)) if lines[at] == old[0] and lines[at : at + len(old)] == old]
        if section.start is not None and section.start - 1 in places:
            return section.start - 1
        if len(places) == 1:
            return places[0]
        hunk = f"Hunk {number} of {self.old_name}"
        if places:
            numbers = ", ".join(str(at + 1) for at in places[:10])
            raise ToolError(f"{hunk} fits at lines {numbers}.", "Give more context. Nothing was changed.")
        absent = next((f" It has no line {line!r}." for line in old if line not in lines), "")
        raise ToolError(f"{hunk} does not match the file.{absent}", "Read it again. Nothing was changed.")


def parse_patch(text: str) -> list[FilePatch]:
    # A bare empty line is context, unless it only parts two hunks or files.
    text = re.sub(r"(?<!\n)\n\n++(?=@@|diff |--- .*\n\+\+\+ |```|\Z)", "\n", normalise(text).rstrip("\n") + "\n")
    lines = text.removesuffix("\n").split("\n")
    files: list[FilePatch] = []
    section = git_name = None
    numbered = enumerate(lines)
    for at, line in numbered:
        if _is_header(lines, at, section):
            _, second_line = next(numbered)
            file = FilePatch(_name(line[4:], "a/"), _name(second_line[4:], "b/"))
            if files[-1:] != [file]:  # Git's own header may have announced it.
                files.append(file)
            section = None
        elif (place := _PLACE.match(line)) and files:
            section = _empty_section(*place.groups())
            files[-1].sections.append(section)
        elif line.startswith(("diff ", "```")):
            section = None
            git_name = _name(line[len(line) // 2 + 6 :], "b/")  # Both of its names are the same.
        elif section:
            _add_line(section, line, lines[at - 1])
        else:
            _read_between_hunks(files, line, git_name)
    if not files or any(not (file.old_name or file.new_name) for file in files):
        raise ToolError("That is not a unified diff. It needs lines with --- a/PATH, +++ b/PATH and @@.")
    return files


def _empty_section(start: str | None, old_size: str | None, new_size: str | None) -> Section:
    if start is None:
        return Section(None, (0, 0))
    return Section(int(start), (int(old_size or 1), int(new_size or 1)))


def _read_between_hunks(files: list[FilePatch], line: str, git_name: str | None) -> None:
    """Git says only here that it renames a file, or makes or deletes an empty one."""
    if line.startswith("rename from "):
        files.append(FilePatch(_name(line.removeprefix("rename from "), "")))
    elif line.startswith("rename to ") and files:
        files[-1].new_name = _name(line.removeprefix("rename to "), "")
    elif line.startswith(("new file", "deleted file")):
        files.append(FilePatch(None, git_name) if line.startswith("new") else FilePatch(git_name))
    elif line.startswith(("Binary files", "GIT binary", "old mode", "new mode", "copy ")):
        raise ToolError(f"A patch can only change text, and this one says: {line[:80]}")
    elif line.startswith(("+", "-")) and files:
        raise ToolError(f"This line is in no hunk, because no @@ line comes before it: {line[:80]}")


def _is_header(lines: list[str], at: int, section: Section | None) -> bool:
    """The pair of lines may also be a removed `-- x` and an added `++ y`."""
    old, new, following = [*lines[at : at + 3], "", ""][:3]
    if not (old.startswith("--- ") and new.startswith("+++ ")):
        return False
    if section and not new.startswith("+++ b/") and not old.startswith("--- a/") and _fills(section, lines[at:]):
        return False
    return following.startswith("@@") or "/dev/null" in old + new


def _fills(section: Section, lines: list[str]) -> bool:
    """Tells whether these lines, up to the next hunk, bring the section to just the size that it announces."""
    signs = [line[:1] for line in takewhile(lambda line: not line.startswith(("@@", "diff ", "```")), lines)]
    context = signs.count(" ") + signs.count("")
    old, new = len(section.old) + signs.count("-"), len(section.new) + signs.count("+")
    return (old + context, new + context) == section.sizes


def _add_line(section: Section, line: str, previous: str) -> None:
    sign, text = line[:1] or " ", line[1:] + "\n"
    if sign not in " +-\\":
        raise ToolError(f"A line of a hunk must start with a space, + or -, unlike: {line[:80]!r}")
    for side, own in ((section.old, "-"), (section.new, "+")):
        if sign in (" ", own):
            side.append(text)
        elif sign == "\\" and side and previous[:1] in (" ", own):
            side[-1] = side[-1].removesuffix("\n")


def _name(header: str, prefix: str) -> str | None:
    name = header.partition("\t")[0].strip()
    if _QUOTED_BY_GIT.fullmatch(name):
        with suppress(ValueError):
            name = codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1").decode()
    return None if name == "/dev/null" else name.removeprefix(prefix)
