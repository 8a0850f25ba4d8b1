"""Shortens a change for showing. Every line keeps its number, and what changes in a long line stays in view."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from agent_ls.workspace.diff import Hunk, minimal_splices, split_lines, unified

LONG_LINE = 2000
MARGIN = 100
"""So many unchanged characters are shown on each side of a change in a long line."""
MOST_CHANGED = 20_000
"""So many characters are shown of one line at most."""
MAX_DIFF = 1_000_000


def abridged(text: str, hunks: Sequence[Hunk]) -> tuple[list[str], list[Hunk]]:
    """Gives the old lines and the hunks, with the long lines among them shortened."""
    lines = split_lines(text)
    shown_lines = [_unchanged(line) if len(line) > LONG_LINE else line for line in lines]
    shown_hunks = []
    for hunk in hunks:
        removed = lines[hunk.start : hunk.end]
        pairs = [_pair(old, new) for old, new in zip_longest(removed, hunk.lines, fillvalue="")]
        shown_lines[hunk.start : hunk.end] = [old for old, _ in pairs[: len(removed)]]
        shown_hunks.append(replace(hunk, lines=tuple(new for _, new in pairs[: len(hunk.lines)])))
    return shown_lines, shown_hunks


def bounded_diff(lines: Sequence[str], hunks: Sequence[Hunk], shift: int = 0) -> str:
    diff = unified(lines, hunks, shift)
    if len(diff) <= MAX_DIFF:
        return diff
    end = diff.rfind("\n", 0, MAX_DIFF) + 1
    return f"{diff[:end]}\\ [{len(diff) - end:,} characters omitted.]\n"


def _pair(old: str, new: str) -> tuple[str, str]:
    if max(len(old), len(new)) <= LONG_LINE:
        return old, new
    shown_old = shown_new = ""
    position = new_position = 0
    for start, end, text in minimal_splices(old, new):
        if max(len(shown_old), len(shown_new)) > MOST_CHANGED:
            break
        between = _unchanged(old[position:start])
        shown_old += between + _ends_of(old[start:end], MOST_CHANGED // 2)
        shown_new += between + _ends_of(text, MOST_CHANGED // 2)
        new_position += start - position + len(text)
        position = end
    return shown_old + _unchanged(old[position:]), shown_new + _unchanged(new[new_position:])


def _unchanged(text: str) -> str:
    return _ends_of(text, MARGIN)


def _ends_of(text: str, length: int) -> str:
    omitted = len(text) - 2 * length
    return f"{text[:length]}[{omitted:,} characters omitted.]{text[-length:]}" if omitted > MARGIN else text
