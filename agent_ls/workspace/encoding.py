"""Works out how a file was encoded."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # Before UTF-16, whose mark it starts with.
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# No stateful codecs: a piece of text must encode the same wherever it is spliced in.
_LEGACY = (
    *("cp1252", "cp1251", "cp1250", "cp932", "gb18030", "cp949", "big5", "euc_jp"),
    *("koi8_r", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
)
_DECLARATION = re.compile(rb"""(?:coding|charset)\s*[:=]\s*["']?([-\w.]+)""")
_OTHERS_THAT_EDITORS_USE = ("utf-8", "latin-1", "iso8859_2", "iso8859_5", "iso8859_15", "cp437", "cp866", "mac_roman")
_SAMPLE_BYTES = 65536
_BYTES_FOR_STATISTICS = 40
_TYPICAL_WORDS = {
    "cp932": rb"(?s).*(?:\x82[\x9f-\xf1]|\x83[\x40-\x96]){2}.*",  # Kana.
    "cp949": rb"(?:[\0-\x7f]*+[\xb0-\xc8][\xa1-\xfe]){4,}[\0-\x7f]*",  # Hangul only.
    "gb18030": rb"(?:[\0-\x7f]|[\xa1-\xa3\xb0-\xd7][\xa1-\xfe])+",  # The common Chinese characters.
    "cp1251": rb"(?:[\0-\x7f]|(?<![A-Za-z])[\xa8\xc0-\xff][\xb8\xe0-\xff]*+(?![A-Za-z\x80-\xff]))+",  # Whole words.
}


def detect(data: bytes) -> tuple[bytes, str] | None:
    """The byte order mark and the codec, or None for binary data."""
    for bom, codec in _BOMS:
        if data.startswith(bom):
            return (bom, codec) if codec == "utf-8" or _decodes(data, codec) else None
    if b"\0" in data[:8192]:
        wide = _unmarked_utf16(data)
        return (b"", wide) if wide else None
    if data.isascii() or _decodes(data, "utf-8") or _mostly_utf8(data):
        return b"", "utf-8"
    return b"", _declared(data) or _evident(data) or _guessed(data)


def is_doubtful(data: bytes, codec: str) -> bool:
    """Whether the codec is a guess from too few bytes."""
    if codec.startswith("utf") or _declared(data):
        return False
    return _is_short(data) and _evident(data) != codec


def readings(data: bytes) -> Iterator[str]:
    """The texts that an editor may take these bytes for."""
    return (data.decode(codec, "replace") for codec in (*_OTHERS_THAT_EDITORS_USE, *_LEGACY))


def codec_that_spells(data: bytes, text: str) -> str | None:
    """Finds a codec that editors use in which the text is exactly these bytes."""
    for codec in (*_LEGACY, *_OTHERS_THAT_EDITORS_USE):
        with suppress(UnicodeError):
            if text.encode(codec) == data:
                return codec
    return None


def _decodes(data: bytes, codec: str) -> bool:
    try:
        data.decode(codec)
    except UnicodeError:
        return False
    return True


def _unmarked_utf16(data: bytes) -> str | None:
    for codec, high, low in (("utf-16-le", data[1::2], data[::2]), ("utf-16-be", data[::2], data[1::2])):
        if high.count(0) > len(high) / 2 and low.count(0) <= len(low) / 20 and _decodes(data, codec):
            return None if re.search("[\0-\x08]", data.decode(codec)) else codec
    return None


def _mostly_utf8(data: bytes) -> bool:
    text = data.decode("utf-8", "replace")
    damaged = text.count("\ufffd")
    intact = len(text) - len(text.encode("ascii", "ignore")) - damaged
    return intact > 2 * damaged


def _declared(data: bytes) -> str | None:
    match = _DECLARATION.search(data[:256])
    if not match:
        return None
    try:
        codec = codecs.lookup(match[1].decode()).name
    except LookupError:
        return None
    known = codec.startswith(("iso8859", "cp12", "gb", "euc", "shift_jis", "big5", "cp9", "koi8", "mac"))
    return codec if known and _decodes(data, codec) else None


def _is_short(data: bytes) -> bool:
    return len(data.translate(None, bytes(range(128)))) < _BYTES_FOR_STATISTICS


def _sample(data: bytes) -> bytes:
    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())
    return sample if len(sample) <= _SAMPLE_BYTES else sample[:_SAMPLE_BYTES].rpartition(b"\n")[0] or sample


def _evident(data: bytes) -> str | None:
    """Statistics go wrong on short samples, where these patterns still hold."""
    # Lone accents among ASCII letters are Western text.
    if not re.search(rb"[\x80-\xff]{3}|(?:[\x81-\x9f].){3}", data) and _decodes(data, "cp1252"):
        return "cp1252"
    sample = _sample(data) if _is_short(data) else b""
    typical = (codec for codec, words in _TYPICAL_WORDS.items() if re.fullmatch(words, sample))
    return next((codec for codec in typical if _decodes(data, codec)), None)


def _guessed(data: bytes) -> str:
    from charset_normalizer import from_bytes

    guesses = [match.encoding for match in from_bytes(_sample(data), cp_isolation=list(_LEGACY))]
    return next((codec for codec in (*guesses, "cp1252") if _decodes(data, codec)), "latin-1")
