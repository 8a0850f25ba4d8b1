"""Carries what the steps say and call over to the driver, which hands it to the loop as ordinary replies."""

import asyncio

from agent_ls.agent.driver import Prepared
from agent_ls.ports import Finish, Parts
from agent_ls.protocol.events import TextDelta, ToolCall


class Replies:
    def __init__(self) -> None:
        self._parts: asyncio.Queue[TextDelta | ToolCall | Finish] = asyncio.Queue()
        self._next_is_wanted = asyncio.Event()
        self._has_text = False
        self._is_in_a_paragraph = False

    def say(self, paragraph: str) -> None:
        self.end_paragraph()
        self.show(paragraph)
        self.end_paragraph()

    def end_paragraph(self) -> None:
        self._is_in_a_paragraph = False

    def show(self, piece: str) -> None:
        """Adds a piece to the paragraph that the model is writing."""
        if not self._is_in_a_paragraph:
            if not piece.strip():
                return
            piece = f"\n\n{piece.lstrip()}" if self._has_text else piece.lstrip()
        self._has_text = self._is_in_a_paragraph = True
        if piece:
            self._parts.put_nowait(TextDelta(text=piece))

    async def end_with_call(self, call: ToolCall, prepared: Prepared) -> None:
        """Returns when the loop has carried out the call, and asks for the next reply."""
        self._next_is_wanted.clear()
        self._parts.put_nowait(call)
        self.end(prepared)
        await self._next_is_wanted.wait()

    def end(self, finish: Finish) -> None:
        self._has_text = self._is_in_a_paragraph = False
        self._parts.put_nowait(finish)

    async def next_reply(self) -> Parts:
        self._next_is_wanted.set()
        part = None
        while not isinstance(part, Finish):
            part = await self._parts.get()
            yield part
