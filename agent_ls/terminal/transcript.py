"""Folds a conversation's events into items, by the same rules as the VS Code panel and the Neovim chat."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from agent_ls.protocol.events import (
    AskResolved,
    CodeBlock,
    CodeBlocks,
    Entry,
    Event,
    Notice,
    PhaseChanged,
    ReasoningDelta,
    ReplyEnded,
    Rewound,
    Steered,
    TextDelta,
    ToolCancelled,
    ToolOutput,
    ToolResult,
    ToolStarted,
    TurnEnded,
    TurnStarted,
)

Kind = Literal["prompt", "reply", "reasoning", "tool", "notice", "ending"]
_ENDINGS = {"cancelled": "Stopped.", "refusal": "The model refused."}


@dataclass(eq=False)
class Item:
    """One thing on the screen. `event` began it, and `seq` is that of the last event that added to it."""

    id: str
    kind: Kind
    turn_id: str | None
    seq: int
    event: Event
    text: str = ""
    """This is only what has not been printed yet. A call's text is its live output."""
    level: str = "info"
    summary: str = ""
    outcome: ToolResult | ToolCancelled | None = None
    blocks: list[CodeBlock] = field(default_factory=list)
    is_open: bool = False
    is_taken_back: bool = False
    began_at: float = field(default_factory=time.monotonic)

    def take_text(self) -> str:
        text, self.text = self.text, ""
        return text


class Transcript:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self._by_turn = defaultdict[str | None, list[Item]](list)
        self._open = defaultdict[str | None, dict[str, Item]](dict)
        """Each turn has a slot for its reply, one for its reasoning, and one for each running call."""

    def add(self, entry: Entry) -> list[Item]:
        """Returns the items that have something new to print, in order."""
        event, slots = entry.event, self._open[entry.turn_id]
        match event:
            case ReasoningDelta():
                return [self._extend(entry, "reasoning", "reasoning", event.text)]
            case TextDelta():
                return [*self._close(entry, "reasoning"), self._extend(entry, "reply", "reply", event.text)]
            case CodeBlocks() if "reply" in slots:
                slots["reply"].blocks = event.blocks
                return self._close(entry, "reply")
            case ReplyEnded():
                return self._close(entry, "reasoning", "reply")
            case ToolOutput() if f"call {event.call_id}" in slots:
                return [self._extend(entry, f"call {event.call_id}", "tool", event.text)]
            case ToolStarted() | ToolResult() | ToolCancelled():
                return [self._follow_call(entry, event)]
            case TurnEnded():
                closed = self._close(entry, *slots)
                changes = [self._begin(entry, "notice", event.changes.text)] if event.changes else []
                return [*closed, *changes, *self._add_whole(entry)]
            case Rewound():
                self._take_back(event.to_seq, entry.turn_id)
        return self._add_whole(entry)

    def started_calls(self, turn_id: str) -> list[Item]:
        return [item for item in self._by_turn[turn_id] if isinstance(item.event, ToolStarted)]

    def blocks(self, turn_id: str | None) -> list[CodeBlock]:
        return [block for item in self._by_turn[turn_id] if not item.is_taken_back for block in item.blocks]

    def _add_whole(self, entry: Entry) -> list[Item]:
        """Adds the item that this event makes by itself, if there is one."""
        match event := entry.event:
            case TurnStarted() | Steered() if event.text or event.attachments:
                return [self._begin(entry, "prompt", event.text)]
            case Notice():
                return [self._begin(entry, "notice", event.text, event.level)]
            case PhaseChanged():
                level = "warning" if event.phase == "blocked" else "info"
                return [self._begin(entry, "notice", f"◆ {event.text}", level)]
            case AskResolved() if event.markdown:
                return [self._begin(entry, "reply", f"{event.markdown}\n\n> {event.answer or 'No answer.'}")]
            case TurnEnded() if event.stop_reason in _ENDINGS:
                return [self._begin(entry, "ending", _ENDINGS[event.stop_reason])]
        return []

    def _take_back(self, from_seq: int, sparing_turn_id: str | None) -> None:
        for item in self.items:
            if item.seq >= from_seq and item.turn_id != sparing_turn_id:
                item.is_taken_back = True

    def _begin(self, entry: Entry, kind: Kind, text: str = "", level: str = "info") -> Item:
        # The id is not made from `seq`, because joined deltas have only that of the last one.
        of_its_turn = self._by_turn[entry.turn_id]
        item_id = f"{entry.turn_id or ''}/{len(of_its_turn) + 1}"
        item = Item(item_id, kind, entry.turn_id, entry.seq, entry.event, text, level)
        of_its_turn.append(item)
        self.items.append(item)
        return item

    def _extend(self, entry: Entry, slot: str, kind: Kind, text: str = "") -> Item:
        slots = self._open[entry.turn_id]
        item = slots[slot] = slots.get(slot) or self._begin(entry, kind)
        item.text += text
        item.seq, item.is_open = entry.seq, True
        return item

    def _follow_call(self, entry: Entry, event: ToolStarted | ToolResult | ToolCancelled) -> Item:
        slot = f"call {event.call_id}"
        item = self._extend(entry, slot, "tool")
        item.summary = item.summary or (event.tool if isinstance(event, ToolResult) else event.summary)
        if not isinstance(event, ToolStarted):
            item.outcome = event
            self._close(entry, slot)
        return item

    def _close(self, entry: Entry, *names: str) -> list[Item]:
        slots = self._open[entry.turn_id]
        items = [slots.pop(name) for name in names if name in slots]
        for item in items:
            item.is_open = False
        return items
