"""Finds what a file defines, by the patterns in `queries/`.

A pattern captures a whole definition under the name of its kind, and its name as `@name`. `@owner` names a type that
the definition belongs to but stands outside of. `@body` marks a function without a name, whose variables are local.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from agent_ls.code.languages import Parsed, definitions_query

if TYPE_CHECKING:
    from tree_sitter import Node

_PARTS = ("name", "owner", "declarator")
_VALUES = frozenset({"variable", "constant", "field", "attribute", "property", "declaration"})
_HAVE_METHODS = frozenset({"class", "struct", "interface", "trait", "impl", "enum"})
_WRAPPERS = frozenset(
    {"decorated_definition", "export_statement", "template_declaration", "expression_statement"}
    | {"lexical_declaration", "variable_declaration", "type_declaration", "const_declaration", "var_declaration"}
)
_WORD = re.compile(r"[@#~]*[\w$]+(?:-\w+)*[?!]?")
_ASSIGNS_AN_IMPORT = re.compile(r"[\w$]+\s*=\s*(?:await\s+)?(?:require|import)\s*[(\"']")
_TYPE_ARGUMENTS = re.compile(r"<.*>|\[.*\]", re.DOTALL)
_NO_OWNERS = frozenset({"prototype", "this", "module", "exports", "mut", "dyn"})


@dataclass(frozen=True, slots=True)
class Definition:
    name: str
    kind: str
    within: tuple[str, ...]
    """These definitions hold it, the outermost first."""
    line: int
    column: int
    """The name stands here. Both count from 0."""
    lines: range
    """These lines hold all of it, with its decorators and the comment above it."""

    @property
    def is_a_value(self) -> bool:
        return self.kind in _VALUES

    @property
    def qualified_name(self) -> str:
        return ".".join([*self.within, self.name])


class _Match(NamedTuple):
    kind: str
    node: "Node"
    name: "Node | None"
    owner: "Node | None"
    pattern: int


class _Holder(NamedTuple):
    end_byte: int
    kind: str
    names: tuple[str, ...]


def outline(parsed: Parsed) -> list[Definition]:
    """Gives the definitions in the order of the text, without local variables."""
    found: list[Definition] = []
    holders: list[_Holder] = []
    taken: set[int] = set()
    for match in sorted(_matches(parsed), key=lambda each: (each.node.start_byte, -each.node.end_byte, each.pattern)):
        while holders and holders[-1].end_byte <= match.node.start_byte:
            holders.pop()
        if match.name is None:
            holders.append(_Holder(match.node.end_byte, "function", holders[-1].names if holders else ()))
        elif match.name.start_byte not in taken and (definition := _definition(parsed, match, match.name, holders)):
            taken.add(match.name.start_byte)
            found.append(definition)
            if definition.kind not in _VALUES or _holds_members(match):
                holders.append(_Holder(match.node.end_byte, match.kind, (*definition.within, definition.name)))
    return found


def enclosing(definitions: Sequence[Definition], line: int) -> Definition | None:
    """Gives the innermost definition around a line."""
    return next((each for each in reversed(definitions) if line in each.lines), None)


def _matches(parsed: Parsed) -> Iterator[_Match]:
    from tree_sitter import QueryCursor

    for pattern, captures in QueryCursor(definitions_query(parsed.language)).matches(parsed.root):
        nodes = {label: found[0] for label, found in captures.items() if not label.startswith("_")}
        name, owner, declarator = (nodes.pop(part, None) for part in _PARTS)
        ((kind, node),) = nodes.items()
        if declarator:
            name, is_function = _declared_by(declarator)
            if is_function and kind in ("variable", "field"):
                kind = "declaration"
        yield _Match(kind, node, name, owner, pattern)


def _declared_by(declarator: "Node") -> tuple["Node", bool]:
    """Gives the name in a declarator of C or C++, and whether it is a function's."""
    innermost = ""
    while declarator.type.endswith("declarator") and declarator.named_children:
        innermost = declarator.type
        declarator = declarator.child_by_field_name("declarator") or declarator.named_children[-1]
    return declarator, innermost == "function_declarator"


def _definition(parsed: Parsed, match: _Match, name_node: "Node", holders: list[_Holder]) -> Definition | None:
    kind = match.kind
    if kind == "attribute":  # A method assigns it, and it belongs to the class.
        classes = [holder for holder in holders if holder.kind == "class"]
        if not classes:
            return None
        holders = classes
    elif (kind in _VALUES and any(holder.kind == "function" for holder in _after_the_last_class(holders))) or (
        kind == "variable" and _ASSIGNS_AN_IMPORT.match(parsed.text(match.node))
    ):
        return None
    written = parsed.text(name_node)
    if not (words := _words(written)):
        return None
    *owners, name = words
    if match.owner:
        owners = _words(parsed.text(match.owner))
    if kind == "function" and (owners or (holders and holders[-1].kind in _HAVE_METHODS)):
        kind = "method"
    within = (*(holders[-1].names if holders else ()), *(each for each in owners if each not in _NO_OWNERS))
    within = tuple(name for name, _ in groupby(within))  # C has `typedef struct cart {…} cart`.
    before_the_name = written[: written.partition("<")[0].rfind(name)]
    line = name_node.start_point.row + before_the_name.count("\n")
    column = parsed.column(name_node.start_byte + len(before_the_name.encode()))
    return Definition(name, kind, within, line, column, _lines_of(match.node))


def _words(written: str) -> list[str]:
    """Splits a name such as `Cart<T>::total`, and leaves out its type arguments."""
    return _WORD.findall(_TYPE_ARGUMENTS.sub("", written))


def _after_the_last_class(holders: list[_Holder]) -> Iterator[_Holder]:
    for holder in reversed(holders):
        if holder.kind in _HAVE_METHODS:
            return
        yield holder


def _holds_members(match: _Match) -> bool:
    """The functions in an object that is assigned to a variable go by the variable's name."""
    value = match.node.child_by_field_name("value")
    return value is not None and value.type == "object"


def _lines_of(node: "Node") -> range:
    while node.parent and node.parent.type in _WRAPPERS and _is_alone_in(node, node.parent):
        node = node.parent
    first, above = node.start_point.row, node.prev_named_sibling
    while above and _is_a_preamble(above) and _last_line(above) == first - 1:
        before = above.prev_named_sibling
        if before and _last_line(before) == above.start_point.row:  # It ends a line of other code.
            break
        first, above = above.start_point.row, before
    return range(first, _last_line(node) + 1)


def _is_alone_in(node: "Node", parent: "Node") -> bool:
    siblings = (node.prev_named_sibling, node.next_named_sibling)
    return not any(sibling and sibling.type == node.type for sibling in siblings)


def _is_a_preamble(node: "Node") -> bool:
    return node.type.endswith("comment") or node.type in ("attribute_item", "decorator")


def _last_line(node: "Node") -> int:
    """Some nodes take their line end with them."""
    end = node.end_point
    return end.row - 1 if end.column == 0 and end.row > node.start_point.row else end.row
