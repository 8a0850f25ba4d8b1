"""Converts between a column in characters and one in the units of an LSP position encoding."""

from typing import Literal

Encoding = Literal["utf-8", "utf-16", "utf-32"]
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def length_in_units(text: str, encoding: str) -> int:
    codec, size = _UNITS[encoding]
    return len(text.encode(codec, "replace")) // size


def column_at(line: str, units: int, encoding: str) -> int:
    codec, size = _UNITS[encoding]
    return len(line[:units].encode(codec, "replace")[: units * size].decode(codec, "ignore"))
