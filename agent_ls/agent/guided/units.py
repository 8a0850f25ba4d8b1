"""Cuts a file into pieces that a small model can read and rewrite. It goes by layout, so it suits any language."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

from agent_ls.wording import fenced
from agent_ls.workspace.diff import split_lines

WHOLE_FILE_CHARACTERS = 2200
_LARGEST_GROUP = 1200
_LANGUAGES = {"py": "python", "js": "javascript", "ts": "typescript", "rs": "rust", "rb": "ruby", "md": "markdown"}
_GROUPS = "class|struct|enum|interface|trait|impl|module|namespace|object"
_CONTINUES = re.compile(r"[{})\]]|end$")
_DEFINITION = re.compile(
    rf"""^[ \t]*+(?!(?:if|for|while|switch|catch|else|return|with|elif|until|do|await|new)\b)(?:
        (?:(?:export|default|pub|public|private|static|async|local|abstract|final|typedef)[ ]+)*
            (?:def|function\*?|fn|func|sub|{_GROUPS})[ \t]+(?:\([^)\n]*\)[ ]*)?([A-Za-z_$][\w$]*)
      | (?:export[ ]+)?(?:const|let|var)[ ]+([\w$]+)[ ]*=[ ]*(?:async[ ]*)?(?:function|(?:\([^)\n]*\)|\w+)[ ]*=>)
      | (?:[\w<>\[\]:]++[ *&]++)*(\#?[A-Za-z_]\w*+)[ ]*\([^;"'()\n]*+\)[\w :<>\[\],]*+\n?[ \t]*\{{
    )""",
    re.MULTILINE | re.VERBOSE,
)


def definitions(code: str) -> list[str]:
    return [next(filter(None, groups)) for groups in _DEFINITION.findall(code)]


def definition_span(lines: Sequence[str], name: str) -> range | None:
    """The lines of the one definition of this name, at any depth."""
    text = "".join(lines)
    found = [match for match in _DEFINITION.finditer(text) if name in match.groups()]
    if len(found) != 1:
        return None
    start = end = text.count("\n", 0, found[0].start())
    for index in range(start + 1, len(lines)):
        line, is_outer = lines[index].strip(), indentation(lines[index]) <= indentation(lines[start])
        if line and is_outer and (indentation(lines[index]) < indentation(lines[start]) or not _CONTINUES.match(line)):
            break
        end = index if line else end
    return range(start, end + 1)


def opening_words(code: str) -> str:
    """Up to the name that its first line defines, or else up to the end of its first word."""
    if definition := _DEFINITION.match(code):
        return code[: definition.end(definition.lastindex or 0)]
    return "".join(re.findall(r"\A\W*[A-Za-z]+", code))


def language_of(name: str) -> str:
    suffix = PurePosixPath(name).suffix[1:]
    return _LANGUAGES.get(suffix, suffix)


@dataclass(frozen=True)
class Unit:
    file: str
    span: range
    text: str
    is_whole: bool

    @property
    def place(self) -> str:
        return self.file if self.is_whole else f"{self.file}, lines {self.span.start + 1}-{self.span.stop}"

    @property
    def quoted(self) -> str:
        return f"{self.place}:\n{fenced(self.text.rstrip(), language_of(self.file))}"


def units_of(file: str, text: str, room: int) -> list[Unit]:
    """The whole of a short file, and the definitions of a long one. None has more than `room` characters."""
    lines = split_lines(text)
    if len(text) <= min(room, WHOLE_FILE_CHARACTERS):
        return [Unit(file, range(len(lines)), text, True)]
    return [unit_at(file, lines, span) for span in _pieces(lines, range(len(lines)), room, file.endswith(".md"))]


def unit_at(file: str, lines: Sequence[str], span: range) -> Unit:
    return Unit(file, span, "".join(lines[span.start : span.stop]), len(span) == len(lines))


def blocks(lines: Sequence[str], span: range, *, by_heading: bool = False) -> list[range]:
    """Cuts before the least indented lines that follow a blank one."""
    starts = [index for index in span[1:] if lines[index].strip() and not lines[index - 1].strip()]
    starts = [index for index in starts if by_heading and lines[index].startswith("#")] or starts
    least = min((indentation(lines[index]) for index in starts), default=0)
    cuts = [index for index in starts if indentation(lines[index]) == least]
    return [range(start, stop) for start, stop in pairwise([span.start, *cuts, span.stop])]


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _pieces(lines: Sequence[str], span: range, room: int, by_heading: bool) -> list[range]:
    parts = blocks(lines, span, by_heading=by_heading)
    if len(parts) == 1:
        if len(span) == 1 or sum(len(lines[index]) for index in span) <= room:
            return parts
        parts = [span[: len(span) // 2], span[len(span) // 2 :]]
    pieces = []
    for part in parts:
        text = "".join(lines[part.start : part.stop])
        is_group = re.search(rf"^[\w ]*\b(?:{_GROUPS})\b", text, re.MULTILINE) and len(definitions(text)) > 2
        if len(text) > (min(room, _LARGEST_GROUP) if is_group else room):
            pieces += _pieces(lines, part, room, by_heading)
        else:
            pieces += _without_outer_end(lines, part)
    return pieces


def _without_outer_end(lines: Sequence[str], span: range) -> list[range]:
    """The last method of a class comes with the class's closing brace."""
    depth = indentation(lines[span.start]) if lines[span.start].strip() else 0
    end = next((index for index in span if lines[index].strip() and indentation(lines[index]) < depth), span.stop)
    return [part for part in (range(span.start, end), range(end, span.stop)) if part]
