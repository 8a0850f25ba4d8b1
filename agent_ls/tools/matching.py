"""Finds the lines of one text that match a pattern, and writes them as grep shows them."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, pairwise
from typing import TYPE_CHECKING, NamedTuple

from agent_ls.errors import ToolError
from agent_ls.tools.ripgrep import spans_lines

if TYPE_CHECKING:
    import regex

MAX_SHOWN_LENGTH = 200
FILE_SECONDS = 2


class Group(NamedTuple):
    """This is one match, with those lines around it that belong to no other."""

    lines: list[str]
    whole: list[int]
    """These lines of the text are shown in full. They count from 0."""


class _Match(NamedTuple):
    line: int
    column: int
    text: str


def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    import regex

    # The compiler unrolls counted repeats, and no timeout covers that.
    if math.prod(max(1, int(count)) for count in regex.findall(r"\{(\d{1,9})", pattern)) > 10**6:
        raise ToolError("The pattern's repeat counts are too large.", "Use a simpler pattern.")
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError) as error:
        raise ToolError(f"The pattern is not a valid regular expression: {error}. Escape ( [ {{ with \\.") from error


def matches_in_context(pattern: "regex.Pattern[str]", text: str, context: int) -> Iterator[Group]:
    lines: list[str] = []
    shown_until = 0
    for match, following in pairwise(chain(_matches(pattern, text), [None])):
        assert match
        group = Group([], [])
        around = range(match.line, match.line + 1)
        if context:
            lines = lines or text.removesuffix("\n").split("\n")
            stop = min(match.line + context + 1, following.line if following else len(lines))
            around = range(max(match.line - context, shown_until), stop)
            if 0 < shown_until < around.start:
                group.lines.append("  --")
        for number in around:
            line = match.text if number == match.line else lines[number]
            group.lines.append(_matching_line(match) if number == match.line else _neighbour(number, line))
            if len(line) <= MAX_SHOWN_LENGTH:
                group.whole.append(number)
        shown_until = around.stop
        yield group


def around_column(line: str, column: int) -> str:
    """Gives a long line only in part."""
    if len(line) <= MAX_SHOWN_LENGTH:
        return line
    left = max(0, column - MAX_SHOWN_LENGTH // 2)
    return f"…{line[left : left + MAX_SHOWN_LENGTH]}…"


def _matching_line(match: _Match) -> str:
    column = f", column {match.column + 1}" if len(match.text) > MAX_SHOWN_LENGTH else ""
    return f"  {match.line + 1}{column}: {around_column(match.text, match.column)}"


def _neighbour(number: int, line: str) -> str:
    return f"  {number + 1}- {line[:MAX_SHOWN_LENGTH]}{'…' if len(line) > MAX_SHOWN_LENGTH else ''}"


def _matches(pattern: "regex.Pattern[str]", text: str) -> Iterator[_Match]:
    position = number = 0
    deadline = time.monotonic() + FILE_SECONDS + len(text) / 10**7
    may_span_lines = spans_lines(pattern.pattern)

    def search(start: int, end: int) -> "regex.Match[str] | None":
        with suppress(TimeoutError):
            if (seconds := deadline - time.monotonic()) > 0:
                return pattern.search(text, start, end, concurrent=True, timeout=seconds)
        raise ToolError("The pattern is too slow.", "Use a simpler one, without nested repeats.")

    # Searching the whole text is much faster than searching each line.
    while position < len(text) and (match := search(position, len(text))):
        if match.start() == len(text) and text.endswith("\n"):
            return
        number += text.count("\n", position, match.start())
        start, end = text.rfind("\n", 0, match.start()) + 1, text.find("\n", match.start())
        end = len(text) if end < 0 else end
        if match.end() > end and not may_span_lines:
            match = search(start, end)
        if match:
            yield _Match(number, match.start() - start, text[start:end])
        position, number = end + 1, number + 1
