"""Folds the event log into what the model is sent. Any prefix of a log gives a valid request."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from agent_ls.ports import Message
from agent_ls.protocol.base import well_formed
from agent_ls.protocol.events import (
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

STOPPED = "(Stopped before answering.)"


@dataclass
class Question:
    seq: int
    asked: UserMessage

    @property
    def messages(self) -> list[Message]:
        return [Message("user", well_formed("\n\n".join(filter(None, (self.asked.text, self.asked.context)))))]


@dataclass
class Reply:
    """One reply of the model with the results of its calls, which are never parted from it."""

    seq: int
    text: str = ""
    reasoning: str = ""
    ended: ReplyEnded | None = None
    started: set[str] = field(default_factory=set)
    outcomes: dict[str, ToolResult | ToolCancelled] = field(default_factory=dict)

    @property
    def calls(self) -> list[ToolCall]:
        return self.ended.calls if self.ended else []

    def missing_outcomes(self) -> Iterator[ToolCancelled]:
        for call in self.calls:
            if call.id not in self.outcomes:
                yield cut_short(call, started=call.id in self.started)

    @property
    def messages(self) -> list[Message]:
        if not (self.text.strip() or self.calls):
            return []
        outcomes = self.outcomes | {outcome.call_id: outcome for outcome in self.missing_outcomes()}
        results = [Message("tool", well_formed(result_text(outcomes[call.id])), answers=call) for call in self.calls]
        text = well_formed(self.text) if self.text.strip() else ""
        return [Message("assistant", text, well_formed(self.reasoning), tuple(self.calls)), *results]


Item = Question | Reply


def cut_short(call: ToolCall, *, started: bool) -> ToolCancelled:
    source: Literal["interrupted", "not_run"] = "interrupted" if started else "not_run"
    reason = "It was interrupted, and may have taken effect in part." if started else "The turn stopped before it ran."
    return ToolCancelled(call_id=call.id, tool=call.name, summary=call.name, source=source, reason=reason)


def result_text(outcome: ToolResult | ToolCancelled) -> str:
    if isinstance(outcome, ToolResult):
        return f"Error: {outcome.content}" if outcome.is_error and outcome.tool != "run_command" else outcome.content
    fields = {"status": "cancelled", "reason": outcome.reason, "note": outcome.note, "output": outcome.partial_output}
    return json.dumps({key: value for key, value in fields.items() if value}, ensure_ascii=False)


def fold(entries: Iterable[Entry]) -> list[Item]:
    items: list[Item] = []
    for entry in entries:
        event, last = entry.event, items[-1] if items else None
        if isinstance(event, UserMessage):
            items.append(Question(entry.seq, event))
        elif isinstance(event, TextDelta | ReasoningDelta | ReplyEnded):
            if not isinstance(last, Reply) or last.ended:
                items.append(last := Reply(entry.seq))
            _extend(last, event)
        elif isinstance(event, ToolStarted) and isinstance(last, Reply):
            last.started.add(event.call_id)
        elif isinstance(event, ToolResult | ToolCancelled) and isinstance(last, Reply):
            last.outcomes[event.call_id] = event
    return items


def _extend(reply: Reply, event: TextDelta | ReasoningDelta | ReplyEnded) -> None:
    if isinstance(event, TextDelta):
        reply.text += event.text
    elif isinstance(event, ReasoningDelta):
        reply.reasoning += event.text
    else:
        reply.ended = event


def to_messages(system: str, items: Sequence[Item]) -> list[Message]:
    """Roles alternate, as strict servers demand. Gaps are bridged, because merging would change earlier text."""
    messages: list[Message] = []
    for message in (message for item in items for message in item.messages):
        before = messages[-1].role if messages else "assistant"
        if message.role == "user" and before != "assistant":
            messages.append(Message("assistant", STOPPED))
        elif message.role == "assistant" and before == "assistant":
            messages.append(Message("user", "Go on."))
        messages.append(message)
    return [Message("system", system), *messages] if system else messages


def unanswered_calls(items: Sequence[Item]) -> list[ToolCancelled]:
    return list(items[-1].missing_outcomes()) if items and isinstance(items[-1], Reply) else []


def seen_digests(items: Iterable[Item]) -> dict[str, str]:
    digests: dict[str, str] = {}
    for item in items:
        for event in [item.asked] if isinstance(item, Question) else item.outcomes.values():
            if not isinstance(event, ToolCancelled):
                digests |= event.seen or {}
    return digests
