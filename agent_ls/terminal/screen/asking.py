"""Puts questions on the screen so that keys meant for the next message never answer them."""

import asyncio
import time

from prompt_toolkit import Application

from agent_ls.terminal.screen.live_area import LiveArea
from agent_ls.terminal.text import Writer, harmless

PAUSE_SECONDS = 1.5
_UNREAD_KEYS_SECONDS = 0.05


class Asker:
    def __init__(self, app: Application[int], area: LiveArea, writer: Writer) -> None:
        self._app, self._area, self._writer = app, area, writer
        self._answer: asyncio.Future[str] | None = None
        self._last_key_at = 0.0
        app.key_processor.after_key_press += self._notice_key

    def _notice_key(self, sender: object) -> None:
        self._last_key_at = time.monotonic()

    async def wait_for_a_pause(self) -> None:
        area = self._area
        self._last_key_at = time.monotonic()  # They may have paused in the middle of a sentence.
        area.question_held = bool(area.draft.buffer.text or area.panel)
        try:
            await asyncio.sleep(_UNREAD_KEYS_SECONDS)
            while area.panel or (area.draft.buffer.text and time.monotonic() - self._last_key_at < PAUSE_SECONDS):
                area.question_held = True
                await asyncio.sleep(_UNREAD_KEYS_SECONDS)
        finally:
            area.question_held = False

    async def read_line(self, prompt: str) -> str:
        area, app = self._area, self._app
        area.draft.buffer.cancel_completion()
        area.question, self._answer = prompt, asyncio.Future()
        app.layout.focus(area.answer)
        app.invalidate()
        try:
            line = await self._answer
        finally:
            area.draft.append(area.answer.text)  # What was typed but not sent.
            area.answer.reset()
            area.question = None
            app.layout.focus(area.draft.buffer)
        self._writer.line(self._writer.styled(prompt, "bold") + harmless(line))
        return line

    def answer(self, line: str) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_result(line)
