"""Renames a parameter or local variable of a Python function. A small model would change look-alike words too."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass

from agent_ls.guided.functions import Function, FunctionNode, defined_in, parsed
from agent_ls.guided.project import Project, whole_word

_Scope = FunctionNode | ast.Lambda | ast.ClassDef | ast.comprehension
_Word = ast.Name | ast.arg | ast.keyword


@dataclass(frozen=True)
class Variable:
    name: str
    function: Function
    is_a_keyword: bool
    """Whether a call can pass it by name."""

    def renamed(self, file: str, text: str, new: str) -> str:
        """Also where a call that is surely of this function passes it by name."""
        own = (word for node in self._own(text) for word in _words(node)) if file == self.function.file else ()
        passed = self._keywords(self.function.sure_calls(file, parsed(file, text)))
        return _respelled(text, [word for word in (*own, *passed) if _spelling(word) == self.name], self.name, new)

    def is_plain(self, text: str) -> bool:
        """Whether the name has one meaning in the function, and stands only where the tree can point to."""
        for function in self._own(text):
            scopes = (node for statement in function.body for node in ast.walk(statement) if isinstance(node, _Scope))
            is_shadowed = any(_binds(ast.walk(scope), self.name) for scope in scopes)
            is_in_a_decorator = whole_word(self.name).search(" ".join(map(ast.unparse, function.decorator_list)))
            if is_shadowed or is_in_a_decorator or _declares(function, self.name):
                return False
        return self.renamed(self.function.file, text, "") != text

    def may_be_passed_in(self, file: str, text: str) -> bool:
        return bool(self._keywords(self.function.possible_calls(parsed(file, text))))

    def clashes(self, text: str, new: str) -> bool:
        own = self._own(text)
        return any(new in map(_spelling, _words(function)) or _declares(function, new) for function in own)

    def _own(self, text: str) -> list[FunctionNode]:
        return self.function.definitions(parsed(self.function.file, text))

    def _keywords(self, calls: Iterable[ast.Call]) -> list[ast.keyword]:
        return [word for call in calls for word in call.keywords if self.is_a_keyword and word.arg == self.name]


def called(name: str, project: Project, files: Iterable[str]) -> list[Variable]:
    return [
        Variable(name, function, name in map(_spelling, (*node.args.args, *node.args.kwonlyargs)))
        for file in files
        for function, node in defined_in(file, parsed(file, project.texts[file]))
        if _binds(_words(node), name)
    ]


def _words(function: FunctionNode) -> list[_Word]:
    """Defaults and decorators are left out: their names are those of the scope around it."""
    parameters = [node for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)]
    inside = (node for statement in function.body for node in ast.walk(statement))
    return [*parameters, *(node for node in inside if isinstance(node, ast.Name | ast.arg))]


def _binds(nodes: Iterable[ast.AST], name: str) -> bool:
    words = (node for node in nodes if isinstance(node, ast.Name | ast.arg) and _spelling(node) == name)
    return any(isinstance(word, ast.arg) or isinstance(word.ctx, ast.Store) for word in words)


def _declares(function: FunctionNode, name: str) -> bool:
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
