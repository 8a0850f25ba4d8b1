"""One prompt while it is being worked on."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from agent_ls.agent.terms import Terms
from agent_ls.ports import Model, Progress
from agent_ls.protocol.base import Detector, Phase, StopReason, well_formed
from agent_ls.protocol.events import (
    AskResolved,
    Event,
    Notice,
    PhaseChanged,
)
from agent_ls.protocol.methods import AskParams, Attachment

if TYPE_CHECKING:
    from agent_ls.agent.session import Session

TurnBody = Callable[["Turn"], Awaitable[StopReason | None]]


def new_id() -> str:
    return secrets.token_hex(6)


class Turn:
    """One prompt, from `turn_started` to `turn_ended`."""

    def __init__(self, session: "Session", command: str | None) -> None:
        self.id, self.command = new_id(), command
        self.session, self.runtime = session, session.runtime
        self.workspace = session.runtime.workspace
        self.running_call: asyncio.Task[object] | None = None
        self.attachments: Sequence[Attachment] = ()
        self.began_at = time.monotonic()
        self._aborted = asyncio.Event()
        self._task: asyncio.Future[StopReason | None] | None = None
        self._cancelled = False

    @property
    def elapsed_ms(self) -> int:
        return round(1000 * (time.monotonic() - self.began_at))

    @property
    def aborting(self) -> bool:
        """The user wants it to end before its next step."""
        return self._aborted.is_set()

    def abort(self) -> None:
        self._aborted.set()

    async def pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._aborted.wait(), seconds)

    @contextmanager
    def under(self, terms: Terms) -> Iterator[None]:
        before, self.session.terms = self.session.terms, terms
        try:
            yield
        finally:
            self.session.terms = before

    def enter(self, phase: Phase, text: str) -> None:
        self.emit(PhaseChanged(phase=phase, text=text, elapsed_ms=self.elapsed_ms))

    def emit(self, event: Event) -> None:
        self.session.emit(event, self.id)

    def say(self, text: str) -> None:
        self.emit(Notice(text=text))

    def warn(self, text: str, detector: Detector | None = None) -> None:
        self.emit(Notice(level="warning", text=text, detector=detector))

    def report(self, progress: Progress | None) -> None:
        self.session.report(progress, self.id)

    async def perform(self, work: TurnBody) -> StopReason | None:
        task = asyncio.ensure_future(work(self))
        await asyncio.sleep(0)  # The work always begins, so that an interrupted question is still recorded.
        self._task = task
        if self._cancelled:
            task.cancel()
        return await task

    def cancel(self) -> None:
        if self._task and not self._cancelled:
            self._task.cancel()
        self._cancelled = True

    def cancel_call(self) -> None:
        if self.running_call and not self.running_call.cancelling():
            self.running_call.cancel()

    async def ask(self, markdown: str, choices: list[str] | None = None) -> str | None:
        session = self.session
        params = AskParams(session_id=session.id, ask_id=new_id(), markdown=markdown, choices=choices)
        self.report(None)
        session.pending_asks[params.ask_id] = params
        answer = None
        try:
            answer = (await session.client.ask(params)).text
            return (answer := answer and well_formed(answer).strip())
        finally:
            del session.pending_asks[params.ask_id]
            self.emit(AskResolved(ask_id=params.ask_id, markdown=markdown, answer=answer))

    async def model(self) -> Model:
        model = await self.session.models.ready(self.report, self.ask, self.warn)
        self.report(None)
        return model
