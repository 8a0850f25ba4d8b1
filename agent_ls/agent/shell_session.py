"""Takes the commands out of a block that shows a shell session, with its prompts and its output."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from agent_ls.permissions.shell_syntax import syntax_tree

if TYPE_CHECKING:
    from tree_sitter import Node

# Never `#`, which is as likely a comment as root's prompt.
_PROMPT = re.compile(r"(?P<indent>[ \t]*)(?:\([\w.-]+\) ?)?(?:[\w.-]+@[\w.-]+:\S*|\[\S+@[^]]+\])?\$(?:[ \t]|$)")
_SECOND_PROMPT = re.compile(r">(?: |$)")
_DELIMITER = re.compile(r"""\\?(?:'([^']*)'|"([^"]*)"|([^\s;&|<>()]*))""")
_MAX_CONTINUED_LINES = 200
"""Each one costs a parse. Here-documents and lines after a backslash do not count."""


def commands_in(code: str, *, is_console: bool) -> str:
    """A block without prompts is a script, and stays as it is."""
    lines = code.split("\n")
    prompts = {number: match for number, line in enumerate(lines) if (match := _PROMPT.match(line))}
    if not prompts:
        if all(_SECOND_PROMPT.match(line.lstrip()) for line in lines if line.strip()):
            return "\n".join(_without_second_prompt(line.lstrip()) for line in lines)
        return code
    before = _parse(lines[: min(prompts)])
    # In a script, a `$` may begin a line of a here-document or a string. A console's first lines may be any output.
    if before.has_error and (_delimiters(before) or not is_console):
        return code
    # Output may quote a command, as help texts do, but then it is indented further.
    indent = min((match["indent"] for match in prompts.values()), key=len)
    starts = {number for number, match in prompts.items() if match["indent"] == indent}
    lines = [line.removeprefix(indent) for line in lines]
    commands: list[str] = []
    number = min(starts)
    while number < len(lines):
        if number in starts:
            command = _command(_PROMPT.sub("", lines[number], count=1), lines[number + 1 :])
            commands += command
            number += len(command)
        else:
            number += 1
    return "\n".join(commands)


def _command(first: str, following: list[str]) -> list[str]:
    """Gives the line with those that continue it. Only the grammar can tell `> done` from npm's `> jest`."""
    lines, documents = [first], 0
    certain = 1  # So many lines belong to it even if the grammar never finds it complete.
    while (tree := _parse(lines)).has_error and (rest := following[len(lines) - 1 :]):
        if lines[-1].endswith("\\"):
            lines.append(_without_second_prompt(rest[0]))
            certain = len(lines)
        elif open_delimiters := _delimiters(tree)[documents:]:
            lines += _here_document(rest, open_delimiters[0])
            documents, certain = documents + 1, len(lines)
        elif _PROMPT.match(rest[0]) or len(lines) - certain >= _MAX_CONTINUED_LINES:
            break
        else:
            lines.append(_without_second_prompt(rest[0]))
    return lines[:certain] if tree.has_error else lines


def _here_document(lines: list[str], delimiter: str) -> list[str]:
    """Its last line shows whether a `>` in it is a prompt or text."""
    for count, line in enumerate(lines, 1):
        if line.strip() == delimiter:
            return lines[:count]
        if _without_second_prompt(line).strip() == delimiter:
            return [_without_second_prompt(each) for each in lines[:count]]
    return lines


def _without_second_prompt(line: str) -> str:
    return line[2:] if _SECOND_PROMPT.match(line) else line


def _delimiters(tree: "Node") -> list[str]:
    """Gives the word that ends each here-document."""
    words = ((node.text or b"").decode("utf-8", "replace") for node in _nodes(tree) if node.type == "heredoc_start")
    return ["".join(match.groups("")) for match in map(_DELIMITER.match, words) if match]


def _nodes(tree: "Node") -> Iterator["Node"]:
    stack = [tree]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.children)


def _parse(lines: list[str]) -> "Node":
    return syntax_tree("".join(f"{line}\n" for line in lines))
