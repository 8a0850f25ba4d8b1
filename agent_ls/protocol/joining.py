"""Keeps a list of entries in which each run of deltas is one."""

from collections.abc import Iterable

from agent_ls.protocol.events import Entry, ReasoningDelta, TextDelta


class JoinedEntries:
    """A run is joined when it ends or is read. Joining at each delta would copy the whole answer each time."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self._entries: list[Entry] = []
        self._earlier_texts: list[str] = []
        """The last entry has taken the place of the deltas with these texts."""
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        last = self._entries[-1].event if self._entries else None
        if isinstance(last, TextDelta | ReasoningDelta) and type(entry.event) is type(last):
            self._earlier_texts.append(last.text)
            self._entries[-1] = entry
        else:
            self.as_list().append(entry)

    def as_list(self) -> list[Entry]:
        if self._earlier_texts:
            last = self._entries[-1]
            assert isinstance(last.event, TextDelta | ReasoningDelta)
            joined = type(last.event)(text="".join([*self._earlier_texts, last.event.text]))
            self._entries[-1], self._earlier_texts = Entry(seq=last.seq, turn_id=last.turn_id, event=joined), []
        return self._entries
