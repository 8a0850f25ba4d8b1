"""A conversation while a client is attached to it: its turns, its mode and its open questions."""

import asyncio
import json
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from agent_ls.agent import context
from agent_ls.agent.conversation import Conversation
from agent_ls.agent.history import History, cut_short
from agent_ls.agent.instructions import Instructions, as_reminder
from agent_ls.agent.masking import learn_secrets, masked
from agent_ls.agent.prompts import prompt
from agent_ls.agent.runtime import Runtime
from agent_ls.agent.terms import Terms
from agent_ls.agent.turn import Turn, TurnBody
from agent_ls.agent.watching import record_unfinished_watch
from agent_ls.errors import StoreError, UsageError, explain
from agent_ls.models.selection import ModelSelection
from agent_ls.permissions.gate import Verdict
from agent_ls.permissions.needs import Need
from agent_ls.ports import Client, Progress, Speed, ToolSpec
from agent_ls.protocol.base import Mode
from agent_ls.protocol.events import (
    Compacted,
    ConversationChanged,
    Entry,
    Event,
    Notice,
    Status,
    ToolCall,
    ToolCancelled,
    ToolOutput,
    ToolResult,
    ToolStarted,
    TurnEnded,
    TurnStarted,
)
from agent_ls.protocol.log import without_redone
from agent_ls.protocol.methods import ApproveParams, AskParams, EventParams, Snapshot
from agent_ls.store.memory import Kind
from agent_ls.store.transcript_format import Scribe
from agent_ls.tools.base import Tool

_PROGRESS_SECONDS = 0.1
_CRASHED = "agent-ls ended in the middle of this turn. Nothing runs again by itself."


@lru_cache(maxsize=16)
def _described(tools: tuple[type[Tool], ...]) -> tuple[list[ToolSpec], int]:
    """What the model is told of them, and an estimate of its tokens."""
    specs = [tool.spec() for tool in tools]
    return specs, context.estimate(json.dumps([vars(spec) for spec in specs]))


