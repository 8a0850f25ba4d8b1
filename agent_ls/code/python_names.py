"""Finds the names that a Python module uses and does not define, without running it."""

import ast
import builtins
import re
import symtable
import warnings
from collections.abc import Sequence
from contextlib import suppress

from agent_ls.workspace.diff import split_lines


def undefined_names(name: str, text: str) -> set[str]:
    """Gives none for a file in another language, or one whose names cannot be known."""
    if not name.endswith(".py") or "import *" in text:
        return set()
    # That future import would hide the names in annotations, so a harmless one takes its place.
    text = re.sub(r"^(from __future__ import .*)annotations", r"\1division", text, flags=re.MULTILINE)
    used, bound = set[str](), set(dir(builtins))
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        scopes = [symtable.symtable(text, name, "exec")]
        while scopes:
            scope = scopes.pop()
            scopes += scope.get_children()
            symbols = [symbol for symbol in scope.get_symbols() if symbol.is_global()]
            used |= {symbol.get_name() for symbol in symbols if symbol.is_referenced()}
            bound |= {symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()}
    return {each for each in used - bound if not each.startswith("__")}


def imported_modules(name: str, text: str) -> set[str]:
    """Gives the top-level name of each absolute import."""
    modules: list[str] = []
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        for node in ast.walk(ast.parse(text)) if name.endswith(".py") else ():
            if isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                modules.append(node.module)
    return {module.partition(".")[0] for module in modules}


def with_imports(text: str, modules: Sequence[str]) -> str:
    """Puts the imports before the first statement that is neither the docstring nor a future import."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
    statements = tree.body[1:] if ast.get_docstring(tree) is not None else tree.body
    first = next(each for each in statements if not (isinstance(each, ast.ImportFrom) and each.module == "__future__"))
    added = [f"import {module}\n" for module in modules]
    lines, position = split_lines(text), min(each.lineno for each in (first, *getattr(first, "decorator_list", ()))) - 1
    if not isinstance(first, ast.Import | ast.ImportFrom):
        added.append("\n\n" if hasattr(first, "decorator_list") else "\n")
    return "".join([*lines[:position], *added, *lines[position:]])
