"""Reads text that is piped to the command."""

import sys
from contextlib import suppress

from agent_ls import decoding
from agent_ls.errors import UsageError
from agent_ls.posix.terminal import unread_bytes
from agent_ls.protocol.limits import MAX_PROMPT_LENGTH, PROMPT_TOO_LONG
from agent_ls.protocol.methods import Attachment, ImageAttachment, OutputAttachment
from agent_ls.protocol.parts import PIPED

_IMAGE_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff")


def piped_bytes() -> bytes:
    data = sys.stdin.buffer.read(MAX_PROMPT_LENGTH + 1) if sys.stdin else b""
    if len(data) > MAX_PROMPT_LENGTH:
        raise UsageError(PROMPT_TOO_LONG)
    return data


def piped_attachment() -> Attachment:
    data = piped_bytes()
    if data.startswith(_IMAGE_SIGNATURES):
        return ImageAttachment.of_bytes("standard input", data)
    text = decoding.decode(data)
    if text is None:
        raise UsageError("Standard input is binary data, so it cannot be attached.")
    if not text.strip():
        raise UsageError("Standard input is empty, so there is nothing to attach.")
    return OutputAttachment(command=PIPED, text=text)


def has_waiting_input() -> bool:
    """Takes nothing away, because the input may be meant for the rest of a script."""
    with suppress(OSError, ValueError):
        return sys.stdin is not None and not sys.stdin.isatty() and unread_bytes(sys.stdin.fileno()) > 0
    return False
