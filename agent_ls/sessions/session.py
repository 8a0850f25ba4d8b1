"""A session: one front end's place to talk. It holds one conversation at a time, and keeps its id for life."""

import asyncio
from collections.abc import Callable
from typing import Final

from agent_ls.agent import context, turn_changes
from agent_ls.agent.calls.watching import record_unfinished_watch
from agent_ls.agent.conversation import Conversation
from agent_ls.agent.history import History
from agent_ls.agent.turn import Turn
from agent_ls.errors import StoreError, explain
from agent_ls.ports import Client
from agent_ls.protocol.base import Mode
from agent_ls.protocol.events import (
    ChangeJournaled,
    ChangesObserved,
    ConversationChanged,
    Entry,
    Event,
    Notice,
    Status,
    TurnChanges,
    TurnEnded,
    TurnStarted,
)
from agent_ls.protocol.log import without_redone
from agent_ls.protocol.methods import Snapshot
from agent_ls.sessions.connection import Connection
from agent_ls.sessions.masking import learn_secrets, masked
from agent_ls.sessions.recovery import close_what_a_crash_left_open
from agent_ls.sessions.runtime import Runtime
from agent_ls.sessions.scheduler import Scheduler
from agent_ls.sessions.status_line import StatusLine
from agent_ls.sessions.subscribers import LiveTranscript, MemoRefresher


class Session:
    def __init__(self, runtime: Runtime, client: Client, conversation: Conversation, peers: list["Session"]) -> None:
        self.id: Final = conversation.id
        self.runtime = runtime
        self.peers = peers
        """These are all the open sessions of this process, with this one among them."""
        self.shell = runtime.shell.branch()
        self.connection = Connection(client, self.id)
        self.subscribers: list[Callable[[Entry], None]] = [self.connection.hear]
        """Each hears every entry, in whichever conversation the session holds."""
        self.status_line = StatusLine(self.status, self.emit)
        self.turns = Scheduler(self.status_line, self._catch_up, self._changes_of)
        self._turns_with_changes: set[str | None] = set()
        self._chosen_mode: Mode = runtime.settings.mode
        self._take_up(conversation, copy_to_transcript=False)

    @property
    def history(self) -> History:
        return self.conversation.history

    @property
    def mode(self) -> Mode:
        running = self.turns.running
        return running.own_mode if running and running.own_mode else self._chosen_mode

    def choose_mode(self, mode: Mode) -> None:
        """Sets the mode from the next call on, also for a turn that had one of its own."""
        self._chosen_mode = mode
        if self.turns.running:
            self.turns.running.own_mode = None

    @property
    def is_running_a_plan(self) -> bool:
        return self.turns.running is not None and self.turns.running.is_running_a_plan

    def new_turn(self, command: str | None) -> Turn:
        return Turn(command, self.runtime.workspace, self.connection, self.emit, self.status_line)

    def emit(self, event: Event, turn_id: str | None = None) -> None:
        entry = self.conversation.append(masked(event, self.runtime.secrets), turn_id)
        if isinstance(event, ChangeJournaled | ChangesObserved):
            self._turns_with_changes.add(turn_id)
        for subscriber in (*self._conversation_subscribers, *self.subscribers):
            subscriber(entry)
        while self.conversation.warnings and not isinstance(event, TurnEnded):
            self.emit(Notice(kind="recovery", level="warning", text=self.conversation.warnings.pop()), turn_id)

    def status(self) -> Status:
        runtime, in_a_plan = self.runtime, self.is_running_a_plan
        models = runtime.exec_models if in_a_plan else runtime.models
        info = models.current.info if models.current else None
        tools = runtime.toolbox.offered_to(models.current)
        use = context.measure(self.history.items, context.fixed_tokens(self.system.text(models), tools))
        return Status(
            conversation_id=self.conversation.id,
            workspace=str(runtime.workspace.roots.primary),
            mode="manual" if in_a_plan else self.mode,
            chosen_mode=self.mode if in_a_plan else None,
            model=info.name if info and info.name else None,
            location=info.location if info else None,
            switched_model=runtime.models.switched_to,
            tool_count=len(tools),
            context_tokens=use.tokens,
            context_estimated=use.estimated,
            context_window=models.window,
            waiting=[each.shown for each in self.turns.waiting.all] or None,
            usage=self.conversation.usage,
            **self.status_line.activity(),
        )

    def snapshot(self) -> Snapshot:
        entries = [*without_redone(self.conversation.entries), *self.connection.live_output]
        return Snapshot(
            session_id=self.connection.session_id,
            events=sorted(entries, key=lambda entry: entry.seq),
            status=self.status(),
            running_turn_id=self.turns.running.id if self.turns.running else None,
            pending_approvals=self.connection.pending_approvals,
            pending_asks=self.connection.pending_asks,
        )

    def switch_to(self, conversation: Conversation, turn: Turn, *, copy_to_transcript: bool = True) -> None:
        """Changes the conversation in the middle of the command `turn`. Each of the two logs gets a whole turn."""
        old = self.conversation
        old.append(TurnEnded(stop_reason="end_turn"), turn.id)
        old.close()
        conversation.last_seq = max(conversation.last_seq, old.last_seq)
        self._take_up(conversation, copy_to_transcript=copy_to_transcript)
        conversation.append(TurnStarted(text="", command=turn.command), turn.id)
        turn.emit(ConversationChanged(conversation_id=conversation.id))

    async def close(self) -> None:
        await self.turns.close()
        self.conversation.close()

    def _take_up(self, conversation: Conversation, *, copy_to_transcript: bool) -> None:
        runtime = self.runtime
        self.conversation = conversation
        self.system = runtime.system_prompt()
        self.has_greeted_hooks = False
        close_what_a_crash_left_open(conversation)
        self._conversation_subscribers = [MemoRefresher(self.system, runtime.memory).hear]
        if runtime.transcript:
            transcript = LiveTranscript(runtime.transcript, conversation)
            self._conversation_subscribers.append(transcript.hear)
            if copy_to_transcript:  # A fork or a loaded transcript begins with entries that this file lacks.
                for entry in conversation.entries:
                    transcript.hear(entry)

    async def _changes_of(self, turn: Turn) -> TurnChanges | None:
        if turn.id not in self._turns_with_changes:  # Looking would take a pass over the whole conversation.
            return None
        self._turns_with_changes.remove(turn.id)
        if not turn.lists_its_changes:
            return None
        try:
            found = turn_changes.histories(self.conversation, turn.id)
            return await asyncio.to_thread(turn_changes.summary, found, turn.workspace.roots)
        except Exception as error:
            turn.warn(f"The changed files cannot be listed. {explain(error)}")
            return None

    async def _catch_up(self) -> None:
        """Learns of the workspace's secrets, and of what a command had changed when agent-ls last died."""
        roots = self.runtime.workspace.roots
        await asyncio.to_thread(learn_secrets, self.runtime.secrets, roots)
        try:
            await record_unfinished_watch(self.conversation, roots, self.emit)
        except StoreError as error:
            self.conversation.warnings.append(f"{error} Until that works, /undo does not cover the last command.")
