"""Dictates the start of a reply to a server that begins every reply itself.

The start goes into the chat. The model is to repeat the end of it, which is the lead, and to go on from there.
"""

import re
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import NamedTuple

from agent_ls.ports import Finish, Message, Parts
from agent_ls.protocol.events import TextDelta

_FENCE = re.compile(r"^ {0,3}(`{3,}).*\n", re.MULTILINE)
_LEAD_WORDS = 40
"""The model has to write each of them. But with only a few, it goes by those and forgets the rest of the line."""
_LIKE_THE_OTHERS = "Restate that like the ones before. A question stays a question."
"""The examples of a text are restatements. Without this, the model answers a question that it should restate."""


class Opening(NamedTuple):
    done: str
    """This comes before the last paragraph or the open block of code. It holds examples, or a plan."""
    begun: str
    lead: str
    is_code: bool
    is_a_choice: bool

    @classmethod
    def of(cls, forced: str, *, is_a_choice: bool) -> "Opening":
        if not is_a_choice and (fence := _open_fence(forced)):
            code = forced[fence.start() :]
            return cls(forced[: fence.start()].strip(), code, code, is_code=True, is_a_choice=False)
        done, _, begun = forced.rpartition("\n\n")
        lead = " ".join(begun.rpartition("\n")[2].split(" ")[-_LEAD_WORDS:])
        return cls(done, begun, lead, is_code=False, is_a_choice=is_a_choice)

    @property
    def examples(self) -> list[Message]:
        """An earlier paragraph is an example if a later line of it starts with the lead. They make a dialogue."""
        dialogue = []
        for paragraph in [] if self.is_code else self.done.split("\n\n"):
            question, has_the_lead, answer = paragraph.partition(f"\n{self.lead}")
            if has_the_lead:
                dialogue += [Message("user", question), Message("assistant", self.lead + answer)]
        return dialogue

    def chat(self, messages: Sequence[Message], json_form: str) -> list[Message]:
        form = json_form or f"Begin with exactly this:\n{self.lead}"
        examples = self.examples
        earlier = examples or ([Message("assistant", self.done)] if self.done else [])
        if self.is_code:
            wish = f"Write the code. {form}"
        elif examples:
            wish = f"{self.begun.removesuffix(self.lead)}\n{form if self.is_a_choice else _LIKE_THE_OTHERS}"
        else:
            wish = f"{self.begun} …\n\nComplete the last line. {form}"
        return _joined(messages, [*earlier, Message("user", wish)])


def _joined(messages: Sequence[Message], more: Sequence[Message]) -> list[Message]:
    """Some templates refuse two messages of the user's in a row."""
    if messages[-1].role != more[0].role:
        return [*messages, *more]
    return [*messages[:-1], replace(messages[-1], text=f"{messages[-1].text}\n\n{more[0].text}"), *more[1:]]


def _open_fence(text: str) -> re.Match[str] | None:
    opening = None
    for fence in _FENCE.finditer(text):
        if opening is None:
            opening = fence
        elif fence[0].strip() == opening[1]:
            opening = None
    return opening


async def after_the_lead(opening: Opening, reply: Parts) -> Parts:
    """Yields what follows the lead. A reply counts as refused if it begins otherwise, or leaves its code open."""
    written, passed_on = "", 0
    async with aclosing(reply):
        async for part in reply:
            if isinstance(part, TextDelta):
                written += part.text
            start = _from_its_lead(opening, written)
            has_the_lead, rest = start.startswith(opening.lead), start[len(opening.lead) :]
            if not (has_the_lead or opening.lead.startswith(start)):
                yield Finish("refusal")
                return
            if isinstance(part, TextDelta):
                part, passed_on = TextDelta(text=rest[passed_on:]), len(rest)  # Even an empty one is a sign of life.
            elif isinstance(part, Finish) and part.reason == "end_turn":
                is_whole = "```" in rest if opening.is_code else has_the_lead
                part = part if is_whole else replace(part, reason="refusal")
            yield part


def _from_its_lead(opening: Opening, written: str) -> str:
    """A chat template may leave a line break first, and one line may announce the code."""
    start = written.lstrip("\n")
    if opening.is_code and not start.lstrip().startswith("`"):
        return start.partition("\n")[2].lstrip("\n")
    return start
