"""Checks a rewrite before anyone sees it, and turns it into exact edits."""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable
from pathlib import PurePosixPath

from agent_ls.agent.guided.locate import definitions
from agent_ls.workspace.change import placeholder_in
from agent_ls.workspace.diff import Hunk, apply_hunks, find_hunks, split_lines

_PARSERS: dict[str, Callable[[str], object]] = {".py": ast.parse, ".json": json.loads, ".toml": tomllib.loads}
_BRACKETED = (".js", ".jsx", ".ts", ".tsx", ".c", ".h", ".cpp", ".cs", ".go", ".java", ".rs", ".php", ".css")


def tidied(old: str, new: str) -> str:
    """`new` without the changes that only touch blank lines or the ends of lines, which models make by accident."""
    old_lines, body = split_lines(old), old.rstrip()
    new = new.rstrip() + (old[len(body) :] if body else "\n")

    def substance(lines: tuple[str, ...] | list[str]) -> list[str]:
        return [line.rstrip() for line in lines if line.strip()]

    hunks = [
        hunk for hunk in find_hunks(old, new) if substance(hunk.lines) != substance(old_lines[hunk.start : hunk.end])
    ]
    return apply_hunks(old, hunks)


def objection(name: str, old: str, new: str, request: str) -> str | None:
    """What is wrong with `new` as the whole text of the file, if anything."""
    if new == old:
        return "it changed nothing"
    if is_well_formed(name, old) and not is_well_formed(name, new):
        return "it had a syntax error"
    if placeholder_in(find_hunks(old, new)):
        return "it replaced code by a placeholder"
    lost = set(definitions(old)) - set(definitions(new))
    unasked = [definition for definition in lost if definition.lower() not in request.lower()]
    if len(unasked) > len(set(definitions(new)) - set(definitions(old))) or (old.strip() and not new.strip()):
        return "it dropped code"
    return None


def is_well_formed(name: str, text: str) -> bool:
    suffix = PurePosixPath(name).suffix
    if suffix in _BRACKETED:
        code = re.sub(r"""//.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", "", text)
        return all(code.count(opening) == code.count(closing) for opening, closing in ("()", "[]", "{}"))
    try:
        with warnings.catch_warnings(action="ignore"):
            _PARSERS.get(suffix, str)(text)
    except (SyntaxError, ValueError, RecursionError):
        return False
    return True


def as_edits(old: str, new: str) -> list[dict[str, str]]:
    """Arguments for edit_file. Each edit takes in neighbouring lines until it is unique at its turn."""
    edits, text, shift = [], old, 0
    for hunk in find_hunks(old, new):
        lines, start, end = split_lines(text), hunk.start + shift, hunk.end + shift
        for margin in range(len(lines) + 1):
            before, after = "".join(lines[max(0, start - margin) : start]), "".join(lines[end : end + margin])
            wanted = before + "".join(lines[start:end]) + after
            if text.find(wanted) == text.rfind(wanted):
                break
        edits.append({"old_string": wanted, "new_string": before + "".join(hunk.lines) + after})
        text, shift = apply_hunks(text, [Hunk(start, end, hunk.lines)]), shift + hunk.growth
    return edits
