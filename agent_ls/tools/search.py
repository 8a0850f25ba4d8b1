"""The tools that look through many files."""

import asyncio
import math
import os
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import filterfalse, groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING

from agent_ls.errors import ToolError
from agent_ls.permissions.needs import Category
from agent_ls.tools.base import DirectTool, Outcome, ToolContext
from agent_ls.tools.byte_pattern import byte_pattern
from agent_ls.tools.ripgrep import Sieve
from agent_ls.wording import plural
from agent_ls.workspace.disk import MAX_FILE_BYTES
from agent_ls.workspace.programs import program_outside
from agent_ls.workspace.roots import looks_secret
from agent_ls.workspace.skim import skim
from agent_ls.workspace.walk import glob_matcher
from agent_ls.workspace.workspace import Scan

if TYPE_CHECKING:
    import regex

MAX_MATCHES = 100
MAX_LISTED = 300
MAX_SHOWN_LENGTH = 200
FILE_SECONDS = 2
SEARCH_SECONDS = 30
_TOO_LARGE = f"larger than {MAX_FILE_BYTES >> 20} megabytes"


@dataclass
class _Search:
    scan: Scan
    start: Path | None
    glob: str | None
    deadline: float
    abandoned: bool = False

    def check(self) -> None:
        if self.abandoned or time.monotonic() > self.deadline:
            raise ToolError(f"The search took over {SEARCH_SECONDS} seconds. Narrow it with path or glob.")

    def paths(self) -> Iterator[str]:
        """A glob may start at the root or at the folder that is searched."""
        matches, roots = glob_matcher(self.glob), self.scan.roots
        folder = os.path.join(self.start, "") if self.start and os.path.isdir(self.start) else None
        for path in self.scan.paths():
            self.check()
            if not self.glob or matches(roots.name(path)) or (folder and matches(path.removeprefix(folder))):
                yield path

    def texts(self, pattern: str) -> Iterator[tuple[str, str]]:
        """The path and the text of each file in which the pattern may be."""
        unsaved = {str(path): content for path, content in self.scan.unsaved.items()}
        paths: Iterator[str] = filterfalse(looks_secret, self.paths())
        program = None if _spans_lines(pattern) else program_outside("rg", self.scan.roots)
        if program and (for_bytes := byte_pattern(pattern)):
            paths = Sieve(program, for_bytes, unsaved, self.check).candidates(paths)
        for path in paths:
            self.check()
            if text := unsaved[path].text if path in unsaved else skim(path):
                yield path, text


class _SearchTool(DirectTool):
    category = Category.FILESYSTEM_READ

    @abstractmethod
    def _scope(self) -> tuple[str | None, str | None]:
        """The path and the glob."""

    @abstractmethod
    def _report(self, search: _Search, output_limit: int) -> Outcome:
        """Runs in a thread."""

    async def run(self, context: ToolContext) -> Outcome:
        (name, glob), workspace = self._scope(), context.workspace
        start = workspace.roots.resolve(name) if name and name != "." else None
        if start and not os.path.exists(start) and not workspace.buffers.get(start):
            raise workspace.roots.missing(start)
        search = _Search(workspace.scan(start), start, glob, time.monotonic() + SEARCH_SECONDS)
        try:
            return await asyncio.to_thread(self._report, search, context.output_limit)
        finally:
            search.abandoned = True


