"""Folds the event log into what the model is sent. Any prefix of a log gives a valid request."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from agent_ls.ports import Message
from agent_ls.protocol.base import ToolKind, well_formed
from agent_ls.protocol.events import (
    Compacted,
    Entry,
    ReasoningDelta,
    ReplyEnded,
    TextDelta,
    ToolCall,
    ToolCancelled,
    ToolResult,
    ToolStarted,
    UserMessage,
)
from agent_ls.protocol.log import standing
from agent_ls.protocol.parts import ImagePart, InstructionsPart, OutputPart, SelectionPart
from agent_ls.tools.coverage import Coverage
from agent_ls.wording import shortened

STOPPED = "(Stopped before answering.)"
STEERED = "(I will read your new message before I go on.)"
GO_ON = "Go on."


class Tally(NamedTuple):
    """A tally is the size of the history up to and with an item, in tokens."""

    counted: int = 0
    """The model counted this many when it last gave a count."""
    estimated: int = 0
    """This many have come since that count."""


@dataclass
class _Measured:
    estimate: int | None = field(default=None, init=False, compare=False)
    """`context.py` keeps the item's size in tokens here, until the item changes."""
    tally: Tally | None = field(default=None, init=False, compare=False)
    """The tally is kept likewise, and a compaction clears it too."""

    @cached_property
    def messages(self) -> list[Message]:
        """Every request holds them, so they are kept until the item changes."""
        return self._as_messages()

    def note_change(self) -> None:
        self.estimate = self.tally = None
        vars(self).pop("messages", None)

    def _as_messages(self) -> list[Message]:
        raise NotImplementedError


@dataclass
class Question(_Measured):
    seq: int
    asked: UserMessage

    @property
    def first_seq(self) -> int:
        """Says where the question was first asked, before any retry."""
        return self.asked.repeats or self.seq

    def _as_messages(self) -> list[Message]:
        texts = [self.asked.text, *(part.as_text() for part in self.asked.parts or ())]
        images = tuple(part for part in self.asked.parts or () if isinstance(part, ImagePart))
        return [Message("user", well_formed("\n\n".join(filter(None, texts))), images=images)]


@dataclass
class Reply(_Measured):
    """A reply of the model holds the results of its calls, so that they are never parted from it."""

    first_seq: int
    seq: int
    """This is the `seq` of its last entry, which unlike the first is the same once deltas have been joined."""
    text_pieces: list[str] = field(default_factory=list)
    reasoning_pieces: list[str] = field(default_factory=list)
    ended: ReplyEnded | None = None
    counted: int | None = None
    """The model counted this many tokens in the history, up to the results."""
    result_limit: int | None = None
    started: set[str] = field(default_factory=set)
    outcomes: dict[str, ToolResult | ToolCancelled] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return _joined(self.text_pieces)

    @property
    def reasoning(self) -> str:
        return _joined(self.reasoning_pieces)

    @property
    def calls(self) -> list[ToolCall]:
        return self.ended.calls if self.ended else []

    @property
    def results(self) -> list[ToolResult]:
        return [outcome for outcome in self.outcomes.values() if isinstance(outcome, ToolResult)]

    @property
    def open_calls(self) -> list[ToolCall]:
        return [call for call in self.calls if call.id not in self.outcomes]

    def missing_outcomes(self) -> list[ToolCancelled]:
        return [cut_short(call, started=call.id in self.started) for call in self.open_calls]

    def _as_messages(self) -> list[Message]:
        if not (self.text.strip() or self.calls):
            return []
        outcomes = self.outcomes | {outcome.call_id: outcome for outcome in self.missing_outcomes()}
        results = [self._result(call, outcomes[call.id]) for call in self.calls]
        text = well_formed(self.text) if self.text.strip() else ""
        replay = self.ended.replay if self.ended else None
        return [Message("assistant", text, well_formed(self.reasoning), tuple(self.calls), replay=replay), *results]

    def cuts(self, result: ToolResult) -> bool:
        return bool(self.result_limit and len(result_text(result)) > self.result_limit)

    def _result(self, call: ToolCall, outcome: ToolResult | ToolCancelled) -> Message:
        text = well_formed(result_text(outcome))
        if self.result_limit:
            return Message("tool", shortened(text, self.result_limit), answers=call)
        images = outcome.images if isinstance(outcome, ToolResult) else None
        return Message("tool", text, answers=call, images=tuple(images or ()))


