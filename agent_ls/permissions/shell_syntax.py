"""Splits a command line into its simple commands."""

import re
import shlex
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_PLAIN_NODES = frozenset(
    {"program", "list", "pipeline", "command", "command_name", "comment", "word", "number"}
    | {"string", "string_content", "raw_string", "concatenation", "redirected_statement"}
)
_WRITES_NO_FILE = re.compile(r"\d?>&\d|(?:[\d&]?>>?|<) ?/dev/null")


@dataclass
class CommandLine:
    commands: list[list[str]] = field(default_factory=list)
    """Each command is a list of unquoted words. Those inside substitutions, loops and functions are included."""
    redirected: list[str] = field(default_factory=list)
    here_texts: list[str] = field(default_factory=list)
    plain: bool = True
    """A plain line has only literal words, joined by `;`, `&&`, `||` and `|`. `2>&1` and `>/dev/null` do no harm."""


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def syntax_tree(script: str) -> "Node":
    return _parser().parse(script.encode("utf-8", "replace")).root_node


def parse(line: str) -> CommandLine:
    # The shell joins continued lines even inside a word, where the grammar sees two words.
    joined = line.replace("\\\n", "")
    root = syntax_tree(joined)
    # The grammar also takes characters for spaces that the shell does not.
    regular = all(character in " \t\n" or character.isprintable() for character in line)
    parsed = CommandLine(plain=regular and not root.has_error and not (joined != line and "#" in line))
    stack = [root]
    while stack:
        node = stack.pop()
        if node.type == "file_redirect" and _WRITES_NO_FILE.fullmatch(_text(node)):
            continue
        if node.type == "&" or (node.is_named and node.type not in _PLAIN_NODES):
            parsed.plain = False
        if node.type == "command":
            words = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            parsed.commands.append([_unquoted(word) for word in words] + _words_after_redirects(node))
        elif node.type == "file_redirect":
            parsed.redirected += map(_unquoted, node.children_by_field_name("destination")[:1])
        elif node.type in ("heredoc_body", "herestring_redirect"):
            parsed.here_texts.append(_unquoted(node.named_children[0]) if node.type != "heredoc_body" else _text(node))
        stack += reversed(node.children)
    parsed.commands = [words for words in parsed.commands if words]
    return parsed


def _words_after_redirects(command: "Node") -> list[str]:
    """In `git >log push`, the grammar gives `push` to the redirection."""
    redirects = command.parent.children_by_field_name("redirect") if command.parent else []
    return [_unquoted(word) for node in redirects for word in node.children_by_field_name("destination")[1:]]


def _text(node: "Node") -> str:
    return (node.text or b"").decode("utf-8", "replace")


def _unquoted(node: "Node") -> str:
    text = _text(node)
    try:
        return " ".join(shlex.split(text.removeprefix("$") if text.startswith("$'") else text))
    except ValueError:
        return text
