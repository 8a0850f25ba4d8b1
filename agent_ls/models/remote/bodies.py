"""Reads a server's answer in bounded memory, however large it is and however well it is compressed."""

import zlib
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import httpx

ACCEPTED_ENCODINGS = {"Accept-Encoding": "gzip"}
MAX_ERROR_BYTES = 64 * 2**10
_PIECE_BYTES = 64 * 2**10
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


async def pieces_of(response: httpx.Response) -> AsyncGenerator[bytes, None]:
    """Yields the body in small pieces. httpx would unpack each whole, and one can hold a thousand times its size."""
    encoding = response.headers.get("content-encoding", "").strip().lower()
    if encoding in ("", "identity"):
        async for piece in response.aiter_bytes():
            yield piece
        return
    unpacker = zlib.decompressobj(_GZIP_OR_ZLIB)
    async for packed in response.aiter_raw():
        try:
            while piece := unpacker.decompress(packed, _PIECE_BYTES):
                yield piece
                packed = unpacker.unconsumed_tail
        except zlib.error as error:
            raise httpx.DecodingError(f"its {encoding} data cannot be unpacked") from error
        if unpacker.eof:  # zlib would keep all that follows.
            return


async def start_of(response: httpx.Response, limit: int) -> bytes:
    """Reads the body up to the limit. The rest is never received."""
    body = bytearray()
    async with aclosing(pieces_of(response)) as pieces:
        async for piece in pieces:
            body += piece
            if len(body) >= limit:
                break
    return bytes(body[:limit])


async def error_text(response: httpx.Response) -> str:
    """The status still tells much when the body cannot be read."""
    with suppress(httpx.DecodingError):
        return (await start_of(response, MAX_ERROR_BYTES)).decode(response.encoding or "utf-8", "replace")
    return ""
