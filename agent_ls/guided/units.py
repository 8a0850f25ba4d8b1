"""Cuts a file into pieces that a small model can read and rewrite."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import PurePosixPath

from agent_ls.guided.outline import Definition, indentation, layout, outline
from agent_ls.wording import fenced
from agent_ls.workspace.diff import split_lines

WHOLE_FILE_CHARACTERS = 2200
_LARGEST_GROUP = 1200
_SCRAP_CHARACTERS = 400
_LANGUAGES = {"py": "python", "js": "javascript", "ts": "typescript", "rs": "rust", "rb": "ruby", "md": "markdown"}


def language_of(name: str) -> str:
    suffix = PurePosixPath(name).suffix[1:]
    return _LANGUAGES.get(suffix, suffix)


@dataclass(frozen=True)
class Unit:
    file: str
    span: range
    text: str
    is_whole: bool
    within: tuple[str, ...] = ()
    """The definitions that it is a part of, the outermost first."""

    @property
    def place(self) -> str:
        if self.is_whole:
            return self.file
        holder = f", inside {'.'.join(self.within)}" if self.within else ""
        return f"{self.file}, lines {self.span.start + 1}-{self.span.stop}{holder}"

    @property
    def quoted(self) -> str:
        return f"{self.place}:\n{fenced(self.text.rstrip(), language_of(self.file))}"


def units_of(file: str, text: str, room: int) -> list[Unit]:
    """The whole of a short file, and the definitions of a long one. None has more than `room` characters of code."""
    lines = split_lines(text)
    if len(text) <= min(room, WHOLE_FILE_CHARACTERS):
        return [Unit(file, range(len(lines)), text, True)]
    found, by_heading = outline(text), file.endswith(".md")
    spans = _Cutter(lines, split_lines(layout(text)), found, room, by_heading).pieces(range(len(lines)))
    units = [_unit(file, lines, span, found) for span in spans]
    return units if by_heading else _without_scraps(units, found, min(room, _LARGEST_GROUP))


def unit_at(file: str, text: str, span: range) -> Unit:
    return _unit(file, split_lines(text), span, outline(text))


def blocks(lines: Sequence[str], span: range, *, by_heading: bool = False) -> list[range]:
    """Cuts before the least indented lines that follow a blank one."""
    starts = [index for index in span[1:] if lines[index].strip() and not lines[index - 1].strip()]
    starts = [index for index in starts if by_heading and lines[index].startswith("#")] or starts
    least = min((indentation(lines[index]) for index in starts), default=0)
    cuts = [index for index in starts if indentation(lines[index]) == least]
    return [range(start, stop) for start, stop in pairwise([span.start, *cuts, span.stop])]


def _unit(file: str, lines: Sequence[str], span: range, found: Sequence[Definition]) -> Unit:
    within = tuple(each.name for each in found if each.span.start < span.start < each.span.stop)
    return Unit(file, span, "".join(lines[span.start : span.stop]), len(span) == len(lines), within)


@dataclass(frozen=True)
class _Cutter:
    lines: Sequence[str]
    layout: Sequence[str]
    found: Sequence[Definition]
    room: int
    by_heading: bool

    def pieces(self, span: range) -> list[range]:
        parts = blocks(self.layout, span, by_heading=self.by_heading)
        if len(parts) == 1:
            if len(span) == 1 or self._fits(span):
                return parts
            parts = [span[: len(span) // 2], span[len(span) // 2 :]]
        return [
            piece
            for part in parts
            for piece in (self.pieces(part) if self._is_too_large(part) else _without_outer_end(self.layout, part))
        ]

    def _fits(self, span: range) -> bool:
        """Long strings count less, because a docstring is left out of a rewrite."""
        return _size(self.layout, span) <= self.room and _size(self.lines, span) <= 1.5 * self.room

    def _is_too_large(self, span: range) -> bool:
        held = (
            [each for each in self.found if each.span.start in span] if _size(self.lines, span) > _LARGEST_GROUP else []
        )
        return not self._fits(span) or (len(held) > 2 and any(each.is_group for each in held))


def _size(lines: Sequence[str], span: range) -> int:
    return sum(len(lines[index]) for index in span)


def _without_scraps(units: Sequence[Unit], found: Sequence[Definition], most: int) -> list[Unit]:
    """A few lines alone mislead both the search and the model, so they join what follows in the same definition."""
    starts, ends = {each.span.start for each in found}, {each.span.stop - 1 for each in found}
    joined = [units[0]]
    for unit in units[1:]:
        last = joined[-1]
        is_scrap = len(last.text) < _SCRAP_CHARACTERS and len(last.text) + len(unit.text) <= most
        if is_scrap and ends.isdisjoint(last.span) and starts.isdisjoint(unit.span):
            joined[-1] = replace(last, span=range(last.span.start, unit.span.stop), text=last.text + unit.text)
        else:
            joined.append(unit)
    return joined


def _without_outer_end(lines: Sequence[str], span: range) -> list[range]:
    """The last method of a class comes with the class's closing brace."""
    depth = indentation(lines[span.start]) if lines[span.start].strip() else 0
    end = next((index for index in span if lines[index].strip() and indentation(lines[index]) < depth), span.stop)
    return [part for part in (range(span.start, end), range(end, span.stop)) if part]
