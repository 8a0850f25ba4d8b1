"""Carries the SDK's messages over standard input and output, one JSON object on each line."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from acp import RequestError

from agent_ls.posix.stdio import Stdio
from agent_ls.protocol.limits import MAX_MESSAGE_BYTES, MESSAGE_TOO_LARGE, OVERSIZED_MESSAGE

_LAST_ANSWERS_SECONDS = 2


class Transport:
    """The SDK's own transport takes only pipes, and leaves standard output open to any stray `print`."""

    def __init__(self) -> None:
        self._stdio = Stdio(_lines)
        self._owed = asyncio.Queue[None]()
        """This holds one item for each request that has no answer yet."""

    async def receive(self) -> dict[str, Any] | None:
        while line := await self._stdio.received.get():
            if line.strip() and (message := self._decoded(line)):
                if message.get("method") is not None and "id" in message:
                    self._owed.put_nowait(None)
                return message
        await asyncio.sleep(0)  # The last request begins before the end does.
        return None

    async def send(self, message: dict[str, Any]) -> None:
        self.write(message)
        if "method" not in message:
            self._owed.task_done()

    async def close(self) -> None:
        """Requests that came just before the end of the input still get their answers."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._owed.join(), _LAST_ANSWERS_SECONDS)

    def _decoded(self, line: bytes) -> dict[str, Any] | None:
        try:
            message = json.loads(line.decode("utf-8", "replace"))
        except (ValueError, RecursionError):
            fault = MESSAGE_TOO_LARGE if line is OVERSIZED_MESSAGE else "The message is not valid JSON."
            error = RequestError(RequestError.parse_error().code, fault)
        else:
            if isinstance(message, dict) and isinstance(message.get("error") or {}, dict):
                return message
            error = RequestError(RequestError.invalid_request().code, "The message is not a JSON-RPC object.")
        self.write({"id": None, "error": error.to_error_obj()})
        return None

    def write(self, message: dict[str, Any]) -> None:
        # The details of a validation error may hold an exception.
        line = json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":"), default=str)
        self._stdio.write(f"{line}\n".encode())


def _lines(stream: BinaryIO) -> Iterator[bytes]:
    while line := stream.readline(MAX_MESSAGE_BYTES + 1):
        yield line if len(line) <= MAX_MESSAGE_BYTES else OVERSIZED_MESSAGE
        while line and not line.endswith(b"\n"):  # The rest of a line that is too long is skipped.
            line = stream.readline(2**20)
