"""Tells whether a text can be right, without running it."""

import builtins
import json
import symtable
import tomllib
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import PurePosixPath

from tree_sitter import Language, Parser

_PARSERS: dict[str, Callable[[str], object]] = {
    # Parsing alone would let through an `await` or a `return` that is out of place.
    ".py": lambda text: compile(text, "<rewrite>", "exec", dont_inherit=True),
    ".json": json.loads,
    ".toml": tomllib.loads,
}
_GRAMMARS = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript.language"),
    **dict.fromkeys((".cpp", ".cc", ".hpp"), "cpp.language"),
    **dict.fromkeys((".c", ".h"), "c.language"),
    **dict.fromkeys((".sh", ".bash"), "bash.language"),
    ".ts": "typescript.language_typescript",
    ".tsx": "typescript.language_tsx",
    ".go": "go.language",
    ".java": "java.language",
    ".rs": "rust.language",
}


@cache
def _parser(grammar: str) -> Parser:
    module, _, function = grammar.partition(".")
    return Parser(Language(getattr(import_module(f"tree_sitter_{module}"), function)()))


def syntax_errors(name: str, text: str) -> int:
    """A count, because a grammar may stumble over a macro that was there before. 0 for an unknown language."""
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in _GRAMMARS:
        nodes, count = [_parser(_GRAMMARS[suffix]).parse(text.encode("utf-8", "replace")).root_node], 0
        while nodes:
            node = nodes.pop()
            count += node.is_error or node.is_missing
            nodes += [child for child in node.children if child.has_error]
        return count
    try:
        with warnings.catch_warnings(action="ignore"):
            _PARSERS.get(suffix, str)(text)
    except (SyntaxError, ValueError, RecursionError):
        return 1
    return 0


def undefined_names(name: str, text: str) -> set[str]:
    """Of a Python module."""
    if name.endswith(".py") and "import *" not in text:
        with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
            scopes, used, bound = [symtable.symtable(text, name, "exec")], set(), set(dir(builtins))
            while scopes:
                scope = scopes.pop()
                scopes += scope.get_children()
                symbols = [symbol for symbol in scope.get_symbols() if symbol.is_global()]
                used |= {symbol.get_name() for symbol in symbols if symbol.is_referenced()}
                bound |= {symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()}
            return {each for each in used - bound if not each.startswith("__")}
    return set()
