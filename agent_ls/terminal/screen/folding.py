"""Keeps a command's long output from flooding the screen. Its start is printed at once, and its end when it is over."""

from collections import deque

from agent_ls.wording import plural

FIRST_LINES = 8
LAST_LINES = 8
MAX_KEPT_LINES = 10_000


class Fold:
    def __init__(self) -> None:
        self.unfinished = ""
        self.lines = deque[str](maxlen=MAX_KEPT_LINES)
        self._count = 0

    def feed(self, text: str) -> list[str]:
        """Gives the lines to print now."""
        *finished, self.unfinished = (self.unfinished + text).split("\n")
        room = max(0, FIRST_LINES - self._count)
        self.lines += finished
        self._count += len(finished)
        return finished[:room]

    @property
    def is_folded(self) -> bool:
        return self._count > FIRST_LINES + LAST_LINES + 1

    def held_back(self) -> list[str]:
        """Gives what has not been printed, with one line in place of its middle."""
        count = LAST_LINES if self.is_folded else max(0, self._count - FIRST_LINES)
        last = [self.lines[-back] for back in range(count, 0, -1)]
        hidden = plural(self._count - FIRST_LINES - LAST_LINES, "more line")
        middle = [f"… {hidden} (Ctrl+O shows them)"] if self.is_folded else []
        return [*middle, *last, *filter(None, [self.unfinished])]
