"""Reads a list of entries."""

from collections.abc import Container, Iterable, Sequence

from agent_ls.protocol.events import (
    Compacted,
    Entry,
    Event,
    FilesRestored,
    ReplyEnded,
    Rewound,
    SideUsage,
    TurnStarted,
    Usage,
    UserMessage,
)


def without_redone(entries: Iterable[Entry]) -> list[Entry]:
    """Gives the entries, without each undo that has been redone."""
    entries = list(entries)
    redone = {entry.event.undo_seq for entry in entries if entry.event.type == "redone"}
    return [entry for entry in entries if entry.seq not in redone]


def last_undo(entries: Sequence[Entry]) -> Entry | None:
    """Gives the undo that a redo would cancel. None is left once the model has been asked again."""
    for entry in reversed(without_redone(entries)):
        event = entry.event
        if isinstance(event, FilesRestored) or (isinstance(event, Rewound) and event.reason == "undo"):
            return entry
        if isinstance(event, UserMessage | Rewound | Compacted):
            return None
    return None


def standing(entries: Iterable[Entry], reasons: Container[str] = ("undo", "retry")) -> list[Entry]:
    """Gives the entries that have not been taken back for one of these reasons."""
    kept: list[Entry] = []
    for entry in without_redone(entries):
        if not isinstance(entry.event, Rewound):
            kept.append(entry)
        elif entry.event.reason in reasons:
            while kept and kept[-1].seq >= entry.event.to_seq:
                kept.pop()
    return kept


def bare_commands(entries: Iterable[Entry]) -> set[str | None]:
    """Gives the turns of commands that put nothing to the model, and so are no part of the conversation."""
    turns: set[str | None] = set()
    for entry in entries:
        if isinstance(entry.event, TurnStarted) and entry.event.command not in (None, "retry"):
            turns.add(entry.turn_id)
        elif isinstance(entry.event, UserMessage):
            turns.discard(entry.turn_id)
    return turns


def turn_holding(entries: Sequence[Entry], seq: int) -> list[Entry]:
    """Gives all entries of the turn that this one belongs to."""
    turn_id = next(entry.turn_id for entry in entries if entry.seq >= seq)  # Its own line may be damaged.
    return [entry for entry in entries if entry.turn_id == turn_id]


def usage_in(event: Event) -> Usage | None:
    return event.usage if isinstance(event, ReplyEnded | Compacted | SideUsage) else None
