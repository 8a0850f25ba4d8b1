"""Cuts a file into passages, which are what is searched, shown and rewritten: a function, or the text between two."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from agent_ls.code.languages import language_of
from agent_ls.code.outline import Definition, enclosing
from agent_ls.wording import fenced, one_line
from agent_ls.workspace.diff import split_lines

LONGEST_DEFINITION = 2500
LONGEST_OTHER_TEXT = 800
SHORT_FILE = 1000
"""A file of at most so many characters is taken whole, so that a change can reach its imports and exports too."""


@dataclass(frozen=True)
class Passage:
    file: str
    lines: range
    """They count from 0."""
    text: str
    defines: tuple[Definition, ...] = ()
    within: Definition | None = None
    """The passage is all of this definition, or a part."""

    @property
    def is_a_definition(self) -> bool:
        return self.within is not None and self.within.lines == self.lines

    @property
    def is_in_a_function(self) -> bool:
        return self.within is not None and self.within.kind in ("function", "method")

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(each.name for each in (self.within, *self.defines) if each))

    @property
    def label(self) -> str:
        named = self.within or next(iter(self.defines), None)
        line = named.line if named and named.line in self.lines else self.lines.start
        title = named.qualified_name if named else one_line(self.text.strip().partition("\n")[0], 50)
        return f"{self.file}:{line + 1} {title}".strip()

    @property
    def quoted(self) -> str:
        return f"{self.file}:\n{fenced(self.text, language_tag(self.file))}"

    def replaced_in(self, whole: str, new: str) -> str:
        lines = split_lines(whole)
        return "".join([*lines[: self.lines.start], new, *lines[self.lines.stop :]])


def language_tag(name: str) -> str:
    """Gives the word that follows a Markdown fence."""
    language = language_of(name)
    return language.id if language and language.id == language.family else PurePosixPath(name).suffix[1:]


def passage_at(name: str, text: str, span: range | None = None) -> Passage:
    """Without a span, it is the whole file."""
    lines = split_lines(text)
    span = range(len(lines)) if span is None else span
    return Passage(name, span, "".join(lines[span.start : span.stop]))


def passages_of(name: str, text: str, definitions: Sequence[Definition]) -> list[Passage]:
    lines, spans, position = split_lines(text), list[range](), 0
    for definition in _taken_singly(definitions, lines):
        spans += _parts(lines, range(position, definition.lines.start), LONGEST_OTHER_TEXT)
        spans += _parts(lines, definition.lines, LONGEST_DEFINITION)
        position = definition.lines.stop
    spans += _parts(lines, range(position, len(lines)), LONGEST_OTHER_TEXT)

    by_line = {each.line: each for each in reversed(definitions)}
    holders = [each for each in definitions if not each.is_a_value]
    passages = []
    for span in spans:
        defines = tuple(by_line[line] for line in span if line in by_line)
        within = next((each for each in defines if each.lines == span), None) or enclosing(holders, span.start)
        passages.append(Passage(name, span, "".join(lines[span.start : span.stop]), defines, within))
    return passages


def _taken_singly(definitions: Sequence[Definition], lines: list[str]) -> Iterator[Definition]:
    """Gives each function, and each type without functions. A long function gives way to those inside it."""
    holders = [each for each in definitions if not each.is_a_value]
    end = 0
    for each, following in zip(holders, [*holders[1:], None], strict=False):
        holds_others = following is not None and following.line in each.lines
        is_a_short_function = each.kind in ("function", "method") and _size(lines, each.lines) <= LONGEST_DEFINITION
        if each.lines.start >= end and (is_a_short_function or not holds_others):
            end = each.lines.stop
            yield each


def _parts(lines: list[str], span: range, longest: int) -> list[range]:
    """Cuts near the middle, if possible after a blank line and where the text is least indented."""
    written = [line for line in span if line < len(lines) and lines[line].strip()]
    if not written:
        return []
    span = range(written[0], written[-1] + 1)
    if len(written) == 1 or _size(lines, span) <= longest:
        return [span]

    def awkwardness(line: int) -> tuple[bool, int, int]:
        indentation = len(lines[line]) - len(lines[line].lstrip())
        return bool(lines[line - 1].strip()), indentation, abs(2 * line - span.start - span.stop)

    margin = len(written) // 5
    cut = min(written[margin + 1 : len(written) - margin], key=awkwardness)
    return [*_parts(lines, range(span.start, cut), longest), *_parts(lines, range(cut, span.stop), longest)]


def _size(lines: list[str], span: range) -> int:
    return sum(map(len, lines[span.start : span.stop]))
