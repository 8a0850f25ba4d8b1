"""Asks the model one thing, outside the conversation and without tools."""

from contextlib import aclosing
from typing import NamedTuple

from agent_ls.agent.context import estimate
from agent_ls.agent.run import Run
from agent_ls.ports import Finish, Message, Progress
from agent_ls.protocol.events import Notice, TextDelta


class Said(NamedTuple):
    text: str
    finish: Finish
    is_too_long: bool = False


async def ask_once(run: Run, chat: list[Message], activity: str, most_tokens: int) -> Said:
    model = await run.model()
    text, finish = "", Finish()
    run.turn.report(Progress(activity, is_long=True))
    async with aclosing(model.stream(chat, ())) as parts:
        async for part in parts:
            if isinstance(part, Progress):
                run.turn.report(Progress(activity, part.fraction, is_long=True))
            elif isinstance(part, Notice):
                run.turn.emit(part)
            elif isinstance(part, Finish):
                finish = part
            elif isinstance(part, TextDelta):
                text += part.text
            if estimate(text) > most_tokens:  # A small model can go round in circles until the window is full.
                return Said(text.strip(), finish, is_too_long=True)
    return Said(text.strip(), finish)
