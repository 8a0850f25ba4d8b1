"""Tells the model about the errors that its change has brought."""

import asyncio
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from agent_ls.code import syntax
from agent_ls.code.checking import Report, ask_servers
from agent_ls.code.code import Code
from agent_ls.code.index import MAX_PARSED_CHARACTERS
from agent_ls.code.languages import language_of
from agent_ls.code.problem import ERROR, SYNTAX_CHECK, Problem
from agent_ls.wording import listed
from agent_ls.workspace.change import Change, FileChange
from agent_ls.workspace.roots import Roots, looks_secret

WAIT_SECONDS = 8
MAX_REPORTED = 10
MAX_CHECKED_FILES = 30
_SETTLE_SECONDS = 1


class NewErrors(NamedTuple):
    lines: list[str]
    """A screen shows these."""
    report: str
    """The model gets this."""


@dataclass(frozen=True)
class Baseline:
    """A baseline holds the errors from before a change."""

    code: Callable[[], Code]
    change: Change
    paths: list[Path]
    before: Report

    @classmethod
    async def take(cls, code: Callable[[], Code], change: Change) -> "Baseline":
        """The open files in the same languages are watched too, because the change may break a caller."""
        with code() as now:
            files = now.files
            written = [file.path for file in change.files if file.after][:MAX_CHECKED_FILES]
            families = {files.family(path) for path in change.paths if files.language(path)}
            beside = [path for path in files.workspace.buffers.paths if files.family(path) in families]
            beside = [path for path in beside if path not in change.paths and files.roots.contains(path)]
            paths = [*written, *beside[:MAX_CHECKED_FILES]]
            created = {file.path for file in change.files if file.kind == "create"}
            existing = [path for path in paths if path not in created]
            before = await ask_servers(now, existing, WAIT_SECONDS)
        # Where a checker was too slow for the old text, an old error would pass for a new one.
        return cls(code, change, [path for path in paths if path not in before.late], before)

    async def new_errors(self) -> NewErrors | None:
        """It never raises, because the change is made, and must be reported."""
        try:
            return await self._compare()
        except asyncio.CancelledError:
            return None
        except Exception:
            logging.getLogger(__name__).exception("Could not check a change")
            return None

    async def _compare(self) -> NewErrors | None:
        with self.code() as now:
            after = await ask_servers(now, self.paths, WAIT_SECONDS)
            if self._new_in(after) and len(self.change.files) > 1:  # A server may have seen only a part of it.
                await asyncio.sleep(_SETTLE_SECONDS)
                after = await ask_servers(now, self.paths, WAIT_SECONDS)
            errors = self._new_in(after)
            unfaulted = [file for file in self.change.files if all(each.path != file.path for each in errors)]
            errors += await asyncio.to_thread(_new_syntax_errors, unfaulted, set(after.checkers) - after.late)
            late = [path for path in self.change.paths if path in self.before.late | after.late and language_of(path)]
            return _described(errors, late, now.files.roots) if errors or late else None

    def _new_in(self, after: Report) -> list[Problem]:
        if not self.change.renamed:
            return _beyond(self.before.problems, after.problems)
        old_name, new_name = self.change.renamed
        word = re.compile(rf"(?<!\w){re.escape(old_name)}(?!\w)")
        reworded = (each._replace(message=word.sub(new_name, each.message)) for each in self.before.problems)
        return _beyond(reworded, _beyond(self.before.problems, after.problems))


def _beyond(old: Iterable[Problem], new: Iterable[Problem]) -> list[Problem]:
    """An error is old if its message is, because the change may have moved its line."""
    left = Counter(_identity(each) for each in old if each.severity == ERROR)
    found = []
    for error in (each for each in new if each.severity == ERROR):
        left[_identity(error)] -= 1
        if left[_identity(error)] < 0:
            found.append(error)
    return found


def _identity(error: Problem) -> tuple[Path, str]:
    return error.path, re.sub(r"\bline \d+", "", error.message)


def _new_syntax_errors(changed: Sequence[FileChange], checked: set[Path]) -> list[Problem]:
    found = []
    for file in changed:
        path, text = file.path, file.new_text
        is_checked_better = path in checked and not syntax.is_exact(path, text)
        if file.after and not is_checked_better:
            found += syntax_errors_brought(path, file.old_text if file.before else None, text)
    return found


def syntax_errors_brought(path: Path, old_text: str | None, text: str) -> list[Problem]:
    if len(text) > MAX_PARSED_CHARACTERS or looks_secret(path):
        return []
    new = syntax.syntax_errors(path, text)
    old = syntax.syntax_errors(path, old_text) if new and old_text is not None else []
    # An exact parser stops at its first error. A grammar's message quotes the line, which may have been edited.
    return _beyond(old, new) if syntax.is_exact(path, text) or len(new) > len(old) else []


def _described(errors: list[Problem], late: list[Path], roots: Roots) -> NewErrors:
    by_checker = defaultdict(list)
    for error in errors[:MAX_REPORTED]:
        by_checker[error.checker].append(error.describe(roots))
    lines, report = [], []
    for checker, described in by_checker.items():
        lines += described
        report += [f"{checker.replace('the ', 'The ')} reports new errors:", *described]
    if len(errors) > MAX_REPORTED:
        lines.append(f"And {len(errors) - MAX_REPORTED} more.")
        report.append(lines[-1])
    if any(error.checker == SYNTAX_CHECK and not syntax.is_exact(error.path) for error in errors):
        report.append(syntax.CAVEAT)
    if late:
        report.append(f"The language server has not checked these in time: {listed(map(roots.name, late))}.")
    return NewErrors(lines, "\n".join(report))