class Grep(_SearchTool):
    """Search files for a regular expression."""

    name = "grep"
    call_kind = "search"
    call_label = "Searching for"

    pattern: str
    path: str | None = None
    glob: str | None = None

    @property
    def subject(self) -> str:
        return " ".join(filter(None, (self.pattern, self.path, self.glob)))

    def _scope(self) -> tuple[str | None, str | None]:
        return self.path, self.glob

    def _report(self, search: _Search, output_limit: int) -> Outcome:
        pattern, roots = _compile(self.pattern), search.scan.roots
        if search.start and search.start.is_file() and search.start.stat().st_size > MAX_FILE_BYTES:
            raise ToolError(f"Cannot search {self.path}: it is {_TOO_LARGE}.")
        texts = search.texts(self.pattern)
        hits = ((roots.name(path), line) for path, text in texts for line in _matching_lines(pattern, text))
        shown: list[tuple[str, str]] = []
        size, more = 0, False
        for hit in hits:
            size += len(hit[1]) + 3 + (0 if shown and shown[-1][0] == hit[0] else len(hit[0]))
            if more := len(shown) == MAX_MATCHES or (bool(shown) and size > output_limit):
                break
            shown.append(hit)
        lines = [
            line for name, group in groupby(shown, lambda hit: hit[0]) for line in (name, *(hit[1] for hit in group))
        ]
        if more:
            lines.append(f"[Stopped at {len(shown)} matches; there are more. Narrow the pattern, path or glob.]")
        content = (
            "\n".join(lines)
            or f"No matches. Ignored, binary and secret files, and those {_TOO_LARGE}, are not searched."
        )
        return Outcome(content, headline=plural(len(shown), "match", "matches"))


class ListFiles(_SearchTool):
    """List the project's files."""

    name = "list_files"
    call_kind = "search"
    call_label = "Listing the files in"

    path: str | None = None
    glob: str | None = None

    @property
    def subject(self) -> str:
        return " ".join(filter(None, (self.path, self.glob))) or "."

    def _scope(self) -> tuple[str | None, str | None]:
        return self.path, self.glob

    def _report(self, search: _Search, output_limit: int) -> Outcome:
        # The shallowest come first when not all fit, so that one deep folder cannot hide the project's shape.
        names = [search.scan.roots.name(path) for path in islice(search.paths(), 20 * MAX_LISTED)]
        shown: set[str] = set()
        for name in sorted(names, key=lambda name: name.count("/"))[:MAX_LISTED]:
            output_limit -= len(name) + 1
            if output_limit < 0:
                break
            shown.add(name)
        lines = [name for name in names if name in shown]
        if len(shown) < len(names):
            lines.append(f"[Stopped at {len(shown)} files; there are more. Narrow it with path or glob.]")
        return Outcome(
            "\n".join(lines) or "No files. Ignored files are not listed.", headline=plural(len(shown), "file")
        )


def _compile(pattern: str) -> "regex.Pattern[str]":
    import regex

    # The compiler unrolls counted repeats, and no timeout covers that.
    if math.prod(max(1, int(count)) for count in regex.findall(r"\{(\d{1,9})", pattern)) > 10**6:
        raise ToolError("The pattern's repeat counts are too large. Use a simpler pattern.")
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError) as error:
        raise ToolError(f"The pattern is not a valid regular expression: {error}. Escape ( [ {{ with \\.") from error


def _spans_lines(pattern: str) -> bool:
    return "\n" in pattern or "\\n" in pattern.replace("[^\\n", "")


def _matching_lines(pattern: "regex.Pattern[str]", text: str) -> Iterator[str]:
    position, number = 0, 1
    deadline = time.monotonic() + FILE_SECONDS + len(text) / 10**7
    spans_lines = _spans_lines(pattern.pattern)

    def search(start: int, end: int) -> "regex.Match[str] | None":
        with suppress(TimeoutError):
            if (seconds := deadline - time.monotonic()) > 0:
                return pattern.search(text, start, end, concurrent=True, timeout=seconds)
        raise ToolError("The pattern is too slow. Use a simpler one, without nested repeats.")

    # Searching the whole text is much faster than searching each line.
    while position < len(text) and (match := search(position, len(text))):
        if match.start() == len(text) and text.endswith("\n"):
            return
        number += text.count("\n", position, match.start())
        start, end = text.rfind("\n", 0, match.start()) + 1, text.find("\n", match.start())
        end = len(text) if end < 0 else end
        match = match if spans_lines or match.end() <= end else search(start, end)
        if match and end - start <= MAX_SHOWN_LENGTH:
            yield f"  {number}: {text[start:end]}"
        elif match:
            left = max(start, match.start() - MAX_SHOWN_LENGTH // 2)
            window = text[left : min(end, left + MAX_SHOWN_LENGTH)]
            yield f"  {number}, column {match.start() - start + 1}: …{window}…"
        position, number = end + 1, number + 1
