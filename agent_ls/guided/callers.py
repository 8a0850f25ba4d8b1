"""Finds the Python calls that a change of parameters has broken. The model sees one function, and not its callers."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from inspect import Parameter, Signature

from agent_ls.guided.functions import Function, FunctionNode, defined_in, parsed
from agent_ls.guided.project import Project
from agent_ls.wording import one_line


def warnings_after(project: Project, earlier: Mapping[str, str]) -> list[str]:
    """`earlier` has the project's texts as they were."""
    sentences = []
    for file in (name for name, text in earlier.items() if text != project.texts[name]):
        now = _signatures(file, project.texts[file])
        for function, old in _signatures(file, earlier[file]).items():
            if (new := now.get(function, old)) != old and (places := [*_broken_calls(project, function, old, new)]):
                listed = one_line(", ".join(places), 300)
                sentences.append(f"These calls no longer fit the parameters of {function.public_name}: {listed}.")
    return sentences


def _broken_calls(project: Project, function: Function, old: Signature, new: Signature) -> Iterator[str]:
    for file in project.containing(function.public_name):
        calls = function.sure_calls(file, parsed(file, project.texts[file]))
        lines = {call.lineno for call in calls if _fits(call, old) and not _fits(call, new)}
        yield from (f"{file}:{line}" for line in sorted(lines))


def _signatures(file: str, text: str) -> dict[Function, Signature]:
    """A decorator may give a function any parameters, so those with an unknown one are left out."""
    signatures = {}
    for function, node in defined_in(file, parsed(file, text)):
        decorators = set(map(ast.unparse, node.decorator_list))
        if decorators <= {"staticmethod", "classmethod"}:
            is_bound = bool(function.holder) and "staticmethod" not in decorators
            with suppress(ValueError):  # A name that stands twice, in a file that would not compile.
                signatures[function] = Signature(_parameters(node)[is_bound:])
    return signatures


def _parameters(node: FunctionNode) -> list[Parameter]:
    given = node.args
    positional = [*given.posonlyargs, *given.args]
    optional = positional[len(positional) - len(given.defaults) :]
    optional += [each for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if default]
    by_kind = {
        Parameter.POSITIONAL_ONLY: given.posonlyargs,
        Parameter.POSITIONAL_OR_KEYWORD: given.args,
        Parameter.VAR_POSITIONAL: [given.vararg] if given.vararg else [],
        Parameter.KEYWORD_ONLY: given.kwonlyargs,
        Parameter.VAR_KEYWORD: [given.kwarg] if given.kwarg else [],
    }
    return [
        Parameter(each.arg, kind, default=None if each in optional else Parameter.empty)
        for kind, arguments in by_kind.items()
        for each in arguments
    ]


def _fits(call: ast.Call, signature: Signature) -> bool:
    """A call that unpacks its arguments may fit anything."""
    names = [word.arg for word in call.keywords if word.arg]
    if len(names) < len(call.keywords) or any(isinstance(each, ast.Starred) for each in call.args):
        return True
    try:
        signature.bind(*call.args, **dict.fromkeys(names))
    except TypeError:
        return False
    return True
