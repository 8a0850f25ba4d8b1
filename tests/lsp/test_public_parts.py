"""A private part of pygls may change in any release."""

import ast
from pathlib import Path

import pygls

import agent_ls.lsp


def nodes_of(package):
    for path in Path(package.__file__).parent.rglob("*.py"):
        yield from ast.walk(ast.parse(path.read_bytes()))


def private_members(package):
    names = set()
    for node in nodes_of(package):
        if isinstance(node, ast.Attribute):
            names.add(node.attr)
        elif isinstance(node, ast.FunctionDef):
            names.add(node.name)
    return {name for name in names if name.startswith("_") and not name.endswith("__")}


def test_no_private_member_of_pygls_is_used_or_overridden():
    # Ruff's SLF001 would miss what a subclass reaches through `self`.
    assert private_members(agent_ls.lsp) & private_members(pygls) == set()
