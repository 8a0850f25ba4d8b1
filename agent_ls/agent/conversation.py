"""A conversation: an append-only list of events, saved as it grows."""

import os
from collections.abc import Iterable

from agent_ls.agent.history import History
from agent_ls.errors import StoreError, UsageError, os_reason
from agent_ls.protocol.events import (
    ConversationChanged,
    Entry,
    Event,
    ReasoningDelta,
    Redone,
    Rewound,
    Status,
    TextDelta,
    ToolOutput,
    TurnEnded,
    Usage,
    UserMessage,
)
from agent_ls.protocol.joining import JoinedEntries
from agent_ls.protocol.log import usage_in
from agent_ls.store.copies import Copies
from agent_ls.store.recovery import recover
from agent_ls.store.scratch import Scratch
from agent_ls.store.sessions import LogFile, SessionStore, new_conversation_id
from agent_ls.tools.background import BackgroundJobs
from agent_ls.tools.seen import Seen


class Conversation:
    def __init__(self, conversation_id: str, log: LogFile | None, copies: Copies, stored: Iterable[Entry] = ()) -> None:
        self.id = conversation_id
        self.copies = copies
        self.jobs = BackgroundJobs()
        self._seen = Seen()
        self._joined = JoinedEntries(stored)
        self._history: History | None = None
        self.last_seq = max((entry.seq for entry in self.entries), default=0)
        self.usage = Usage.total(list(filter(None, (usage_in(entry.event) for entry in self.entries))))
        """What was taken back has been paid for too, so it counts."""
        self.warnings: list[str] = []
        """The user has yet to hear of this trouble with storage."""
        self._log = log
        self._unsaved: list[Entry] = []
        self._worth_saving = bool(self.entries)
        self.problem: str | None = None
        """This says why the conversation cannot be saved at present, if it cannot."""

    @classmethod
    def new(cls, store: SessionStore, scratch: Scratch, *, save: bool) -> "Conversation":
        conversation_id = new_conversation_id()
        log = store.log_file(conversation_id) if save else None
        conversation = cls(conversation_id, log, Copies(store, conversation_id, None if save else scratch))
        conversation.warnings += recover(store) if save else []
        return conversation

    @classmethod
    def resume(cls, store: SessionStore, scratch: Scratch, conversation_id: str, *, save: bool) -> "Conversation":
        log = store.log_file(conversation_id) if save else None
        recovered = recover(store) if save else []
        try:
            if log:
                log.lock()
            stored = store.read(conversation_id)
            # A project that was moved may take its conversations along.
            if stored.root and stored.root != str(store.root) and os.path.isdir(stored.root):
                raise UsageError(f"Conversation {conversation_id} belongs to {stored.root}. Resume it there.")
        except BaseException as error:
            if log:
                log.close()
            if isinstance(error, OSError):
                raise StoreError(
                    f"Cannot open conversation {conversation_id} for writing: {os_reason(error)}. "
                    "Add --no-save to continue it without saving."
                ) from error
            raise
        copies = Copies(store, conversation_id, None if save else scratch)
        conversation = cls(conversation_id, log, copies, stored.entries)
        conversation.warnings += recovered
        if stored.skipped_lines:
            conversation.warnings.append(
                f"Damaged lines in the stored conversation were skipped: {stored.skipped_lines}."
            )
        return conversation

    @property
    def entries(self) -> list[Entry]:
        """Gives the stored entries, with each run of deltas joined into one."""
        return self._joined.as_list()

    @property
    def history(self) -> History:
        self._history = self._history or History(self.entries)
        return self._history

    def seen_now(self) -> Seen:
        """Gives what the model knows of each file, according to the history as it stands."""
        self._seen.digests = self.history.seen
        self._seen.coverage = self.history.coverage
        self._seen.shown_since_reading = self.history.shown_since_reading
        return self._seen

    @property
    def is_stored(self) -> bool:
        return self._log is not None and self._worth_saving and not self.problem

    def append(self, event: Event, turn_id: str | None) -> Entry:
        entry = Entry(seq=self.last_seq + 1, turn_id=turn_id, event=event)
        self.last_seq = entry.seq
        if isinstance(event, Status | ToolOutput | ConversationChanged):
            return entry
        self._joined.add(entry)
        if usage := usage_in(event):
            self.usage = Usage.total([self.usage, usage]) if self.usage else usage
        if isinstance(event, Rewound | Redone):
            self._history = None
        elif self._history:
            self._history.add(entry)
        self._worth_saving |= isinstance(event, UserMessage)
        if self._log:
            self._unsaved.append(entry)
            # A try writes all that is unsaved, which on a full disk is too much for every token.
            if self._worth_saving and not (self.problem and isinstance(event, TextDelta | ReasoningDelta)):
                self._save(self._log)
        if isinstance(event, TurnEnded):
            self.copies.catch_up()
        return entry

    def close(self) -> None:
        self.jobs.close()
        if self._log:
            if self.problem:
                self._save(self._log)
            self.copies.catch_up()
            self._log.close()

    def _save(self, log: LogFile) -> None:
        try:
            log.append(self._unsaved)
        except OSError as error:
            problem = f"Cannot save to {log.path}: {os_reason(error)}."
            if not self.problem:
                self.warnings.append(f"{problem} It is tried again as you go on.")
            self.problem = problem
        else:
            self._unsaved, self.problem = [], None
