"""These tools look through many files."""

import asyncio
import os
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import filterfalse, islice
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from agent_ls.errors import ToolError
from agent_ls.permissions.needs import Category
from agent_ls.tools.base import DirectTool, Outcome, ToolContext
from agent_ls.tools.globs import Glob
from agent_ls.tools.matching import MAX_SHOWN_LENGTH, compile_pattern, matches_in_context
from agent_ls.tools.ripgrep import ruling_out
from agent_ls.tools.showing import Showing
from agent_ls.wording import plural
from agent_ls.workspace.disk import MAX_FILE_BYTES
from agent_ls.workspace.programs import program_outside
from agent_ls.workspace.roots import looks_secret
from agent_ls.workspace.skim import skim
from agent_ls.workspace.workspace import Scan

if TYPE_CHECKING:
    import regex

MAX_MATCHES = 100
MAX_LISTED = 300
MAX_CONTEXT = 20
SEARCH_SECONDS = 30
_TOO_LARGE = f"larger than {MAX_FILE_BYTES >> 20} megabytes"


@dataclass
class _Search:
    scan: Scan
    glob: Glob | None
    deadline: float
    abandoned: bool = False

    def check(self) -> None:
        if self.abandoned or time.monotonic() > self.deadline:
            raise ToolError(f"The search took over {SEARCH_SECONDS} seconds. Narrow it with path or glob.")

    def paths(self, unwanted: Callable[[], set[str]] = set) -> Iterator[str]:
        for path in self.scan.paths(unwanted):
            self.check()
            if not self.glob or self.glob.matches(path):
                yield path

    def texts(self, pattern: "regex.Pattern[str]") -> Generator[tuple[str, str], None, None]:
        """Gives each file that may match, with its text. An unsaved buffer stands in place of its file."""
        roots, starts = self.scan.roots, self.scan.starts
        unsaved = {str(path): content for path, content in self.scan.unsaved.items()}
        program = program_outside("rg", roots) if starts[0].is_dir() else None
        globs = self.glob.parts if self.glob and not self.glob.is_negated else []
        with ruling_out(program, pattern.pattern, globs, starts, self.check) as ruled_out:
            unwanted = cache(lambda: ruled_out().difference(unsaved))
            for path in filterfalse(looks_secret, self.paths(unwanted)):
                if text := unsaved[path].text if path in unsaved else skim(path):
                    yield path, text


async def _search(
    context: ToolContext, path: str | None, glob: str | None, report: Callable[[_Search, int], Outcome]
) -> Outcome:
    """Runs `report` in a thread, which gives up soon after the call is cancelled."""
    workspace, roots = context.workspace, context.workspace.roots
    start = roots.resolve_to_read(path) if path and path != "." else None
    if start and not os.path.exists(start) and not workspace.buffers.get(start):
        raise roots.missing(start)
    matcher = Glob(glob, roots, str(start or roots.primary)) if glob else None
    search = _Search(workspace.scan(start), matcher, time.monotonic() + SEARCH_SECONDS)
    try:
        return await asyncio.to_thread(report, search, context.output_limit)
    finally:
        search.abandoned = True


class Grep(DirectTool):
    """Search files by regex."""

    name = "grep"
    hook_name = "Grep"
    category = Category.FILESYSTEM_READ
    call_kind = "search"
    call_label = "Searching for"

    pattern: str
    path: str | None = None
    glob: str | None = None
    context: int = Field(0, ge=0)

    @property
    def subject(self) -> str:
        return " ".join(filter(None, (self.pattern, self.path, self.glob)))

    async def run(self, context: ToolContext) -> Outcome:
        return await _search(context, self.path, self.glob, self._report)

    def _report(self, search: _Search, output_limit: int) -> Outcome:
        pattern, start = compile_pattern(self.pattern), search.scan.starts[0]
        if start.is_file() and start.stat().st_size > MAX_FILE_BYTES:
            raise ToolError(f"Cannot search {self.path}: it is {_TOO_LARGE}.")
        context = min(self.context, MAX_CONTEXT, output_limit // (3 * MAX_SHOWN_LENGTH))  # One match must fit.
        showing, count = Showing(output_limit), 0
        with closing(search.texts(pattern)) as texts:
            for path, text in texts:
                heading = [search.scan.roots.name(path)]
                for group in matches_in_context(pattern, text, context):
                    if count == MAX_MATCHES or not showing.fits(*heading, *group.lines):
                        showing.add(f"[Stopped at {count} matches; there are more. Narrow the pattern, path or glob.]")
                        return showing.outcome(plural(count, "match", "matches"))
                    showing.add(*heading, *group.lines)
                    showing.count_as_read(Path(path), text, group.whole)
                    heading, count = [], count + 1
        if showing.is_empty:
            showing.add(f"No matches. {self._why_nothing(search)}")
        return showing.outcome(plural(count, "match", "matches"))

    def _why_nothing(self, search: _Search) -> str:
        if search.glob and not any(search.paths()):
            return search.glob.why_nothing()
        if "\\|" in self.pattern:
            return "The pattern \\| looks for a bar. For alternatives, write | without the backslash."
        return f"Ignored, binary and secret files, and those {_TOO_LARGE}, are not searched."


class ListFiles(DirectTool):
    """List files."""

    name = "list_files"
    hook_name = "Glob"
    category = Category.FILESYSTEM_READ
    call_kind = "search"
    call_label = "Listing the files in"

    path: str | None = None
    glob: str | None = None

    @property
    def subject(self) -> str:
        return " ".join(filter(None, (self.path, self.glob))) or "."

    async def run(self, context: ToolContext) -> Outcome:
        return await _search(context, self.path, self.glob, self._report)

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
        if not lines:
            reason = search.glob.why_nothing() if search.glob else "Ignored files are not listed."
            lines.append(f"No files. {reason}")
        return Outcome("\n".join(lines), headline=plural(len(shown), "file"))
