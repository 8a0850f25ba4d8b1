import asyncio
from collections import Counter
from pathlib import Path

from agent_ls.code import syntax
from agent_ls.code.checking import Report, add_syntax_errors, ask_servers
from agent_ls.code.files import Files
from agent_ls.code.problem import ERROR, SYNTAX_CHECK
from agent_ls.errors import ToolError
from agent_ls.permissions.needs import Category
from agent_ls.tools.base import DirectTool, Outcome, ToolContext
from agent_ls.tools.showing import Showing
from agent_ls.wording import plural
from agent_ls.workspace.disk import stamp
from agent_ls.workspace.roots import looks_secret

WAIT_SECONDS = 20
MAX_PROBLEMS = 100
MAX_FILES = 2000


class Diagnostics(DirectTool):
    """List the errors and warnings in a file, or without path in the project."""

    name = "diagnostics"
    category = Category.FILESYSTEM_READ
    call_kind = "search"
    call_label = "Checking"
    is_extra = True

    path: str | None = None

    @property
    def subject(self) -> str:
        return self.path or "."

    async def run(self, context: ToolContext) -> Outcome:
        workspace, roots = context.workspace, context.workspace.roots
        start = roots.resolve(self.path) if self.path and self.path != "." else None
        is_one_file = start is not None and not start.is_dir()
        if start and is_one_file:
            if looks_secret(start):
                raise ToolError(f"{self.path} looks like a secret, so it is not checked.")
            await workspace.read_text(start)
        with context.code() as code:
            files = code.files
            paths = [start] if start and is_one_file else await asyncio.to_thread(_likeliest_first, files, start)
            some = paths[:MAX_FILES]
            report = await ask_servers(code, some, WAIT_SECONDS, may_ask=True, all_files=start is None)
            await asyncio.to_thread(add_syntax_errors, report, files, some, exact_only=not is_one_file)
            coverage = code.credit(_coverage(report, paths))
        return _outcome(report, files, coverage, Showing(context.output_limit - len(coverage)))


def _likeliest_first(files: Files, folder: Path | None) -> list[Path]:
    """Not all may be checked, and new problems are in the files that are open or have changed last."""
    is_open = files.workspace.buffers.get
    paths = [path for path in map(Path, files.paths) if folder is None or folder in path.parents]
    checkable = [path for path in paths if syntax.can_check(path) or is_open(path)]
    return sorted(checkable, key=lambda path: (is_open(path) is not None, stamp(path) or ()), reverse=True)


def _coverage(report: Report, paths: list[Path]) -> str:
    counts = Counter(report.checkers.values())
    only_syntax = counts.pop(SYNTAX_CHECK, 0)
    sentences = [f"Checked by {checker}: {plural(count, 'file')}." for checker, count in counts.items()]
    if only_syntax:
        sentences.append(f"Checked for syntax only: {plural(only_syntax, 'file')}.")
    if any(checker == SYNTAX_CHECK and not syntax.is_exact(path) for path, checker in report.checkers.items()):
        sentences.append(syntax.CAVEAT)
    if unchecked := len(set(paths) - set(report.checkers)):
        sentences.append(f"Not checked: {plural(unchecked, 'file')}.")
    return " ".join(sentences) or "There is no file to check."


def _outcome(report: Report, files: Files, coverage: str, showing: Showing) -> Outcome:
    problems = sorted(report.problems, key=lambda each: (each.severity, each.path, each.lines.start))
    for count, problem in enumerate(problems):
        line = problem.describe(files.roots)
        if count == MAX_PROBLEMS or not showing.fits(line):
            showing.add(f"And {len(problems) - count} more.")
            break
        showing.add(line)
    if not problems:
        showing.add("No problems were found." if report.checkers else "Nothing was checked.")
    showing.add(f"[{coverage}]")
    errors = sum(problem.severity == ERROR for problem in problems)
    return showing.outcome(f"{plural(errors, 'error')}, {plural(len(problems) - errors, 'warning')}. {coverage}")