@dataclass
class Summary(_Measured):
    seq: int
    text: str

    def _as_messages(self) -> list[Message]:
        text = f"A summary of our conversation so far:\n\n{well_formed(self.text)}"
        return [Message("user", text), Message("assistant", "Understood.")]


Item = Question | Reply | Summary


def _joined(pieces: list[str]) -> str:
    """Joins the pieces in place, so that it is done only once."""
    pieces[:] = ["".join(pieces)]
    return pieces[0]


def cut_short(call: ToolCall, kind: ToolKind = "other", *, started: bool) -> ToolCancelled:
    source: Literal["interrupted", "not_run"] = "interrupted" if started else "not_run"
    reason = "It was interrupted, and may have taken effect in part." if started else "The turn stopped before it ran."
    return ToolCancelled(call_id=call.id, tool=call.name, kind=kind, summary=call.name, source=source, reason=reason)


def result_text(outcome: ToolResult | ToolCancelled) -> str:
    if isinstance(outcome, ToolResult):
        is_marked = outcome.is_error and outcome.kind != "execute"  # A command's exit code says so already.
        content = f"Error: {outcome.content}" if is_marked else outcome.content
        return "\n\n".join([content, *(part.as_text() for part in outcome.instructions or ())])
    fields = {"status": "cancelled", "reason": outcome.reason, "note": outcome.note, "output": outcome.partial_output}
    return json.dumps({key: value for key, value in fields.items() if value}, ensure_ascii=False)


class History:
    """The history grows entry by entry. After a rewind it is built anew."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.items: list[Item] = []
        """The model is sent these items."""
        self.whole: list[Question | Reply] = []
        """These are the items as if there had never been a compaction."""
        self.seen: dict[str, str] = {}
        """Each path maps to a digest of the file as the model last saw it."""
        self.coverage = Coverage()
        """It holds the lines of those files that are in `items`, uncut."""
        self.call_ids: set[str] = set()
        for entry in standing(entries):
            self.add(entry)

    @property
    def last_question(self) -> Question | None:
        return next((item for item in reversed(self.whole) if isinstance(item, Question)), None)

    @property
    def last_wish(self) -> str:
        """Gives the last message that the user wrote, where a workflow may have added others."""
        questions = (item.asked for item in reversed(self.whole) if isinstance(item, Question))
        return next((asked.text for asked in questions if not asked.automatic), "")

    @property
    def question_count(self) -> int:
        return sum(isinstance(item, Question) for item in self.whole)

    def add(self, entry: Entry) -> None:
        event = entry.event
        last = self.whole[-1] if self.whole else None
        for item in (*self.whole[-1:], *self.items[-1:]):
            item.note_change()
        if isinstance(event, UserMessage | ToolResult):
            self.seen |= event.seen or {}
            self.coverage.add(event)
        if isinstance(event, UserMessage):
            self._append(Question(entry.seq, event))
        elif isinstance(event, TextDelta | ReasoningDelta | ReplyEnded):
            if not isinstance(last, Reply) or last.ended or not (self.items and self.items[-1] is last):
                last = Reply(entry.seq, entry.seq)
                self._append(last)
            _extend(last, event)
            last.seq = entry.seq
            self.call_ids.update(call.id for call in last.calls)
        elif isinstance(event, ToolStarted) and isinstance(last, Reply):
            last.started.add(event.call_id)
        elif isinstance(event, ToolResult | ToolCancelled) and isinstance(last, Reply):
            last.outcomes[event.call_id] = event
        elif isinstance(event, Compacted):
            kept = [item for item in self.items if item.seq in event.keep]
            summary: list[Item] = [Summary(entry.seq, event.summary)] if event.summary else []
            self.items = summary + carried_over(kept, event.result_limit)
            for item in self.items:
                item.note_change()
            self.seen = self.seen if event.summary else _seen_in(kept)
            self.coverage = _coverage_of(self.items)

    def shown_since_reading(self, path: str) -> Iterator[str]:
        """Gives what commands, selections and the like have shown since the file was last read, the latest first."""
        for item in reversed(self.items):
            if isinstance(item, Question):
                if path in (item.asked.seen or ()):
                    return
                parts = item.asked.parts or ()
                yield from (part.text for part in parts if isinstance(part, SelectionPart | OutputPart))
            elif isinstance(item, Reply):
                for result in reversed(item.results):
                    if path in (result.seen or ()):
                        return
                    # A result that names its files shows no others. One beside an open call has not been read yet.
                    if not (result.seen or item.cuts(result) or item.open_calls):
                        yield result.content

    def instruction_files(self) -> Iterator[str]:
        """Names the subfolders' instructions that the model still has whole."""
        for item in self.items:
            if isinstance(item, Question):
                yield from (part.path for part in item.asked.parts or () if isinstance(part, InstructionsPart))
            elif isinstance(item, Reply):
                whole = (result for result in item.results if not item.cuts(result))
                yield from (part.path for result in whole for part in result.instructions or ())

    def unanswered_calls(self) -> list[ToolCancelled]:
        return self.whole[-1].missing_outcomes() if self.whole and isinstance(self.whole[-1], Reply) else []

    def _append(self, item: Question | Reply) -> None:
        self.items.append(item)
        self.whole.append(item)


