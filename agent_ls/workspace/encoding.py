"""Works out how a file was encoded."""

import codecs
import re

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
_SAMPLE_BYTES = 65536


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
    return b"", _declared(data) or _guessed(data)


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


def _guessed(data: bytes) -> str:
    # Lone accents among ASCII letters are Western text, which statistics get wrong on short samples.
    if not re.search(rb"[\x80-\xff]{3}|(?:[\x81-\x9f].){3}", data) and _decodes(data, "cp1252"):
        return "cp1252"
    from charset_normalizer import from_bytes

    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())
    if len(sample) > _SAMPLE_BYTES:
        sample = sample[:_SAMPLE_BYTES].rpartition(b"\n")[0] or sample
    guesses = [match.encoding for match in from_bytes(sample, cp_isolation=list(_LEGACY))]
    return next((codec for codec in (*guesses, "cp1252") if _decodes(data, codec)), "latin-1")
