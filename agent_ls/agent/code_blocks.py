"""Finds the code blocks of an answer, and decides which can be run, and with what."""

import base64
import re
import shutil
import sys

from agent_ls.agent.shell_session import commands_in
from agent_ls.protocol.events import CodeBlock, CodeBlocks
from agent_ls.workspace.text import normalise

_POSIX_SHELLS = {
    **dict.fromkeys(("", "shell", "console", "bash"), ("bash", "sh")),
    "sh": ("sh",),
    "zsh": ("zsh", "bash", "sh"),
}
"""For each language, its own shell and then the stand-ins."""
_POWERSHELL = ("powershell", "pwsh", "ps1")
_CMD = ("", "cmd", "bat")


def code_blocks(text: str, platform: str = sys.platform) -> CodeBlocks | None:
    if "```" not in text and "~~~" not in text:
        return None
    from markdown_it import MarkdownIt

    # Without indented code and HTML, a fence is a fence however deep a model has put it.
    tokens = MarkdownIt("commonmark").disable(["code", "html_block", "inline"]).parse(normalise(text))
    blocks = []
    for token in tokens:
        if token.type == "fence" and token.map and token.content.strip():
            (line, end_line), code = token.map, token.content.removesuffix("\n")
            language = "".join(token.info.lower().split()[:1])
            cut_off = end_line - line < code.count("\n") + 3
            block = CodeBlock(language=language, code=code.strip("\n"), line=line, end_line=end_line, cut_off=cut_off)
            blocks.append(_classified(block, platform))
    return CodeBlocks(blocks=blocks) if blocks else None


def _classified(block: CodeBlock, platform: str) -> CodeBlock:
    """The one place that decides what is runnable."""
    code, windows = block.code, platform == "win32"
    if block.language in (*_POSIX_SHELLS, *_POWERSHELL, *_CMD):
        code = commands_in(code, is_console=block.language == "console")
    argv = _windows_command(block.language, code) if windows else _posix_command(block.language, code)
    if argv and code.strip():
        return block.model_copy(update={"code": code, "argv": argv, "interactive": not windows})
    why_not = "It is empty." if argv else f"It is {block.language}, not a shell script for this system."
    return block.model_copy(update={"why_not": why_not})


def _posix_command(language: str, code: str) -> list[str] | None:
    if language not in _POSIX_SHELLS:
        return None
    return [next(filter(None, map(shutil.which, _POSIX_SHELLS[language])), "/bin/sh"), "-c", code]


def _windows_command(language: str, code: str) -> list[str] | None:
    if language in _POWERSHELL:
        program = "pwsh" if language == "pwsh" and shutil.which("pwsh") else "powershell"
        encoded = base64.b64encode(code.encode("utf-16-le", "replace")).decode()
        return [program, "-NoProfile", "-NonInteractive", "-EncodedCommand", encoded]
    if language in _CMD:  # cmd reads only the first line of its argument.
        lines = (line for line in code.split("\n") if line.strip() and not re.match(r"(?i)\s*(?:@?rem\b|::)", line))
        return ["cmd", "/d", "/s", "/c", " & ".join(lines)]
    return None
