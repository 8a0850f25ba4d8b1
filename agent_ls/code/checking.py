"""Finds the problems in files: by the editor's checkers, else by a server of our own, and by the syntax check."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path

from agent_ls.code import syntax
from agent_ls.code.code import EDITOR, Code
from agent_ls.code.files import Files, real_path
from agent_ls.code.index import MAX_PARSED_CHARACTERS
from agent_ls.code.problem import ERROR, SYNTAX_CHECK, WARNING, Problem
from agent_ls.code.sources.base import NoAnswer
from agent_ls.protocol.code import DiagnosticsParams, DiagnosticsResult
from agent_ls.workspace.roots import looks_secret

MAX_FILES_FOR_A_SERVER = 200


@dataclass
class Report:
    problems: list[Problem] = field(default_factory=list)
    checkers: dict[Path, str] = field(default_factory=dict)
    """Each file that was checked has the best of its checkers here."""
    late: set[Path] = field(default_factory=set)
    """A checker has not got through these files in time."""


async def ask_servers(
    code: Code, paths: Sequence[Path], seconds: float, *, may_ask: bool = False, all_files: bool = False
) -> Report:
    """With no `seconds`, it gives only what the editor shows now. `may_ask` is about starting a server."""
    files, report = code.files, Report()
    await files.read_as_the_editor_does(paths)
    if editor := files.workspace.editor:
        is_open = files.workspace.buffers.get
        closed = [path for path in paths if not is_open(path) and files.language(path)][:MAX_FILES_FOR_A_SERVER]
        asked = [*filter(is_open, paths), *closed]
        if asked or all_files:
            params = _params(files, asked, closed, seconds).model_copy(update={"all_files": all_files or None})
            if result := await editor.diagnostics(params):
                _add(report, files, result, EDITOR, None if all_files else asked)
    in_code = [path for path in paths if files.language(path)] if seconds else []
    served = {files.family(path) for path in (*report.checkers, *report.late)}
    for family in dict.fromkeys(map(files.family, in_code)):
        if family not in served:
            of_the_family = [path for path in in_code if files.family(path) == family][:MAX_FILES_FOR_A_SERVER]
            await _ask_own_server(code, report, of_the_family, seconds, may_ask)
    return report


def add_syntax_errors(report: Report, files: Files, paths: Sequence[Path], *, exact_only: bool) -> None:
    """Checks the files that nothing better has checked. It blocks."""
    for path in files.until_abandoned(paths):
        if path in report.checkers or not (syntax.can_check(path) or files.language(path)):
            continue
        text = files.text(path)
        is_readable = bool(text) or path in files.unsaved or (path.is_file() and path.stat().st_size == 0)
        if is_readable and len(text) <= MAX_PARSED_CHARACTERS and (syntax.is_exact(path, text) or not exact_only):
            report.problems += syntax.syntax_errors(path, text)
            report.checkers[path] = SYNTAX_CHECK


async def _ask_own_server(code: Code, report: Report, paths: list[Path], seconds: float, may_ask: bool) -> None:
    files, family = code.files, code.files.family(paths[0])
    async with aclosing(code.own_servers(family, seconds, may_ask=may_ask)) as servers:
        async for server in servers:
            try:
                params = await asyncio.to_thread(_params, files, paths, paths, seconds)
                result = await server.diagnostics(params)
                if not (result and result.checked):
                    raise NoAnswer(f"did not answer within {seconds:g} seconds")
                _add(report, files, result, server.program.name, paths)
                break
            except NoAnswer as error:
                code.gives_way(server.program.name, error)
    if code.has_given_up_on_a_server(family) or any(path in report.checkers for path in paths):
        report.late.update(path for path in paths if path not in report.checkers)


def _params(files: Files, paths: Sequence[Path], with_text: Sequence[Path], seconds: float) -> DiagnosticsParams:
    documents = [files.document(path) for path in with_text]
    return DiagnosticsParams(
        uris=list(map(files.uri, paths)), wait_ms=round(1000 * seconds), documents=documents or None
    )


def _add(report: Report, files: Files, result: DiagnosticsResult, checker: str, asked: Sequence[Path] | None) -> None:
    def wanted_path(uri: str) -> Path | None:
        path = real_path(uri)
        if path is None or (asked is not None and path not in asked):
            return None
        # A message may quote its line.
        return path if files.roots.contains(path) and not looks_secret(path) else None

    for uri in {*result.checked, *(each.uri for each in result.diagnostics)}:
        if path := wanted_path(uri):
            report.checkers[path] = checker
    report.late.update(filter(None, map(wanted_path, result.late)))
    found = []
    for each in result.diagnostics:
        if each.severity in (ERROR, WARNING) and (path := wanted_path(each.uri)):
            lines = range(each.range.start.line, (each.range.end or each.range.start).line + 1)
            found.append((each.range.start.character, Problem(path, lines, each.message, each.severity, checker)))
    # An editor may have one diagnostic both from a server's publication and from asking it.
    report.problems += [problem for _, problem in dict.fromkeys(found)]
