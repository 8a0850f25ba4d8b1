"""Renames a parameter or local variable of a Python function. A small model would change look-alike words too."""

import ast
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from agent_ls.agent.guided.project import Project, whole_word

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Scope = _Function | ast.Lambda | ast.ClassDef | ast.comprehension
_Word = ast.Name | ast.arg | ast.keyword


@dataclass(frozen=True)
class Variable:
    name: str
    file: str
    function: str
    holder: str | None
    """The class, if the function is a method."""
    is_a_keyword: bool
    """Whether a call can pass it by name."""

    def renamed(self, file: str, text: str, new: str) -> str:
        """Also where a call that is surely of this function passes it by name."""
        tree = _parsed(file, text)
        own = (word for function in self._own(tree) for word in _words(function)) if file == self.file else ()
        passed = (word for call in self._calls(tree) if self._is_ours(call, file, tree) for word in call.keywords)
        return _respelled(text, [word for word in (*own, *passed) if _spelling(word) == self.name], self.name, new)

    def is_plain(self, text: str) -> bool:
        """Whether the name has one meaning in the function, and stands only where the tree can point to."""
        for function in self._own(_parsed(self.file, text)):
            scopes = (node for statement in function.body for node in ast.walk(statement) if isinstance(node, _Scope))
            is_shadowed = any(_binds(ast.walk(scope), self.name) for scope in scopes)
            is_in_a_decorator = whole_word(self.name).search(" ".join(map(ast.unparse, function.decorator_list)))
            if is_shadowed or is_in_a_decorator or _declares(function, self.name):
                return False
        return self.renamed(self.file, text, "") != text

    def may_be_passed_in(self, file: str, text: str) -> bool:
        return any(self._calls(_parsed(file, text)))

    def clashes(self, text: str, new: str) -> bool:
        own = self._own(_parsed(self.file, text))
        return any(new in map(_spelling, _words(function)) or _declares(function, new) for function in own)

    def _own(self, tree: ast.Module) -> list[_Function]:
        return [each for each, holder in _functions(tree) if (each.name, holder) == (self.function, self.holder)]

    def _calls(self, tree: ast.Module) -> Iterator[ast.Call]:
        """Those that pass the name to something that is called as the function is."""
        callees = (self.function, self.holder, "cls") if self.function == "__init__" else (self.function,)
        calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call) and self.is_a_keyword)
        passing = (call for call in calls if self.name in map(_spelling, call.keywords))
        return (call for call in passing if ast.unparse(call.func).rpartition(".")[2] in callees)

    def _is_ours(self, call: ast.Call, file: str, tree: ast.Module) -> bool:
        callee, module = ast.unparse(call.func), PurePosixPath(self.file).stem
        if callee in ("cls", f"self.{self.function}", f"cls.{self.function}"):
            classes = (each for each in ast.walk(tree) if isinstance(each, ast.ClassDef) and each.name == self.holder)
            return file == self.file and any(call in ast.walk(each) for each in classes)
        if self.holder and self.function != "__init__":
            return False
        public = self.holder or self.function
        imports = (each for each in ast.walk(tree) if isinstance(each, ast.ImportFrom))
        is_in_scope = file == self.file or any(
            f".{each.module}".endswith(f".{module}") and public in (alias.name for alias in each.names)
            for each in imports
        )
        return is_in_scope if callee == public else f".{callee}".endswith(f".{module}.{public}")


def called(name: str, project: Project, files: Iterable[str]) -> list[Variable]:
    return [
        Variable(name, file, each.name, holder, name in map(_spelling, (*each.args.args, *each.args.kwonlyargs)))
        for file in files
        for each, holder in _functions(_parsed(file, project.texts[file]))
        if _binds(_words(each), name)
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


def _binds(nodes: Iterable[ast.AST], name: str) -> bool:
    words = (node for node in nodes if isinstance(node, ast.Name | ast.arg) and _spelling(node) == name)
    return any(isinstance(word, ast.arg) or isinstance(word.ctx, ast.Store) for word in words)


def _declares(function: _Function, name: str) -> bool:
    """With `global`, `import`, `def`, `except … as` or the like."""
    inside = (node for statement in function.body for node in ast.walk(statement))
    return any(
        name in (getattr(node, "name", ""), getattr(node, "asname", ""), *getattr(node, "names", ())) for node in inside
    )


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
