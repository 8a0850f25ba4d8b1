"""Reads a list of entries."""

from collections.abc import Container, Iterable

from agent_ls.protocol.events import Entry, Rewound


def standing(entries: Iterable[Entry], reasons: Container[str] = ("undo", "retry")) -> list[Entry]:
    """The entries that have not been taken back for one of these reasons."""
    kept: list[Entry] = []
    for entry in entries:
        if not isinstance(entry.event, Rewound):
            kept.append(entry)
        elif entry.event.reason in reasons:
            while kept and kept[-1].seq >= entry.event.to_seq:
                kept.pop()
    return kept