class Session:
    def __init__(self, runtime: Runtime, client: Client, conversation: Conversation) -> None:
        self.runtime, self.client, self.conversation = runtime, client, conversation
        self.id = conversation.id
        self.mode: Mode = runtime.settings.mode
        self.pending_approvals: dict[str, ApproveParams] = {}
        self.pending_asks: dict[str, AskParams] = {}
        self.terms = Terms()
        self.turn: Turn | None = None
        """The latest turn that has not ended, immediate commands aside."""
        self._tasks: dict[Turn, asyncio.Task[None]] = {}
        self._live_output: deque[Entry] = deque(maxlen=100)
        self._progress: Progress | None = None
        self._progress_sent = 0.0
        self._speed: Speed | None = None
        self._begin()

    @property
    def history(self) -> History:
        return self.conversation.history

    @property
    def models(self) -> ModelSelection:
        return self.terms.models or self.runtime.models

    @property
    def window(self) -> int | None:
        return self.models.current.info.window if self.models.current else self.runtime.settings.ctx_size

    @property
    def tools(self) -> Mapping[str, type[Tool]]:
        return self.terms.tools or self.runtime.tools

    @property
    def tool_specs(self) -> list[ToolSpec]:
        return _described(tuple(self.tools.values()))[0]

    @property
    def mode_in_force(self) -> Mode:
        return "manual" if self.terms.is_run else self.mode

    @property
    def has_small_model(self) -> bool:
        return self.models.current is not None and self.models.current.info.is_small

    def judge(self, needs: list[Need]) -> Verdict:
        # A small model may take "delete the print" for deleting the file.
        grants = self.terms.grants or ()
        return self.runtime.gate.judge(needs, self.mode_in_force, grants, guards_files=self.has_small_model)

    def system_prompt(self, default: str = "system") -> str:
        runtime = self.runtime
        own = prompt(default) if runtime.custom_system is None else runtime.custom_system
        return runtime.secrets.mask("\n\n".join(filter(None, [own, *self.instructions.for_prompt(self.window)])))

    @property
    def fixed_tokens(self) -> int:
        """An estimate of what every request starts with."""
        return context.estimate(self.system_prompt()) + _described(tuple(self.tools.values()))[1]

    def read_instructions(self) -> None:
        self.instructions = Instructions.read(self.runtime.workspace.roots, self.runtime.memory)
        self.news: list[str] = []
        """For the model, with the next question: the system prompt must not change."""

    def hear_of_memory(self, news: str) -> None:
        if self.history.items or self.turn:
            self.news.append(news)
        else:
            self.read_instructions()

    def remember(self, kind: Kind, text: str) -> str:
        """Says what it has done."""
        if self.runtime.settings.no_save:
            raise UsageError("--no-save stores nothing, so this cannot be remembered.")
        memo = self.runtime.memory.add(kind, text)
        self.hear_of_memory(as_reminder([memo]))
        return f"Remembered as {memo.id} ({memo.kind})."

    def warn_of_instructions(self, turn: Turn) -> None:
        for warning in self.instructions.warnings(self.window):
            if warning not in self._warned:
                self._warned.add(warning)
                turn.warn(warning)

    def switch_to(self, conversation: Conversation, turn: Turn, *, is_new: bool = True) -> None:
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
        event = masked(event, self.runtime.secrets)
        entry = self.conversation.append(event, turn_id)
        if isinstance(event, ToolOutput):
            self._live_output.append(entry)
        elif isinstance(event, ToolResult | ToolCancelled):
            self._live_output.clear()
        elif isinstance(event, Compacted):  # News may have gone with it, and the prompt is read anew anyway.
            self.instructions, self.news = replace(self.instructions, memos=self.runtime.memory.read()[0]), []
        self.client.event(EventParams(session_id=self.id, seq=entry.seq, turn_id=turn_id, event=event))
        self._transcribe(event)
        while self.conversation.warnings and not isinstance(event, TurnEnded):
            self.emit(Notice(level="warning", text=self.conversation.warnings.pop()), turn_id)

    def status(self) -> Status:
        runtime, model = self.runtime, self.models.current
        use = context.measure(self.history.items, self.fixed_tokens)
        return Status(
            conversation_id=self.conversation.id,
            workspace=str(runtime.workspace.roots.primary),
            mode=self.mode_in_force,
            chosen_mode=self.mode if self.terms.is_run else None,
            model=(model.info.name or None) if model else None,
            location=model.info.location if model else None,
            tool_count=len(self.tools),
            context_tokens=use.tokens,
            context_estimated=use.estimated,
            context_window=self.window,
            activity=self._progress.activity if self._progress else None,
            activity_is_long=self._progress.is_long if self._progress else None,
            progress=self._progress.fraction if self._progress else None,
            tokens_per_second=round(self._speed.tokens_per_second, 1) if self._speed else None,
        )

    def report(self, progress: Progress | None, turn_id: str | None) -> None:
        """Says what the user is waiting for, or with None that the wait is over."""
        before, self._progress, now = self._progress, progress, time.monotonic()
        if progress and progress.fraction is not None:  # A model that is reading a prompt is not writing.
            self._speed = None
        goes_on = before and progress and before.activity == progress.activity
        if progress != before and not (goes_on and now - self._progress_sent < _PROGRESS_SECONDS):
            self._progress_sent = now
            self.emit(self.status(), turn_id)

    def report_speed(self, speed: Speed | None, turn_id: str | None) -> None:
        """With None, that the model has stopped writing."""
        if speed != self._speed:
            self._speed = speed
            self.emit(self.status(), turn_id)

    def snapshot(self) -> Snapshot:
        return Snapshot(
            session_id=self.id,
            events=sorted(
                [*without_redone(self.conversation.entries), *self._live_output], key=lambda entry: entry.seq
            ),
            status=self.status(),
            running_turn_id=self.turn.id if self.turn else None,
            pending_approvals=list(self.pending_approvals.values()),
            pending_asks=list(self.pending_asks.values()),
        )

    def start(self, started: TurnStarted, work: TurnBody, *, immediate: bool = False) -> str:
        """Interrupts the running turn, unless the new one is immediate."""
        turn, previous = Turn(self, started.command), None
        if not immediate:
            if self.turn:
                previous = self._tasks[self.turn]
                self.turn.cancel()
            self.turn = turn
        self._tasks[turn] = asyncio.create_task(self._run(turn, started, work, previous, immediate))
        return turn.id

    async def catch_up(self, turn: Turn) -> None:
        """Learns of the workspace's secrets, and of what a command had changed when agent-ls last died."""
        await asyncio.to_thread(learn_secrets, self.runtime.secrets, turn.workspace.roots)
        try:
            await record_unfinished_watch(turn)
        except StoreError as error:
            self.conversation.warnings.append(f"{error} Until that works, /undo does not cover the last command.")

    async def close(self) -> None:
        for turn in self._tasks:
            turn.cancel()
        await asyncio.gather(*self._tasks.values())
        self.conversation.close()

    async def _run(
        self, turn: Turn, started: TurnStarted, work: TurnBody, previous: asyncio.Task[None] | None, immediate: bool
    ) -> None:
        """Never cancelled itself, so that every turn gets exactly one `turn_ended`."""
        if previous:
            await previous
        if not immediate:
            await self.catch_up(turn)
        turn.began_at, problem = time.monotonic(), None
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
        turn.emit(TurnEnded(stop_reason=reason, error=problem, duration_ms=turn.elapsed_ms))

    def _transcribe(self, event: Event) -> None:
        if (file := self.runtime.transcript) and (problem := file.append(self.conversation.id, self._scribe(event))):
            self.conversation.warnings.append(problem)

    def _begin(self) -> None:
        self.read_instructions()
        self._warned: set[str] = set()
        self._scribe = Scribe()
        self._close_what_a_crash_left_open()

    def _close_what_a_crash_left_open(self) -> None:
        open_turns: dict[str | None, None] = {}
        running: dict[str, ToolCall] = {}
        for entry in self.conversation.entries:
            if isinstance(entry.event, TurnStarted):
                open_turns[entry.turn_id] = None
            elif isinstance(entry.event, TurnEnded):
                open_turns.pop(entry.turn_id, None)
            elif isinstance(entry.event, ToolStarted):
                running[entry.event.call_id] = ToolCall(id=entry.event.call_id, name=entry.event.tool, arguments={})
            elif isinstance(entry.event, ToolResult | ToolCancelled):
                running.pop(entry.event.call_id, None)
        for turn_id in open_turns:
            while running:  # A workflow's own calls are not in the history.
                self.conversation.append(cut_short(running.popitem()[1], started=True), turn_id)
            for outcome in self.history.unanswered_calls():
                self.conversation.append(outcome, turn_id)
            self.conversation.append(Notice(level="warning", text=_CRASHED), turn_id)
            self.conversation.append(TurnEnded(stop_reason="cancelled"), turn_id)
