"""A conversation while a client is attached to it: its turns, its mode and its open questions."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Awaitable, Callable

from agent_ls.agent import context
from agent_ls.agent.conversation import Conversation
from agent_ls.agent.history import History
from agent_ls.agent.instructions import Instructions
from agent_ls.agent.prompts import prompt
from agent_ls.agent.runtime import Runtime
from agent_ls.errors import explain
from agent_ls.ports import Client, Model, Progress
from agent_ls.protocol.base import Mode, StopReason
from agent_ls.protocol.events import (
    AskResolved,
    ConversationChanged,
    Entry,
    Event,
    Notice,
    Status,
    ToolCancelled,
    ToolOutput,
    ToolResult,
    TurnEnded,
    TurnStarted,
)
from agent_ls.protocol.methods import ApproveParams, AskParams, EventParams, Snapshot
from agent_ls.store.transcript_format import Scribe

Work = Callable[["Turn"], Awaitable[StopReason | None]]
_PROGRESS_SECONDS = 0.1
_CRASHED = "agent-ls ended in the middle of this turn. Nothing runs again by itself."


def new_id() -> str:
    return secrets.token_hex(6)


class Session:
    def __init__(self, runtime: Runtime, client: Client, conversation: Conversation) -> None:
        self.runtime, self.client, self.conversation = runtime, client, conversation
        self.id = conversation.id
        self.mode: Mode = "auto" if runtime.settings.auto else "manual"
        self.pending_approvals: dict[str, ApproveParams] = {}
        self.pending_asks: dict[str, AskParams] = {}
        self.turn: Turn | None = None
        """The latest turn that has not ended, immediate commands aside."""
        self._tasks: dict[Turn, asyncio.Task[None]] = {}
        self._live_output: deque[Entry] = deque(maxlen=100)
        self._progress: Progress | None = None
        self._progress_sent = 0.0
        self._begin()

    @property
    def history(self) -> History:
        return self.conversation.history

    def system_prompt(self, default: str = "system") -> str:
        runtime = self.runtime
        own = prompt(default) if runtime.custom_system is None else runtime.custom_system
        return "\n\n".join(filter(None, [own, *self.instructions.for_prompt(runtime.window)]))

    @property
    def fixed_tokens(self) -> int:
        """An estimate of what every request starts with."""
        return context.estimate(self.system_prompt()) + self.runtime.tool_tokens

    def warn_of_instructions(self, turn: "Turn") -> None:
        for warning in self.instructions.warnings(self.runtime.window):
            if warning not in self._warned:
                self._warned.add(warning)
                turn.warn(warning)

    def switch_to(self, conversation: Conversation, turn: "Turn", *, is_new: bool = True) -> None:
        """`turn` is the command that does it. Each of the two logs gets a whole turn."""
        old, self.conversation = self.conversation, conversation
        old.append(TurnEnded(stop_reason="end_turn"), turn.id)
        old.close()
        conversation.last_seq = max(conversation.last_seq, old.last_seq)
        self._begin()
        for entry in conversation.entries if is_new else ():
            self._transcribe(entry.event)
        conversation.append(TurnStarted(text="", command=turn.command), turn.id)
        turn.emit(ConversationChanged(conversation_id=conversation.id))

    def emit(self, event: Event, turn_id: str | None = None) -> None:
        entry = self.conversation.append(event, turn_id)
        if isinstance(event, ToolOutput):
            self._live_output.append(entry)
        elif isinstance(event, ToolResult | ToolCancelled):
            self._live_output.clear()
        self.client.event(EventParams(session_id=self.id, seq=entry.seq, turn_id=turn_id, event=event))
        self._transcribe(event)
        while self.conversation.warnings and not isinstance(event, TurnEnded):
            self.emit(Notice(level="warning", text=self.conversation.warnings.pop()), turn_id)

    def status(self) -> Status:
        runtime, model = self.runtime, self.runtime.models.current
        use = context.measure(self.history.items, self.fixed_tokens)
        return Status(
            conversation_id=self.conversation.id,
            workspace=str(runtime.workspace.roots.primary),
            mode=self.mode,
            model=(model.info.name or None) if model else None,
            location=model.info.location if model else None,
            tool_count=len(runtime.tools),
            context_tokens=use.tokens,
            context_estimated=use.estimated,
            context_window=runtime.window,
            activity=self._progress.activity if self._progress else None,
            progress=self._progress.fraction if self._progress else None,
        )

    def report(self, progress: Progress | None, turn_id: str | None) -> None:
        """Says what the user is waiting for, or with None that the wait is over."""
        before, self._progress, now = self._progress, progress, time.monotonic()
        goes_on = before and progress and before.activity == progress.activity
        if progress != before and not (goes_on and now - self._progress_sent < _PROGRESS_SECONDS):
            self._progress_sent = now
            self.emit(self.status(), turn_id)

    def snapshot(self) -> Snapshot:
        return Snapshot(
            session_id=self.id,
            events=sorted([*self.conversation.entries, *self._live_output], key=lambda entry: entry.seq),
            status=self.status(),
            running_turn_id=self.turn.id if self.turn else None,
            pending_approvals=list(self.pending_approvals.values()),
            pending_asks=list(self.pending_asks.values()),
        )

    def start(self, started: TurnStarted, work: Work, *, immediate: bool = False) -> str:
        """Interrupts the running turn, unless the new one is immediate."""
        turn, previous = Turn(self, started.command), None
        if not immediate:
            if self.turn:
                previous = self._tasks[self.turn]
                self.turn.cancel()
            self.turn = turn
        self._tasks[turn] = asyncio.create_task(self._run(turn, started, work, previous))
        return turn.id

    async def close(self) -> None:
        for turn in self._tasks:
            turn.cancel()
        await asyncio.gather(*self._tasks.values())
        self.conversation.close()

    async def _run(self, turn: "Turn", started: TurnStarted, work: Work, previous: asyncio.Task[None] | None) -> None:
        """Never cancelled itself, so that every turn gets exactly one `turn_ended`."""
        if previous:
            await previous
        began, problem = time.monotonic(), None
        turn.emit(started)
        try:
            reason = await turn.perform(work) or "end_turn"
        except asyncio.CancelledError:
            reason = "cancelled"
        except Exception as error:
            reason, problem = "error", explain(error)
            turn.emit(Notice(level="error", text=problem))
        del self._tasks[turn]
        if self.turn is turn:
            self.turn, self._progress = None, None
        turn.emit(self.status())
        turn.emit(TurnEnded(stop_reason=reason, error=problem, duration_ms=round(1000 * (time.monotonic() - began))))

    def _transcribe(self, event: Event) -> None:
        if (file := self.runtime.transcript) and (problem := file.append(self.conversation.id, self._scribe(event))):
            self.conversation.warnings.append(problem)

    def _begin(self) -> None:
        self.instructions = Instructions.read(self.runtime.workspace.roots)
        self._warned: set[str] = set()
        self._scribe = Scribe()
        self._close_what_a_crash_left_open()

    def _close_what_a_crash_left_open(self) -> None:
        open_turns: dict[str | None, None] = {}
        for entry in self.conversation.entries:
            if isinstance(entry.event, TurnStarted):
                open_turns[entry.turn_id] = None
            elif isinstance(entry.event, TurnEnded):
                open_turns.pop(entry.turn_id, None)
        for turn_id in open_turns:
            for outcome in self.history.unanswered_calls():
                self.conversation.append(outcome, turn_id)
            self.conversation.append(Notice(level="warning", text=_CRASHED), turn_id)
            self.conversation.append(TurnEnded(stop_reason="cancelled"), turn_id)


class Turn:
    """One prompt, from `turn_started` to `turn_ended`."""

    def __init__(self, session: Session, command: str | None) -> None:
        self.id, self.command = new_id(), command
        self.session, self.runtime = session, session.runtime
        self.workspace = session.runtime.workspace
        self.running_call: asyncio.Task[object] | None = None
        self.aborting = False
        """The user wants it to end before its next step."""
        self._task: asyncio.Future[StopReason | None] | None = None
        self._cancelled = False

    def emit(self, event: Event) -> None:
        self.session.emit(event, self.id)

    def say(self, text: str) -> None:
        self.emit(Notice(text=text))

    def warn(self, text: str) -> None:
        self.emit(Notice(level="warning", text=text))

    def report(self, progress: Progress | None) -> None:
        self.session.report(progress, self.id)

    async def perform(self, work: Work) -> StopReason | None:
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
        try:
            return (await session.client.ask(params)).text
        finally:
            del session.pending_asks[params.ask_id]
            self.emit(AskResolved(ask_id=params.ask_id))

    async def model(self) -> Model:
        model = await self.runtime.models.ready(self.report, self.ask, self.warn)
        self.report(None)
        return model