def _seen_in(items: Iterable[Item]) -> dict[str, str]:
    seen: dict[str, str] = {}
    for item in items:
        if isinstance(item, Question):
            seen |= item.asked.seen or {}
        elif isinstance(item, Reply):
            for result in item.results:
                seen |= result.seen or {}
    return seen


def _coverage_of(items: Iterable[Item]) -> Coverage:
    coverage = Coverage()
    for item in items:
        if isinstance(item, Question):
            coverage.add(item.asked)
        elif isinstance(item, Reply):
            for result in item.results:
                # What a change shows is in the call's arguments, which are never cut.
                if result.changes or not item.cuts(result):
                    coverage.add(result)
    return coverage


def carried_over(items: Iterable[Item], result_limit: int | None) -> list[Item]:
    """Gives the items as they stand after a compaction, when the model's old counts no longer hold."""
    return [
        replace(item, counted=None, result_limit=result_limit or item.result_limit) if isinstance(item, Reply) else item
        for item in items
    ]


def _extend(reply: Reply, event: TextDelta | ReasoningDelta | ReplyEnded) -> None:
    if isinstance(event, TextDelta):
        reply.text_pieces.append(event.text)
    elif isinstance(event, ReasoningDelta):
        reply.reasoning_pieces.append(event.text)
    else:
        reply.ended, reply.counted = event, event.context_tokens
        _joined(reply.text_pieces)
        _joined(reply.reasoning_pieces)


def to_messages(system: str, items: Sequence[Item]) -> list[Message]:
    """Roles alternate, as strict servers demand. Gaps are bridged, because merging would change earlier text."""
    messages: list[Message] = []
    for item, message in ((each, message) for each in items for message in each.messages):
        before = messages[-1].role if messages else "assistant"
        if message.role == "user" and before != "assistant":
            steers = isinstance(item, Question) and item.asked.steers
            messages.append(Message("assistant", STEERED if steers else STOPPED))
        elif message.role == "assistant" and before == "assistant":
            messages.append(Message("user", GO_ON))
        messages.append(message)
    return [Message("system", system), *messages] if system else messages
