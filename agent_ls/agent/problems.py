"""Finds the problems that go along with a message: those in its selections and in the active file."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agent_ls.agent.run import Run
from agent_ls.code.checking import add_syntax_errors, ask_servers
from agent_ls.code.problem import ERROR, Problem
from agent_ls.errors import ToolError
from agent_ls.protocol.events import Focus
from agent_ls.protocol.parts import ProblemsPart
from agent_ls.workspace.roots import looks_secret

MAX_ATTACHED = 10


async def problems_at(run: Run, focus: Sequence[Focus]) -> list[ProblemsPart]:
    """It waits for no checker, so that it does not hold up the prompt."""
    roots = run.workspace.roots
    by_path: dict[Path, list[Focus]] = {}
    for each in focus:
        with suppress(ToolError):
            if each.start_line and not looks_secret(path := roots.resolve(each.path)):
                by_path.setdefault(path, []).append(each)
    if not by_path:
        return []
    with run.code() as code:
        report = await ask_servers(code, list(by_path), 0)
        await asyncio.to_thread(add_syntax_errors, report, code.files, list(by_path), exact_only=True)
    parts = []
    for path, places in by_path.items():
        found = _relevant([each for each in report.problems if each.path == path], places)
        lines = [problem.describe(roots) for problem in found[:MAX_ATTACHED]]
        if len(found) > MAX_ATTACHED:
            lines.append(f"And {len(found) - MAX_ATTACHED} more.")
        if lines:
            parts.append(ProblemsPart(path=roots.name(path), problems=lines))
    return parts


def _relevant(problems: list[Problem], places: list[Focus]) -> list[Problem]:
    """Gives the nearest first. A warning counts only in the very lines that the user points at."""
    selections = [place for place in places if place.attached]

    def distance(problem: Problem) -> int:
        return min(_lines_between(problem, place) for place in selections or places)

    pointed_at = [each for each in problems if distance(each) == 0]
    if selections and (pointed_at or selections == places):
        return sorted(pointed_at, key=lambda each: each.severity)
    found = [each for each in problems if each.severity == ERROR or each in pointed_at]
    return sorted(found, key=lambda each: (distance(each), each.severity))


def _lines_between(problem: Problem, place: Focus) -> int:
    first, last = (place.start_line or 1) - 1, (place.end_line or 1) - 1
    return max(0, problem.lines.start - last, first - (problem.lines.stop - 1))
