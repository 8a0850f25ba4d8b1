"""Renames a parameter or local variable of a Python function. A small model would change look-alike words too."""

import ast
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from agent_ls.agent.guided.outline import CONSTRUCTORS
from agent_ls.agent.guided.project import Project

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Word = ast.Name | ast.arg | ast.keyword


@dataclass(frozen=True)
class Variable:
    name: str
    file: str
    function: str
    holder: str | None
    """The class, if the function is a method."""

    def renamed(self, file: str, text: str, new: str) -> str:
        """Also where a call passes it by keyword."""
        tree = _parsed(file, text)
        words = self._uses(tree, self.name) if file == self.file else []
        return _respelled(text, [*words, *self._keywords(tree)], self.name, new)

    def clashes(self, text: str, new: str) -> bool:
        return bool(self._uses(_parsed(self.file, text), new))

    def _uses(self, tree: ast.Module, name: str) -> list[_Word]:
        own = (each for each, holder in _functions(tree) if (each.name, holder) == (self.function, self.holder))
        return [word for function in own for word in _words(function) if _spelling(word) == name]

    def _keywords(self, tree: ast.Module) -> Iterator[ast.keyword]:
        callee = self.holder if self.function in CONSTRUCTORS else self.function
        for call in ast.walk(tree):
            if isinstance(call, ast.Call) and getattr(call.func, "attr", getattr(call.func, "id", "")) == callee:
                yield from (keyword for keyword in call.keywords if keyword.arg == self.name)


def called(name: str, project: Project, files: Iterable[str]) -> list[Variable]:
    return [
        Variable(name, file, function.name, holder)
        for file in files
        for function, holder in _functions(_parsed(file, project.texts[file]))
        if _owns(function, name)
    ]


def _parsed(file: str, text: str) -> ast.Module:
    """Empty unless the file is Python that parses."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text if file.endswith(".py") else "")
    except (SyntaxError, ValueError, RecursionError):
        return ast.parse("")


def _functions(holder: ast.Module | ast.ClassDef) -> Iterator[tuple[_Function, str | None]]:
    for node in holder.body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node)
        elif isinstance(node, _Function):
            yield node, getattr(holder, "name", None)


def _words(function: _Function) -> list[_Word]:
    """Defaults and decorators are left out: their names are those of the scope around it."""
    parameters = [node for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)]
    inside = (node for statement in function.body for node in ast.walk(statement))
    return [*parameters, *(node for node in inside if isinstance(node, ast.Name | ast.arg))]


def _owns(function: _Function, name: str) -> bool:
    """Not if `global`, `import` or `except … as` has the name, for the tree does not say where it stands there."""
    for node in ast.walk(function):
        if name in (getattr(node, "name", None), getattr(node, "asname", None), *getattr(node, "names", ())):
            return False
    words = (word for word in _words(function) if _spelling(word) == name)
    return any(not isinstance(word, ast.Name) or isinstance(word.ctx, ast.Store) for word in words)


def _spelling(word: _Word) -> str | None:
    return word.id if isinstance(word, ast.Name) else word.arg


def _respelled(text: str, words: list[_Word], old: str, new: str) -> str:
    """Unchanged if a position is off, as it can be in an f-string before Python 3.12."""
    if not words:
        return text
    lines = text.encode().splitlines(keepends=True)
    for number, column in sorted({(word.lineno - 1, word.col_offset) for word in words}, reverse=True):
        line = lines[number]
        if not line.startswith(old.encode(), column):
            return text
        lines[number] = line[:column] + new.encode() + line[column + len(old.encode()) :]
    return b"".join(lines).decode()
