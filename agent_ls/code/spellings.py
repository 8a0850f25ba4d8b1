"""Finds where a file spells a name, and tells code from strings and comments."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from agent_ls.code.languages import Parsed

if TYPE_CHECKING:
    from tree_sitter import Node

Role = Literal["name", "member", "label", "import", "quoted", "string", "word"]
"""Comments, and strings that are prose, have no role and are left out.

- A `name` stands by itself, a `member` follows a dot, and a `label` is a key or names an argument.
- `quoted` is code within a string.
- A `string` is just the name, or a path to it, as reflection and mocks have them.
- A `word` stands in a file that is not parsed.
"""

_BEFORE_A_MEMBER = frozenset({".", "->", "&.", "optional_chain"})
_LABELLED = frozenset({"keyword_argument", "pair", "field", "field_initializer", "name_colon"})
_OTHER_NAMES = frozenset({"constant", "instance_variable", "class_variable", "global_variable", "variable_name"})
_C_STRING_OR_COMMENT = re.compile(rb""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])'|//.*|/\*.*?\*/""", re.DOTALL)
_DOTTED_PATH = re.compile(r"[\w.:/]+")
_TYPE_EXPRESSION = re.compile(r"[\w.\[\]]+(?:\s*[,|]\s*[\w.\[\]]+)*")


class Spelling(NamedTuple):
    line: int
    column: int
    role: Role


def spellings(parsed: Parsed, name: str) -> list[Spelling]:
    found = []
    line = position = 0
    for match in re.finditer(rb"(?<!\w)%b(?!\w)" % re.escape(name.encode()), parsed.source):
        node = parsed.root.descendant_for_byte_range(*match.span())
        if node and (role := _role(parsed, node, *match.span())):
            line, position = line + parsed.source.count(b"\n", position, match.start()), match.start()
            found.append(Spelling(line, parsed.column(match.start()), role))
    return found


def words(text: str, name: str) -> list[Spelling]:
    """Gives every whole word, for a file that is not parsed."""
    word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
    lines = enumerate(text.split("\n"))
    return [Spelling(number, match.start(), "word") for number, line in lines for match in word.finditer(line)]


def _role(parsed: Parsed, node: "Node", start: int, end: int) -> Role | None:
    is_whole = node.byte_range == (start, end)
    if is_whole and _is_a_name(node):
        return _role_in_code(node)
    if node.type == "preproc_arg":  # The grammar does not look into the body of a macro.
        prose = _C_STRING_OR_COMMENT.finditer(parsed.source, *node.byte_range)
        return None if any(each.start() <= start < each.end() for each in prose) else "name"
    if (is_whole and node.type == "word") or node.type == "instance_variable":  # As in `trap name`, or Ruby's `@name`.
        return "string"
    if "string" not in node.type and "symbol" not in node.type:
        return None
    if _is_code(parsed, node, start, end):
        return "quoted"
    return "string" if _DOTTED_PATH.fullmatch(parsed.text(node)) else None


def _is_code(parsed: Parsed, string: "Node", start: int, end: int) -> bool:
    ancestors = list(_ancestors(string, 3))
    match parsed.language.id:
        case "python":
            return _names_a_symbol(parsed, string)
        case "rust":  # A macro may fill in `{name}`.
            is_in_braces = parsed.source[start - 1 : start] == b"{" and parsed.source[end : end + 1] in (b"}", b":")
            return is_in_braces and any(each.type == "token_tree" for each in ancestors)
        case "ruby":
            return any(each.type == "call" and parsed.text(each.children[0]).startswith("attr_") for each in ancestors)
    return False


def _role_in_code(node: "Node") -> Role:
    if any("import" in each.type or each.type == "use_declaration" for each in _ancestors(node, 5)):
        return "import"
    before = node.prev_sibling
    if before is None and node.next_sibling and node.parent and node.parent.type in _LABELLED:
        return "label"
    return "member" if before and before.type in _BEFORE_A_MEMBER else "name"


def _is_a_name(node: "Node") -> bool:
    if node.type == "word":  # To the shell, a command's arguments are strings.
        return node.parent is not None and node.parent.type in ("command_name", "function_definition")
    return "identifier" in node.type or node.type in _OTHER_NAMES


def _names_a_symbol(parsed: Parsed, string: "Node") -> bool:
    """In Python, a quoted annotation and an entry of `__all__` are code."""
    if not _TYPE_EXPRESSION.fullmatch(parsed.text(string)):
        return False
    is_annotation = False
    for node in _ancestors(string, 8):
        start = parsed.text(node.children[0])
        if node.type in ("generic_type", "subscript") and start.endswith("Literal"):
            return False
        if node.type in ("assignment", "augmented_assignment") and start == "__all__":
            return True
        if node.type in ("call", "block") or node.type.endswith(("statement", "definition")):
            break
        is_annotation |= node.type == "type"
    return is_annotation


def _ancestors(node: "Node", most: int) -> Iterator["Node"]:
    while most and node.parent:
        node, most = node.parent, most - 1
        yield node
