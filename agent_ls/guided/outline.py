"""Finds what a text defines, and where. It goes by layout, so it suits any language."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from agent_ls.workspace.diff import split_lines

CONSTRUCTORS = frozenset({"__init__", "constructor"})
_GROUPS = "class|struct|enum|interface|trait|impl|module|namespace|object"
_CONTINUES = re.compile(r"[{})\]]|end$")
_DEFINITION = re.compile(
    rf"""^[ \t]*+(?!(?:if|for|while|switch|catch|else|return|with|elif|until|do|await|new)\b)(?:
        (?:(?:export|default|pub|public|private|static|async|local|abstract|final|typedef)[ ]+)*
            (?:def|function\*?|fn|func|sub|{_GROUPS})(?:<[^\n{{]{{1,80}}?>)?[ \t]+(?:\([^)\n]*\)[ ]*)?([A-Za-z_$][\w$]*)
      | (?:export[ ]+)?(?:const|let|var)[ ]+([\w$]+)[ ]*=[ ]*(?:async[ ]*)?(?:function|(?:\([^)\n]*\)|\w+)[ ]*=>)
      | (?:[\w<>\[\]:]++[ *&]++)*(\#?[A-Za-z_]\w*+)[ ]*\([^;"'()\n]*+\)[\w :<>\[\],]*+\n?[ \t]*\{{
    )""",
    re.MULTILINE | re.VERBOSE,
)
_OPENS_A_GROUP = re.compile(rf"\b(?:{_GROUPS})(?:<.{{1,80}}>)?\s+[\w$]+$")
_LONG_STRING = re.compile(r'''("""|\'\'\')(?s:.*?)\1''')


@dataclass(frozen=True)
class Definition:
    name: str
    span: range
    is_group: bool
    """A class or the like, as opposed to a function."""
    within: tuple[str, ...]
    """The definitions that hold it, the outermost first."""


def layout(code: str) -> str:
    """With each line of a long string made a bare quote, so that neither its words nor its gaps count."""

    def blanked(string: re.Match[str]) -> str:
        margin = " " * indentation(code[code.rfind("\n", 0, string.start()) + 1 : string.end(1)])
        return '"' + f'\n{margin}"' * string[0].count("\n")

    return _LONG_STRING.sub(blanked, code)


def definitions(code: str) -> list[str]:
    return [next(filter(None, groups)) for groups in _DEFINITION.findall(layout(code))]


def outline(code: str) -> list[Definition]:
    text = layout(code)
    lines, found, holders = split_lines(text), list[Definition](), list[Definition]()
    line = position = 0
    for match in _DEFINITION.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        holders = [each for each in holders if line in each.span]
        name, is_group = next(filter(None, match.groups())), bool(_OPENS_A_GROUP.search(match[0]))
        found.append(Definition(name, _span_from(lines, line), is_group, tuple(each.name for each in holders)))
        holders.append(found[-1])
    return found


def opening_words(code: str) -> str:
    """Up to the name that its first line defines, or else up to the end of its first word."""
    if definition := _DEFINITION.match(code):
        return code[: definition.end(definition.lastindex or 0)]
    return "".join(re.findall(r"\A\W*[A-Za-z]+", code))


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _span_from(lines: Sequence[str], start: int) -> range:
    end, depth = start, indentation(lines[start])
    for index in range(start + 1, len(lines)):
        line = lines[index].strip()
        if line and indentation(lines[index]) >= depth + (not _CONTINUES.match(line)):
            end = index
        elif line and not line.startswith(("#", "//")):  # A comment may stand at the margin inside a function.
            break
    return range(start, end + 1)
