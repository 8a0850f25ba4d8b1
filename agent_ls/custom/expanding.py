"""Turns a skill or a command file, with what the user has typed after its name, into a message."""

import re
import shlex

from agent_ls.custom.prompt_files import PromptFile
from agent_ls.wording import without_code

_PLACEHOLDER = re.compile(r"\$ARGUMENTS\[(?P<index>\d{1,3})\]|\$ARGUMENTS\b|\$(?P<digit>\d)(?!\w|[.,]\d)")
_SHELL_DIRECTIVE = re.compile(r"(?<!\S)!`[^`\n]+`")
_NOT_RUN = "(The commands written as !`…` have not been run. Run them if you need their output.)"


def expanded(file: PromptFile, argument: str) -> str:
    words = _words(argument)
    digits = _digits_that_are_arguments(file)
    first = 0 if "0" in digits else 1  # Claude Code counts from 0, and others from 1.
    is_used = False

    def filled(match: re.Match[str]) -> str:
        nonlocal is_used
        if not (match["index"] or match["digit"]):
            is_used = True
            return argument
        position = int(match["index"]) if match["index"] else int(match["digit"]) - first
        if position >= len(words) or (match["digit"] and match["digit"] not in digits):
            return match[0]
        is_used |= position == len(words) - 1
        return words[position]

    paragraphs = [_PLACEHOLDER.sub(filled, file.body)]
    if _SHELL_DIRECTIVE.search(file.body):
        paragraphs.append(_NOT_RUN)
    if file.skill_folder:
        paragraphs.append(f"(This is the skill {file.location}. The files that it names lie beside it.)")
    if argument and not is_used:
        paragraphs.append(argument)
    return "\n\n".join(paragraphs)


def _digits_that_are_arguments(file: PromptFile) -> set[str]:
    """A `$1` that stands only in code is a script's or a query's own, if the file has another use for arguments."""
    prose = without_code(file.body)
    may_be_in_code = "$ARGUMENTS" not in file.body and (file.argument_hint or not file.skill_folder)
    return _digits_in(prose) or (_digits_in(file.body) if may_be_in_code else set())


def _digits_in(text: str) -> set[str]:
    return {match["digit"] for match in _PLACEHOLDER.finditer(text) if match["digit"]}


def _words(argument: str) -> list[str]:
    lexer = shlex.shlex(argument, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""  # A backslash may be part of a pattern.
    try:
        return list(lexer)
    except ValueError:  # It has an apostrophe.
        return argument.split()
