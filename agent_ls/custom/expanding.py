"""Turns a skill or a command file, with what the user has typed after its name, into a message."""

import re
import shlex

from agent_ls.custom.prompt_files import PromptFile

_PLACEHOLDER = re.compile(r"\$ARGUMENTS\[(?P<index>\d{1,3})\]|\$ARGUMENTS\b|\$(?P<digit>\d)(?!\w|[.,]\d)")
_SHELL_DIRECTIVE = re.compile(r"(?<!\S)!`[^`\n]+`")
_NOT_RUN = "(The commands written as !`…` have not been run. Run them if you need their output.)"


def expanded(file: PromptFile, argument: str) -> str:
    words = _words(argument)
    # Claude Code counts from 0 and others from 1. Only a file of the first kind has a `$0`.
    first = 0 if any(match["digit"] == "0" for match in _PLACEHOLDER.finditer(file.body)) else 1
    is_used = False

    def filled(match: re.Match[str]) -> str:
        nonlocal is_used
        if not (match["index"] or match["digit"]):
            is_used = True
            return argument
        position = int(match["index"]) if match["index"] else int(match["digit"]) - first
        if position >= len(words):
            return match[0]  # It may be a price, or part of a script.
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


def _words(argument: str) -> list[str]:
    try:
        return shlex.split(argument)
    except ValueError:  # It has an apostrophe.
        return argument.split()
