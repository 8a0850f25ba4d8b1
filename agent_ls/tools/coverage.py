"""Which lines of each file the model has in its history, in full. It is a fold over the log's events."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path

from agent_ls.protocol.events import LineRun, ShownLines, ToolResult, UserMessage
from agent_ls.workspace.diff import Hunk, find_hunks, split_lines
from agent_ls.workspace.text import digest


class Coverage:
    def __init__(self) -> None:
        self._by_path: dict[str, tuple[str, list[range]]] = {}
        """It holds the digest of a text, and the lines of that text that were shown, in order."""

    def add(self, event: UserMessage | ToolResult) -> None:
        for path, shown in (event.shown_lines or {}).items():
            text_digest = (event.seen or {}).get(path, "")
            earlier = self._lines(shown.old_path or path, shown.old_digest)
            now = [lines for run in shown.runs for lines in _shown_by(run, earlier)]
            self._by_path[path] = text_digest, _merged([*self._lines(path, text_digest), *now])

    def first_gap(self, path: Path, text: str) -> range | None:
        """Gives the first lines of the text that were not shown in full, counted from 0."""
        shown, count = self._lines(str(path), digest(text)), len(split_lines(text))
        starts = [0, *(lines.stop for lines in shown)]
        stops = [*(lines.start for lines in shown), count]
        return next(filter(None, map(range, starts, stops)), None)

    def _lines(self, path: str, text_digest: str | None) -> list[range]:
        known_digest, lines = self._by_path.get(path, (None, []))
        return lines if known_digest == text_digest else []


def shown_directly(lines: Iterable[range]) -> ShownLines:
    return ShownLines(runs=[LineRun(start=each.start, end=each.stop) for each in _merged(lines)])


def shown_through(old_path: Path, old: str, new: str) -> ShownLines:
    """Says where each line of an edited or moved text comes from, so that it counts as shown if its origin was."""
    count = len(split_lines(old))
    runs, position, shift = [], 0, 0
    for hunk in [*find_hunks(old, new), Hunk(count, count, ())]:
        start = hunk.start + shift
        runs.append(LineRun(start=position + shift, end=start, old_start=position, old_end=hunk.start))
        runs.append(LineRun(start=start, end=start + len(hunk.lines), old_start=hunk.start, old_end=hunk.end))
        position, shift = hunk.end, shift + hunk.growth
    return ShownLines(runs=[run for run in runs if run.start < run.end], old_path=str(old_path), old_digest=digest(old))


def _shown_by(run: LineRun, earlier: Sequence[range]) -> Iterator[range]:
    lines, origin = range(run.start, run.end), range(run.old_start or 0, run.old_end or 0)
    if not origin:
        yield lines
        return
    for index in range(bisect_right(earlier, origin.start, key=attrgetter("stop")), len(earlier)):
        common = range(max(origin.start, earlier[index].start), min(origin.stop, earlier[index].stop))
        if not common:
            return
        if common == origin:
            yield lines
        elif len(lines) == len(origin):
            yield lines[common.start - origin.start : common.stop - origin.start]


def _merged(ranges: Iterable[range]) -> list[range]:
    merged: list[range] = []
    for each in sorted(filter(None, ranges), key=attrgetter("start")):
        if merged and each.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, each.stop))
        else:
            merged.append(each)
    return merged
