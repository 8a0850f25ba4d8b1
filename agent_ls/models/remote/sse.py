"""Reads a stream of server-sent events, as loosely as real servers write it."""

import asyncio
import json
import re
from collections.abc import AsyncIterator

from agent_ls.errors import ModelError
from agent_ls.models.loose_json import Json
from agent_ls.protocol.limits import MAX_FRAME_BYTES

DONE: Json = {"done": True}
_LINE_END = re.compile(rb"\r\n|\r|\n")


def _refuse_if_too_long(size: int) -> None:
    if size > MAX_FRAME_BYTES:
        raise ModelError(f"The server sent over {MAX_FRAME_BYTES >> 20} megabytes in one piece. Check --base-url.")


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[str]:
    """Splits the stream as bytes, because in text U+2028 inside a JSON string would count as a line end."""
    pending = bytearray()
    async for chunk in chunks:
        *complete, rest = _LINE_END.split(chunk)
        for line in complete:
            yield (pending + line).decode("utf-8", "replace")
            pending.clear()
        pending += rest
        _refuse_if_too_long(len(pending))
    yield pending.decode("utf-8", "replace")


async def read_frames(chunks: AsyncIterator[bytes]) -> AsyncIterator[Json]:
    """Yields each frame's JSON object, `DONE` for the end marker, and any error as `{"error": …}`."""
    data = ""
    is_error = False
    async for line in _lines(chunks):
        field, _, value = line.removeprefix("\ufeff").partition(":")
        if field == "event":
            is_error = value.strip() == "error"
            continue
        if field not in ("data", "error"):
            is_continuation = data and field not in ("", "id", "retry")
            if not (line.startswith("{") or is_continuation):
                continue
            value = line
        data += value.removeprefix(" ")
        _refuse_if_too_long(len(data))
        is_error |= field == "error"
        if data.strip() == "[DONE]":
            yield DONE
            return
        try:
            frame = json.loads(data)
        except (ValueError, RecursionError):
            if data.lstrip().startswith("{"):
                continue  # The frame goes on in the next line.
            frame = data.strip()
        if is_error and not (isinstance(frame, dict) and "error" in frame):
            frame = {"error": frame or "unknown error"}
        if isinstance(frame, dict):
            yield frame
            await asyncio.sleep(0)  # A quick server never makes us wait, and a cancel must get its turn.
        data = ""
        is_error = False
    if data:
        raise ModelError("The server's answer was cut off, or was not valid JSON.")
