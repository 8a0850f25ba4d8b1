"""Converts between offsets in a text and LSP positions."""

import re
from bisect import bisect_right

from lsprotocol import types

LINE_END = re.compile(r"\r\n|\r|\n")
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    def __init__(self, text: str, encoding: str) -> None:
        self._text = text
        self._codec, self._unit = _UNITS[encoding]
        self._starts = [0, *(match.end() for match in LINE_END.finditer(text))]

    def offset(self, position: types.Position) -> int:
        if position.line >= len(self._starts):
            return len(self._text)
        start = self._starts[position.line]
        end = self._starts[position.line + 1] if position.line + 1 < len(self._starts) else None
        line = self._text[start:end].rstrip("\r\n").encode(self._codec, "replace")
        return start + len(line[: position.character * self._unit].decode(self._codec, "ignore"))

    def position(self, offset: int) -> types.Position:
        line = bisect_right(self._starts, offset) - 1
        before = self._text[self._starts[line] : offset]
        return types.Position(line, len(before.encode(self._codec, "replace")) // self._unit)


def after_change(text: str, change: types.TextDocumentContentChangeEvent, encoding: str) -> str:
    if isinstance(change, types.TextDocumentContentChangeWholeDocument):
        return change.text
    positions = Positions(text, encoding)
    return text[: positions.offset(change.range.start)] + change.text + text[positions.offset(change.range.end) :]
