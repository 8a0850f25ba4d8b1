"""Converts between offsets in a text and LSP positions."""

import re
from bisect import bisect_right

from lsprotocol import types

from agent_ls.protocol.columns import column_at, length_in_units

LINE_END = re.compile(r"\r\n|\r|\n")


class Positions:
    def __init__(self, text: str, encoding: str) -> None:
        self._text, self._encoding = text, encoding
        self._starts = [0, *(match.end() for match in LINE_END.finditer(text))]

    def offset(self, position: types.Position) -> int:
        if position.line >= len(self._starts):
            return len(self._text)
        start = self._starts[position.line]
        end = self._starts[position.line + 1] if position.line + 1 < len(self._starts) else None
        line = self._text[start:end].rstrip("\r\n")
        return start + column_at(line, position.character, self._encoding)

    def position(self, offset: int) -> types.Position:
        line = bisect_right(self._starts, offset) - 1
        before = self._text[self._starts[line] : offset]
        return types.Position(line, length_in_units(before, self._encoding))


def after_change(text: str, change: types.TextDocumentContentChangeEvent, encoding: str) -> str:
    if isinstance(change, types.TextDocumentContentChangeWholeDocument):
        return change.text
    positions = Positions(text, encoding)
    return text[: positions.offset(change.range.start)] + change.text + text[positions.offset(change.range.end) :]
