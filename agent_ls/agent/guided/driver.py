"""Presents the guided steps to the turn loop as ordinary replies with ordinary calls."""

import asyncio

from agent_ls.agent.guided.steps import Steps
from agent_ls.agent.guided.voice import Voice
from agent_ls.agent.session import Turn
from agent_ls.ports import Decoder, Finish, Parts
from agent_ls.protocol.events import ToolCall


class GuidedDriver:
    sends_history = False

    def __init__(self, turn: Turn, decoder: Decoder) -> None:
        self._voice = Voice(decoder, turn.session.system_prompt("guided_system"))
        self._steps = Steps(turn, self._voice)
        self._calls = self._steps.walk()

    async def step(self) -> Parts:
        voice, advancing = self._voice, asyncio.create_task(self._next_call())
        try:
            while part := await voice.parts.get():
                yield part
            if call := await advancing:
                yield call
        finally:
            advancing.cancel()
        yield Finish("max_tokens" if self._steps.cut_off else "end_turn", voice.end_reply())

    async def _next_call(self) -> ToolCall | None:
        try:
            return await anext(self._calls, None)
        finally:
            self._voice.parts.put_nowait(None)
