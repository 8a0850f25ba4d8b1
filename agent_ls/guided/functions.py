"""The functions of a Python file, and the calls that are surely theirs."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Function:
    name: str
    file: str
    holder: str | None
    """The class, if it is a method."""

    @property
    def dotted_name(self) -> str:
        return f"{self.holder}.{self.name}" if self.holder else self.name

    @property
    def public_name(self) -> str:
        """What a call from outside says."""
        return self.holder if self.holder and self.name == "__init__" else self.name

    def definitions(self, tree: ast.Module) -> list[FunctionNode]:
        return [node for function, node in defined_in(self.file, tree) if function == self]

    def possible_calls(self, tree: ast.Module) -> Iterator[ast.Call]:
        """Of anything that is called as it is."""
        callees = (self.name, self.holder, "cls") if self.name == "__init__" else (self.name,)
        calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
        return (call for call in calls if ast.unparse(call.func).rpartition(".")[2] in callees)

    def sure_calls(self, file: str, tree: ast.Module) -> Iterator[ast.Call]:
        return (call for call in self.possible_calls(tree) if self._is_called_by(call, file, tree))

    def _is_called_by(self, call: ast.Call, file: str, tree: ast.Module) -> bool:
        callee, module, public = ast.unparse(call.func), PurePosixPath(self.file).stem, self.public_name
        if callee in ("cls", f"self.{self.name}", f"cls.{self.name}"):
            classes = (each for each in ast.walk(tree) if isinstance(each, ast.ClassDef) and each.name == self.holder)
            return file == self.file and any(call in ast.walk(each) for each in classes)
        if self.holder and self.name != "__init__":
            return False
        imports = (each for each in ast.walk(tree) if isinstance(each, ast.ImportFrom))
        is_in_scope = file == self.file or any(
            f".{each.module}".endswith(f".{module}") and public in (alias.name for alias in each.names)
            for each in imports
        )
        return is_in_scope if callee == public else f".{callee}".endswith(f".{module}.{public}")


def parsed(file: str, text: str) -> ast.Module:
    """Empty unless the file is Python that parses."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text if file.endswith(".py") else "")
    except (SyntaxError, ValueError, RecursionError):
        return ast.parse("")


def defined_in(file: str, holder: ast.Module | ast.ClassDef) -> Iterator[tuple[Function, FunctionNode]]:
    for node in holder.body:
        if isinstance(node, ast.ClassDef):
            yield from defined_in(file, node)
        elif isinstance(node, FunctionNode):
            yield Function(node.name, file, getattr(holder, "name", None)), node
