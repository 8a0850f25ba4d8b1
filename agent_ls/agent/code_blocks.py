"""Finds the code blocks of an answer, and decides which can be run, and with what."""

import shutil
from typing import TYPE_CHECKING

from agent_ls.agent.shell_session import commands_in
from agent_ls.protocol.events import CodeBlock, CodeBlocks
from agent_ls.workspace.text import normalise

if TYPE_CHECKING:
    from markdown_it.token import Token

_SHELLS = {
    **dict.fromkeys(("", "shell", "console", "bash"), ("bash", "sh")),
    "sh": ("sh",),
    "zsh": ("zsh", "bash", "sh"),
}
"""Each language has its own shell first, and then the shells that can stand in for it."""


def code_blocks(text: str) -> CodeBlocks | None:
    if "```" not in text and "~~~" not in text:
        return None
    blocks = []
    for token in fences_in(text):
        if token.map and token.content.strip():
            (line, end_line), code = token.map, token.content.removesuffix("\n")
            language = "".join(token.info.lower().split()[:1])
            cut_off = end_line - line < code.count("\n") + 3
            block = CodeBlock(language=language, code=code.strip("\n"), line=line, end_line=end_line, cut_off=cut_off)
            blocks.append(_with_command(block))
    return CodeBlocks(blocks=blocks) if blocks else None


def fences_in(text: str) -> list["Token"]:
    from markdown_it import MarkdownIt

    # Without indented code and HTML, a fence is a fence however deep a model has put it.
    tokens = MarkdownIt("commonmark").disable(["code", "html_block", "inline"]).parse(normalise(text))
    return [token for token in tokens if token.type == "fence"]


def _with_command(block: CodeBlock) -> CodeBlock:
    """Adds the command that runs the block, or the reason why there is none."""
    if block.language not in _SHELLS:
        return block.model_copy(update={"why_not": f"It is {block.language}, not a shell script for this system."})
    code = commands_in(block.code, is_console=block.language == "console")
    if not code.strip():
        return block.model_copy(update={"why_not": "It is empty."})
    installed = filter(None, map(shutil.which, _SHELLS[block.language]))
    shell = next(installed, "/bin/sh")
    return block.model_copy(update={"code": code, "argv": [shell, "-c", code], "interactive": True})
