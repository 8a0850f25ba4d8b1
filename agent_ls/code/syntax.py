"""Finds syntax errors without a server, and without running anything."""

import json
import re
import tomllib
import warnings
from collections.abc import Callable
from pathlib import Path

from agent_ls.code.languages import Parsed, language_of, parse
from agent_ls.code.problem import Problem
from agent_ls.wording import one_line

_Error = tuple[int, str]
"""An error is its line, counted from 1, and its message."""

_MAY_HAVE_COMMENTS = (
    *("*.jsonc", "tsconfig*.json", "jsconfig*.json", ".vscode/*.json", ".zed/*.json", "*devcontainer.json"),
    *(".eslintrc.json", "deno.json", "*.code-workspace"),
)
_STRING = r'("(?:\\.|[^"\\\n])*+")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])")
_NEWER_PYTHON = """
[(type_alias_statement) (interpolation)] @newer
(_ type_parameters: (_) @newer)
(except_clause "," @newer)
"""


def can_check(path: Path, text: str = "") -> bool:
    return bool(language_of(path, text) or _exact_parser(path, text))


def is_exact(path: Path, text: str = "") -> bool:
    """A tree-sitter grammar is not, because it may stumble over a macro or over new syntax."""
    return _exact_parser(path, text) is not None


def syntax_errors(path: Path, text: str) -> list[Problem]:
    if parser := _exact_parser(path, text):
        try:
            error = parser(path, text)
        except (RecursionError, MemoryError):  # It is too deeply nested to tell.
            error = None
        errors = [error] if error else []
    else:
        parsed = parse(path, text)
        errors = _grammar_errors(parsed) if parsed else []
    return [Problem(path, range(line - 1, line), message) for line, message in errors]


def _exact_parser(path: Path, text: str) -> Callable[[Path, str], _Error | None] | None:
    if language := language_of(path, text):
        return _python if language.id == "python" else None
    by_suffix = {".toml": _toml, ".yaml": _yaml, ".yml": _yaml}
    by_suffix |= dict.fromkeys((".json", ".jsonc", ".ipynb", ".code-workspace"), _json)
    return by_suffix.get(path.suffix.lower())


def _grammar_errors(parsed: Parsed) -> list[_Error]:
    errors = []
    for node in parsed.errors():
        first_line = one_line(parsed.text(node).partition("\n")[0], 60)
        message = f"`{node.type}` is missing" if node.is_missing else f"Syntax error at `{first_line}`"
        errors.append((node.start_point.row + 1, message))
    return errors


def _python(path: Path, text: str) -> _Error | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            # Parsing alone would let through an `await` or a `return` that is out of place.
            compile(text, "<checked>", "exec", dont_inherit=True)
    except SyntaxError as error:
        line = error.lineno or 1
        parsed = parse(path, text)
        if parsed and _has_newer_syntax(parsed, line - 1):
            return next(iter(_grammar_errors(parsed)), None)
        return line, error.msg
    except ValueError as error:
        return 1, str(error)
    return None


def _has_newer_syntax(parsed: Parsed, line: int) -> bool:
    """The project may be written for a later Python than ours. The grammar knows those, so it has the last word."""
    return any(node.start_point.row <= line <= node.end_point.row for node in parsed.captured(_NEWER_PYTHON))


def _json(path: Path, text: str) -> _Error | None:
    if any(map(path.match, _MAY_HAVE_COMMENTS)):
        for extra in (_COMMENT, _LAST_COMMA):
            text = extra.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        return error.lineno, f"Invalid JSON: {error.msg}"
    return None


def _toml(path: Path, text: str) -> _Error | None:
    try:
        tomllib.loads(text)
    except ValueError as error:
        # Before Python 3.14, the place is only in the message.
        message, _, place = str(error).partition(" (at ")
        line = re.match(r"line (\d+)", place)
        return int(line[1]) if line else text.rstrip().count("\n") + 1, f"Invalid TOML: {message}"
    return None


def _yaml(path: Path, text: str) -> _Error | None:
    import yaml

    try:
        list(yaml.compose_all(text, yaml.SafeLoader))  # Nothing is constructed, so any tag is fine.
    except yaml.MarkedYAMLError as error:
        return error.problem_mark.line + 1 if error.problem_mark else 1, f"Invalid YAML: {error.problem}"
    except yaml.YAMLError as error:
        return 1, f"Invalid YAML: {error}"
    return None
