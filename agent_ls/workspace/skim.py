"""Reads a file only to search it, in a fraction of the time that reading it for a change takes."""

import codecs
import os

from agent_ls import posix
from agent_ls.workspace.disk import MAX_FILE_BYTES
from agent_ls.workspace.text import TextFile, normalise

_FIRST_BYTES = 8192
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def skim(path: str) -> str | None:
    """None for a file that is binary, unreadable, too large or a link: a link's target is searched by itself."""
    try:
        with open(posix.open_unless_a_link(path), "rb", buffering=0) as file:
            data = file.read(_FIRST_BYTES) or b""
            # Only text with a byte order mark can have three NULs in a row this early.
            is_binary = b"\0\0\0" in data and not data.startswith(_MARKS)
            if is_binary or os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                return None
            data += file.readall()
    except OSError:
        return None
    if data.isascii() and b"\0" not in data:
        return normalise(data.decode())
    decoded = TextFile.decode(data)
    return decoded.text if decoded else None
