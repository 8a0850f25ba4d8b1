"""Finds the names that a Python module uses and does not define, without running it."""

import builtins
import symtable
import warnings
from contextlib import suppress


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
