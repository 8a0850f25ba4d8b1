"""Writes the request for a rewrite, and finds the code in the reply."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agent_ls.agent.code_blocks import fences_in
from agent_ls.agent.prompts import prompt
from agent_ls.agent.rewrite.selection import Selection
from agent_ls.agent.run import Run
from agent_ls.errors import ModelError
from agent_ls.ports import Message
from agent_ls.wording import fence_for
from agent_ls.workspace.diff import distance, split_lines
from agent_ls.workspace.text import normalise

CURSOR = "<CURSOR>"
_WRAPPED_PROSE = re.compile(r"```(?:md|markdown)?\n(.*\n)```", re.DOTALL)
_UNRELATED = 0.7
"""Blocks that differ from the old text by this share or more are all alike in that, so the first one wins."""
_SURROUNDING_CHARACTERS = 6000
_SURROUNDING_CHARACTERS_IN_PROCESS = 500
"""Such a model pays for each token."""


class Code(NamedTuple):
    text: str
    is_fenced: bool


def shown_text(run: Run, selection: Selection) -> str:
    """The model gets the first line with its indentation, and no secret."""
    indentation = selection.start_of_line if selection.starts_a_line and selection.text.strip() else ""
    return run.secrets.mask(indentation + selection.text).rstrip("\n")


def fence_around(selection: Selection, text: str) -> str:
    """New Markdown may have code blocks of its own, even if the old text has none."""
    return fence_for(f"{text} ```" if selection.path.suffix.lower() in (".md", ".markdown", ".mdx") else text)


def request(run: Run, selection: Selection, instruction: str = "", problems: Sequence[str] = ()) -> list[Message]:
    """The instruction comes last, so that a local model can read all else while the user types it."""
    model, mask, text = run.models.current, run.secrets.mask, shown_text(run, selection)
    room = _SURROUNDING_CHARACTERS_IN_PROCESS if model and model.decoder else _SURROUNDING_CHARACTERS
    room = min(room, run.output_limit // 2)
    before = _whole_lines(mask(selection.before)[-room - 1 :], room, keeps="end")
    after = _whole_lines(mask(selection.after)[: room // 2 + 1], room // 2, keeps="start")

    def quoted(code: str) -> str:
        fence = fence_around(selection, code)
        return f"{fence}{selection.path.suffix[1:]}\n{code.strip(chr(10)).rstrip()}\n{fence}"

    name = run.workspace.roots.name(selection.path)
    if text.strip():
        around = [f"The code before it:\n{quoted(before)}"] if before.strip() else []
        around += [f"The code after it:\n{quoted(after)}"] if after.strip() else []
        task = prompt("rewrite").format(name=name, around="".join(f"{each}\n\n" for each in around), code=quoted(text))
    else:
        task = prompt("insert").format(name=name, code=quoted(before + CURSOR + after), cursor=CURSOR)
    question = "\n\n".join([task, *problems, f"Instruction: {instruction}"])
    system = run.system.text(run.models, prompt("rewrite_system"))
    return [*([Message("system", system)] if system else []), Message("user", mask(question))]


def code_in(reply: str, old: str, fence: str) -> Code:
    """`fence` is the one that the model was shown. Of several blocks, the one counts that is most like the old text."""
    reply = normalise(reply)
    blocks = [each for each in fences_in(reply) if len(each.markup) >= len(fence)]
    if not blocks:  # A shorter fence is part of the text, unless it is around all of it.
        wrapped = _WRAPPED_PROSE.fullmatch(reply.strip())
        return Code(wrapped[1], is_fenced=True) if wrapped else Code(reply, is_fenced=False)

    def remoteness(text: str) -> tuple[bool, float]:
        share = distance(old, text) / (len(old) + len(text)) if old else 0
        return text.strip() == old.strip(), min(share, _UNRELATED)

    block = min(blocks, key=lambda each: remoteness(each.content))
    if block.map and block.map[1] - block.map[0] < len(split_lines(block.content)) + 2:
        raise ModelError("The model's reply ended in the middle of its code, so nothing was changed.")
    return Code(block.content.replace(CURSOR, ""), is_fenced=True)


def _whole_lines(text: str, room: int, *, keeps: str) -> str:
    """Drops the line that was cut through, unless it is the only one."""
    lines = split_lines(text)
    if len(text) <= room or len(lines) < 2:
        return text
    return "".join(lines[1:] if keeps == "end" else lines[:-1])
