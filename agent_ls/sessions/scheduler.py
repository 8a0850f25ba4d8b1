"""Runs a session's turns one after another, and immediate commands beside them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from agent_ls.agent.turn import Turn
from agent_ls.errors import explain
from agent_ls.protocol.base import StopReason
from agent_ls.protocol.events import Notice, TurnChanges, TurnEnded, TurnStarted, Usage
from agent_ls.sessions.status_line import StatusLine
from agent_ls.sessions.waiting import WaitingMessages

Work = Callable[[], Awaitable[StopReason | None]]


@dataclass
class _Job:
    work: Work
    _task: asyncio.Future[StopReason | None] | None = None
    _is_cancelled: bool = False

    async def perform(self) -> StopReason | None:
        task = asyncio.ensure_future(self.work())
        await asyncio.sleep(0)  # The work always begins, so that an interrupted question is still recorded.
        self._task = task
        if self._is_cancelled:
            task.cancel()
        return await task

    def cancel(self) -> None:
        if self._task and not self._is_cancelled:
            self._task.cancel()
        self._is_cancelled = True


class Scheduler:
    def __init__(
        self,
        status_line: StatusLine,
        before_each_turn: Callable[[], Awaitable[None]],
        changes_of: Callable[[Turn], Awaitable[TurnChanges | None]],
    ) -> None:
        self.running: Turn | None = None
        """This is the latest turn that has not ended, immediate commands aside."""
        self.waiting = WaitingMessages()
        self._status_line, self._before_each_turn = status_line, before_each_turn
        self._changes_of = changes_of
        self._jobs: dict[Turn, _Job] = {}
        self._tasks: dict[Turn, asyncio.Task[None]] = {}
        """A turn's task begins and ends it. The job inside does the work, and alone is ever cancelled."""

    def start(self, turn: Turn, started: TurnStarted, work: Work, *, interrupts: bool = True) -> None:
        """Begins this turn when the running one has ended."""
        previous = self._tasks[self.running] if self.running else None
        if interrupts:
            self.cancel()

        async def when_it_is_due() -> None:
            if previous:
                await previous
            await self._before_each_turn()
            await self._run(turn, started)

        self.running = turn
        self._jobs[turn] = _Job(work)
        self._tasks[turn] = asyncio.create_task(when_it_is_due())

    def start_beside(self, turn: Turn, started: TurnStarted, work: Work) -> None:
        self._jobs[turn] = _Job(work)
        self._tasks[turn] = asyncio.create_task(self._run(turn, started))

    def cancel(self) -> None:
        if self.running:
            self._jobs[self.running].cancel()

    async def close(self) -> None:
        self.waiting.withdraw(None)
        for job in self._jobs.values():
            job.cancel()
        await asyncio.gather(*self._tasks.values())

    async def _run(self, turn: Turn, started: TurnStarted) -> None:
        """Gives the turn exactly one `turn_ended`, whatever becomes of its job."""
        turn.began_at = time.monotonic()
        turn.emit(started)
        problem = None
        try:
            reason = await self._jobs[turn].perform() or "end_turn"
        except asyncio.CancelledError:
            reason = "cancelled"
        except Exception as error:
            reason, problem = "error", explain(error)
            turn.emit(Notice(level="error", text=problem))
        changes = await self._changes_of(turn)
        del self._jobs[turn], self._tasks[turn]
        if self.running is turn:
            self.running = None
            self._status_line.progress = None
        usage = Usage.total(turn.usages)
        if not self.running:  # Before the end is told, so that no newer message can overtake it.
            self.waiting.start_next()
        turn.send_status()
        turn.emit(
            TurnEnded(stop_reason=reason, error=problem, duration_ms=turn.elapsed_ms, changes=changes, usage=usage)
        )
