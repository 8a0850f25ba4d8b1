"""Finds the lines of a source file that are only a comment or a docstring."""

from pathlib import Path
from typing import TYPE_CHECKING

from agent_ls.code.languages import parse

if TYPE_CHECKING:
    from tree_sitter import Node


def prose_lines(path: Path, text: str) -> set[int]:
    """They count from 0. A file without a grammar has none."""
    parsed = parse(path, text)
    if parsed is None:
        return set()
    lines, found, nodes = parsed.source.split(b"\n"), set[int](), [parsed.root]
    while nodes:
        node = nodes.pop()
        if not _is_prose(node):
            nodes += node.named_children
            continue
        (first, start), (last, end) = node.start_point, node.end_point
        if lines[first][:start].strip():
            first += 1
        if lines[last][end:].strip() or end == 0:
            last -= 1
        found.update(range(first, last + 1))
    return found


def _is_prose(node: "Node") -> bool:
    is_a_bare_string = node.type == "expression_statement" and [each.type for each in node.children] == ["string"]
    return is_a_bare_string or node.type.endswith("comment")
