"""Makes foreign text safe to print, and decides on colour."""

import os
import re
from contextlib import suppress
from typing import Protocol

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_^][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-Z\\`-~])")
_UNFINISHED_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,40}[ -/]*|[\]P_^][^\x07\x1b\n]{0,500}\x1b?|[ -/]*)\Z")
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_DECEPTIVE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")

_STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36", "user": "1;35"}


class Sink(Protocol):
    def write(self, text: str, /) -> object: ...

    def flush(self) -> None: ...

    def isatty(self) -> bool: ...


def harmless(text: str) -> str:
    """Returns the text without its control codes."""
    return _CONTROL.sub("", _ESCAPE.sub("", text))


def revealed(text: str) -> str:
    """Spells out the control codes, because what the user is asked to approve must hide nothing."""
    return _DECEPTIVE.sub(lambda match: ascii(match[0])[1:-1], text)


class StreamCleaner:
    """Removes control codes from text that comes in pieces, where an escape sequence may span two."""

    def __init__(self) -> None:
        self._held = ""

    def __call__(self, piece: str) -> str:
        text = self._held + piece
        unfinished = _UNFINISHED_ESCAPE.search(text)
        self._held = unfinished[0] if unfinished else ""
        return harmless(text.removesuffix(self._held))


def wants_colour(stream: Sink) -> bool:
    environment = os.environ
    if environment.get("CLICOLOR_FORCE", "0") not in ("", "0"):
        return True
    if environment.get("NO_COLOR") or environment.get("TERM") == "dumb" or environment.get("CLICOLOR") == "0":
        return False
    return stream.isatty()


class Writer:
    """Writes styled text to a stream, and knows whether it is at the start of a line."""

    def __init__(self, stream: Sink) -> None:
        self._stream, self.colour = stream, wants_colour(stream)
        self.is_terminal = stream.isatty()
        self.at_line_start = True

    def write(self, text: str, style: str | None = None) -> None:
        if not text:
            return
        self.at_line_start = text.endswith("\n")
        with suppress(OSError):  # The reader has gone, as `head` does. The turn must still end in order.
            self._stream.write(self.styled(text, style))
            self._stream.flush()

    def styled(self, text: str, style: str | None) -> str:
        """No style reaches over a line end, so that each line can be shown alone."""
        if not (style and self.colour):
            return text
        return "\n".join(line and f"\x1b[{_STYLES[style]}m{line}\x1b[0m" for line in text.split("\n"))

    def end_line(self) -> None:
        self.write("" if self.at_line_start else "\n")

    def line(self, text: str, style: str | None = None) -> None:
        self.end_line()
        self.write(text, style)
        self.write("\n")

    def diff(self, diff: str) -> None:
        for line in revealed(diff).removesuffix("\n").split("\n") if diff else ():
            self.line(line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))
