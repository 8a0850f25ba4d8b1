"""One prompt, from `turn_started` to `turn_ended`: how it speaks to the user, and how the user stops it."""

import asyncio
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Protocol

from agent_ls.ports import Progress, Speed
from agent_ls.protocol.base import AskTopic, Detector, Mode, NoticeKind, Phase, well_formed
from agent_ls.protocol.events import AskResolved, Event, Notice, PhaseChanged, Usage
from agent_ls.protocol.log import usage_in
from agent_ls.protocol.methods import ApproveParams, ApproveResult, AskParams, AskResult, Attachment
from agent_ls.workspace.workspace import Workspace


def new_id() -> str:
    return secrets.token_hex(6)


class User(Protocol):
    session_id: str

    async def approve(self, params: ApproveParams) -> ApproveResult: ...

    async def ask(self, params: AskParams) -> AskResult: ...


class StatusReports(Protocol):
    def send(self, turn_id: str | None) -> None: ...

    def report(self, progress: Progress | None, turn_id: str | None) -> None: ...

    def report_speed(self, speed: Speed | None, turn_id: str | None) -> None: ...


class _NoReports:
    def send(self, turn_id: str | None) -> None: ...

    def report(self, progress: Progress | None, turn_id: str | None) -> None: ...

    def report_speed(self, speed: Speed | None, turn_id: str | None) -> None: ...


@dataclass(eq=False)
class Turn:
    command: str | None
    workspace: Workspace
    """The turn keeps the folders that it began with, even if the editor opens others meanwhile."""
    user: User
    _emit: Callable[[Event, str], None]
    _status: StatusReports
    attachments: Sequence[Attachment] = ()
    id: str = field(default_factory=new_id)
    began_at: float = field(default_factory=time.monotonic)
    phase: Phase | None = None
    own_mode: Mode | None = None
    """The user has agreed to this mode for this turn alone."""
    lists_its_changes: bool = True
    corrections: list[str] = field(default_factory=list)
    """The user has steered the turn with these words."""
    usages: list[Usage] = field(default_factory=list)
    _running_calls: set[asyncio.Task[object]] = field(default_factory=set)
    _aborted: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def elapsed_ms(self) -> int:
        return round(1000 * (time.monotonic() - self.began_at))

    @property
    def is_running_a_plan(self) -> bool:
        return self.phase in ("execution", "blocked", "waiting_for_permission")

    def aside(self, emit: Callable[[Event, str], None]) -> "Turn":
        """Gives a turn for a subagent. It stops with this one, and asks the same user, but shows nothing by itself."""
        return replace(self, _emit=emit, _status=_NoReports(), usages=[], _running_calls=set())

    def emit(self, event: Event) -> None:
        if usage := usage_in(event):
            self.usages.append(usage)
        self._emit(event, self.id)

    def say(self, text: str, kind: NoticeKind = "remark") -> None:
        self.emit(Notice(kind=kind, text=text))

    def answer(self, text: str) -> None:
        """Shows the result of a slash command."""
        self.say(text, "answer")

    def warn(self, text: str, detector: Detector | None = None) -> None:
        self.emit(Notice(level="warning", text=text, detector=detector))

    def enter(self, phase: Phase, text: str) -> None:
        self.phase = phase
        self.emit(PhaseChanged(phase=phase, text=text, elapsed_ms=self.elapsed_ms))

    def send_status(self) -> None:
        self._status.send(self.id)

    def report(self, progress: Progress | None) -> None:
        """Says what the user is waiting for, or with None that the wait is over."""
        self._status.report(progress, self.id)

    def report_speed(self, speed: Speed | None) -> None:
        """Says how fast the model is writing, or with None that it has stopped."""
        self._status.report_speed(speed, self.id)

    async def ask(self, markdown: str, choices: list[str] | None = None, topic: AskTopic | None = None) -> str | None:
        params = AskParams(session_id=self.user.session_id, ask_id=new_id(), markdown=markdown, choices=choices)
        self.report(None)
        answer = None
        try:
            result = await self.user.ask(params)
            if result.text is not None:
                answer = well_formed(result.text).strip()
            return answer
        finally:
            self.emit(AskResolved(ask_id=params.ask_id, topic=topic, markdown=markdown, answer=answer))

    def abort(self) -> None:
        """Asks the turn to end before its next step."""
        self._aborted.set()

    @property
    def aborting(self) -> bool:
        return self._aborted.is_set()

    async def pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._aborted.wait(), seconds)

    @contextmanager
    def cancellable_call(self) -> Iterator[None]:
        """Lets `cancel_calls` cancel the current task."""
        task = asyncio.current_task()
        assert task
        self._running_calls.add(task)
        try:
            yield
        finally:
            self._running_calls.remove(task)

    def cancel_calls(self) -> None:
        for task in self._running_calls:
            if not task.cancelling():
                task.cancel()
