"""Turns bytes into text. Which encoding they are in is for chardet alone to say."""

import re
from typing import NamedTuple

# ISO 2022 has states, so it cannot be spliced. The other two read a backslash as a currency sign.
_UNUSABLE_CODECS = ("iso2022_jp_2", "iso2022_jp_2004", "iso2022_jp_ext", "johab", "shift_jis_2004")
_CODECS_BEHIND_A_MARK = {
    "utf-8-sig": ("utf-8",),
    "utf-16": ("utf-16-le", "utf-16-be"),
    "utf-32": ("utf-32-le", "utf-32-be"),
}
_ASCII_LINE = re.compile(rb"(?<=\n)(?!.*(?:coding|charset))[\x00-\x09\x0b-\x7f]*+\n")
"""This matches a line, other than the first, that is all ASCII and declares no encoding."""


class Encoding(NamedTuple):
    codec: str
    bom: bytes = b""
    doubtful: bool = False


def detect(data: bytes) -> Encoding | None:
    """Returns the encoding of the data, or None if the data is binary."""
    import chardet

    evidence = _evidence(data)
    verdict = chardet.detect(
        evidence,
        max_bytes=len(evidence) + 1,
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        exclude_encodings=_UNUSABLE_CODECS,
        empty_input_encoding="ascii",
        prefer_superset=False,
        compat_names=False,
    )
    name = verdict["encoding"]
    if name is None:
        return None
    if name == "ascii":  # Text that is added later needs a codec that can hold it.
        return Encoding("utf-8")
    for codec in _CODECS_BEHIND_A_MARK.get(name, ()):
        bom = "\ufeff".encode(codec)
        if data.startswith(bom):
            return Encoding(codec, bom)
    return Encoding(name, doubtful=verdict["confidence"] <= chardet.MINIMUM_THRESHOLD)


def decode(data: bytes) -> str | None:
    """Returns the text that the data spells, or None if the data is binary."""
    found = detect(data)
    return data.removeprefix(found.bom).decode(found.codec, "replace") if found else None


def _evidence(data: bytes) -> bytes:
    """Leaves out what is the same in every codec, because pages of English code would outvote one foreign comment."""
    if b"\0" in data:  # UTF-16, UTF-32 and binary data have no lines of ASCII.
        return data
    return b"" if data.isascii() else _ASCII_LINE.sub(b"", data)
