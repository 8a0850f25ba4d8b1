"""Compares texts with LF line ends: it finds hunks, writes unified diffs, and carries hunks over other edits."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter

from patiencediff import PatienceSequenceMatcher

from agent_ls.ports import Splice

CONTEXT_LINES = 3
_MOST_BY_WORDS = 200_000
"""A list of words takes some 50 times the memory of its text, so longer texts are compared in another way."""
_MOST_SPLICES = 10_000
_ANCHOR_LENGTH = 32
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_WORD = re.compile(r"\w+|.", re.DOTALL)


def split_lines(text: str) -> list[str]:
    """Returns the lines with their ends. `str.splitlines` would also split at form feeds and U+2028."""
    return _LINE.findall(text)


@dataclass(frozen=True)
class Hunk:
    """Replaces the lines from index `start` up to `end`."""

    start: int
    end: int
    lines: tuple[str, ...]

    @property
    def growth(self) -> int:
        return len(self.lines) - (self.end - self.start)

    def overlaps(self, other: "Hunk") -> bool:
        both_insert_here = self.start == self.end == other.start == other.end
        return both_insert_here or (self.start < other.end and other.start < self.end)


def _differences(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    found = []
    for tag, start, end, new_start, new_end in PatienceSequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            found += _tightened(old, start, end, new[new_start:new_end])
    return found


def _tightened(old: Sequence[str], start: int, end: int, new: Sequence[str]) -> list[Hunk]:
    """Patience diff anchors only on unique items, so it leaves repeated ones inside a difference."""
    if end - start > 2 and len(new) > 2 and (end - start) * len(new) <= 250_000:
        from difflib import SequenceMatcher

        opcodes = SequenceMatcher(None, old[start:end], new, autojunk=False).get_opcodes()
        return [Hunk(start + a, start + b, tuple(new[c:d])) for tag, a, b, c, d in opcodes if tag != "equal"]
    return [Hunk(start, end, tuple(new))]


def find_hunks(old: str, new: str) -> list[Hunk]:
    return [] if old == new else _differences(split_lines(old), split_lines(new))


def apply_hunks(text: str, hunks: Sequence[Hunk]) -> str:
    lines = split_lines(text)
    result, position = [], 0
    for hunk in hunks:
        result += [*lines[position : hunk.start], *hunk.lines]
        position = hunk.end
    result += lines[position:]
    # A line that was the last one may have no end, and may no longer be last.
    ended = [line.removesuffix("\n") + "\n" for line in result[:-1]]
    return "".join(ended + result[-1:])


def any_overlap(ours: Sequence[Hunk], theirs: Sequence[Hunk]) -> bool:
    return any(hunk.overlaps(other) for hunk in ours for other in _touching(hunk, theirs))


def _touching(hunk: Hunk, in_order: Sequence[Hunk]) -> Sequence[Hunk]:
    first = bisect_left(in_order, hunk.start, key=attrgetter("end"))
    return in_order[first : bisect_right(in_order, hunk.end, key=attrgetter("start"))]


def carry_over(base: str, ours: str, theirs: str) -> str | None:
    """Makes the changes from `base` to `ours` in `theirs` too. Returns None if the two sets of changes overlap."""
    if theirs == base:
        return ours
    their_hunks = find_hunks(base, theirs)
    moved = []
    shifts = [0, *accumulate(hunk.growth for hunk in their_hunks)]
    for hunk in find_hunks(base, ours):
        if hunk in _touching(hunk, their_hunks):
            continue
        if any_overlap([hunk], their_hunks):
            return None
        shift = shifts[bisect_right(their_hunks, hunk.start, key=attrgetter("end"))]
        moved.append(Hunk(hunk.start + shift, hunk.end + shift, hunk.lines))
    return apply_hunks(theirs, moved)


def minimal_splices(old: str, new: str) -> list[Splice]:
    """Compares word by word, so that cursors, marks and undecodable bytes around a change stay where they are."""
    lines = split_lines(old)
    line_starts = [0, *accumulate(map(len, lines))]
    splices = []
    for hunk in find_hunks(old, new):
        removed, added = "".join(lines[hunk.start : hunk.end]), "".join(hunk.lines)
        compare = _by_words if len(removed) + len(added) <= _MOST_BY_WORDS else _by_anchors
        splices += _shifted(compare(removed, added), line_starts[hunk.start])
    return splices


def _shifted(splices: list[Splice], offset: int) -> list[Splice]:
    return [Splice(start + offset, end + offset, text) for start, end, text in splices]


def _by_words(old: str, new: str) -> list[Splice]:
    words = _WORD.findall(old)
    starts = list(accumulate(map(len, words), initial=0))
    changes = _differences(words, _WORD.findall(new))
    return [_trimmed(old, Splice(starts[each.start], starts[each.end], "".join(each.lines))) for each in changes]


def _by_anchors(old: str, new: str) -> list[Splice]:
    """Skips what is the same, and after a difference finds where the texts meet again. It builds no list of words."""
    splices: list[Splice] = []
    start = new_start = 0
    while True:
        same = _common_length(old, start, new, new_start)
        start, new_start = start + same, new_start + same
        if start == len(old) and new_start == len(new):
            return splices
        is_last = len(splices) >= _MOST_SPLICES
        end, new_end = (len(old), len(new)) if is_last else _meeting_point(old, start, new, new_start)
        if end - start + new_end - new_start <= _MOST_BY_WORDS:
            splices += _shifted(_by_words(old[start:end], new[new_start:new_end]), start)
        else:
            splices.append(Splice(start, end, new[new_start:new_end]))
        start, new_start = end, new_end


def _common_length(old: str, start: int, new: str, new_start: int) -> int:
    length, most = 0, min(len(old) - start, len(new) - new_start)
    for step in (4096, 64, 1):
        while length + step <= most and new.startswith(old[start + length : start + length + step], new_start + length):
            length += step
    return length


def _meeting_point(old: str, start: int, new: str, new_start: int) -> tuple[int, int]:
    """Looks ever further ahead for a piece of either text in the other. Their ends meet in any case."""
    reach = _ANCHOR_LENGTH
    while reach < max(len(old) - start, len(new) - new_start):
        for skip in (reach // 8, reach):
            if (found := _find_anchor(old, start + skip, new, new_start, 2 * reach)) is not None:
                return start + skip, found
            if (found := _find_anchor(new, new_start + skip, old, start, 2 * reach)) is not None:
                return found, new_start + skip
        reach *= 2
    return len(old), len(new)


def _find_anchor(one: str, position: int, other: str, start: int, reach: int) -> int | None:
    anchor = one[position : position + _ANCHOR_LENGTH]
    found = other.find(anchor, start, start + reach + _ANCHOR_LENGTH) if len(anchor) == _ANCHOR_LENGTH else -1
    return found if found >= 0 else None


def distance(old: str, new: str) -> int:
    """Counts the characters that are removed and added."""
    return sum(end - start + len(text) for start, end, text in minimal_splices(old, new))


def _trimmed(old: str, splice: Splice) -> Splice:
    start, end, text = splice
    head, tail, limit = 0, 0, min(end - start, len(text))
    while head < limit and old[start + head] == text[head]:
        head += 1
    while tail < limit - head and old[end - 1 - tail] == text[-1 - tail]:
        tail += 1
    return Splice(start + head, end - tail, text[head : len(text) - tail])


def unified(lines: Sequence[str], hunks: Sequence[Hunk], shift: int = 0) -> str:
    """Returns the `@@` sections of a diff. `shift` is the growth of any earlier hunks that are not shown."""
    groups: list[list[Hunk]] = []
    for hunk in hunks:
        if groups and hunk.start - groups[-1][-1].end <= 2 * CONTEXT_LINES:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    sections = []
    for group in groups:
        start, end = max(0, group[0].start - CONTEXT_LINES), min(len(lines), group[-1].end + CONTEXT_LINES)
        growth = sum(hunk.growth for hunk in group)
        sections.append(f"@@ -{_span(start, end - start)} +{_span(start + shift, end - start + growth)} @@\n")
        position = start
        for hunk in group:
            sections += _marked(" ", lines[position : hunk.start]) + _marked("-", lines[hunk.start : hunk.end])
            sections += _marked("+", hunk.lines)
            position = hunk.end
        sections += _marked(" ", lines[position:end])
        shift += growth
    return "".join(sections)


def _span(start: int, count: int) -> str:
    return f"{start + 1 if count else start},{count}"


def _marked(sign: str, lines: Sequence[str]) -> list[str]:
    return [sign + line if line.endswith("\n") else f"{sign}{line}\n\\ No newline at end of file\n" for line in lines]
