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
_NEWER_PYTHON = {
    "(string (interpolation)) @newer": '"""{}"""',
    "(type_alias_statement) @newer": "({})",
    "(_ type_parameters: (_) @newer)": "{}",
    '(except_clause "," @newer)': " or ",
}
"""Each pattern finds syntax that our Python may not know. The form beside it stands in, with the line ends at `{}`."""
_SPACE_AT_A_LINE_END = re.compile(r"(?<=\S)[ \t]++(?=#|$)", re.MULTILINE)
_TEMPLATE = re.compile(r"(?<![$\"'])\{\{[-. ]|\{%")
CAVEAT = "A grammar did the syntax check, and may stumble over a macro or new syntax."


def can_check(path: Path, text: str = "") -> bool:
    return bool(language_of(path, text) or _exact_parser(path, text))


def is_exact(path: Path, text: str = "") -> bool:
    """A tree-sitter grammar is not, because it may stumble over a macro or over new syntax."""
    return _exact_parser(path, text) is not None


def syntax_errors(path: Path, text: str) -> list[Problem]:
    if parser := _exact_parser(path, text):
        try:
            error = parser(path, text.removeprefix("\ufeff"))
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
    error = _compiled(text)
    parsed = parse(path, text) if error else None
    if parsed is None or (older := _in_older_python(parsed)) == text:
        return error
    # The project may be written for a later Python than ours. The grammar knows those.
    return _compiled(older) or next(iter(_grammar_errors(parsed)), None)


def _compiled(text: str) -> _Error | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            # Parsing alone would let through an `await` or a `return` that is out of place.
            compile(text, "<checked>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error.lineno or 1, error.msg
    except ValueError as error:
        return 1, str(error)
    return None


def _in_older_python(parsed: Parsed) -> str:
    found = [(node, form) for pattern, form in _NEWER_PYTHON.items() for node in parsed.captured(pattern)]
    pieces, position = [], 0
    for node, form in sorted(found, key=lambda each: each[0].start_byte):
        if node.start_byte >= position:
            line_ends = "\\\n" * parsed.text(node).count("\n")
            pieces += [parsed.source[position : node.start_byte].decode(), form.format(line_ends)]
            position = node.end_byte
    return "".join([*pieces, parsed.source[position:].decode()])


def _json(path: Path, text: str) -> _Error | None:
    if any(map(path.match, _MAY_HAVE_COMMENTS)):
        for extra in (_COMMENT, _LAST_COMMA):
            text = extra.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)

    def refuse(constant: str) -> None:
        raise json.JSONDecodeError(f"{constant} is no JSON value", text, text.find(constant))

    try:
        json.loads(text, parse_int=str, parse_constant=refuse)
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

    if _TEMPLATE.search(text):  # It is YAML only once Helm or Jinja has filled it in.
        return None
    try:
        # PyYAML refuses a tab there, which YAML allows. Nothing is constructed, so any tag is fine.
        list(yaml.compose_all(_SPACE_AT_A_LINE_END.sub(" ", text), yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        return error.problem_mark.line + 1 if error.problem_mark else 1, f"Invalid YAML: {error.problem}"
    except yaml.YAMLError as error:
        return 1, f"Invalid YAML: {error}"
    return None
