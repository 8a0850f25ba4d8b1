"""Carries the SDK's messages over standard input and output, one JSON object on each line."""

import asyncio
import json
import threading
from contextlib import suppress
from typing import Any

from acp import RequestError

from agent_ls import posix
from agent_ls.protocol.limits import MAX_MESSAGE_BYTES, MESSAGE_TOO_LARGE, OVERSIZED_MESSAGE

_LAST_ANSWERS_SECONDS = 2


class Stdio:
    """The SDK's own transport takes only pipes, and leaves standard output open to any stray `print`."""

    def __init__(self) -> None:
        self._input, self._output = posix.take_standard_streams()
        self._lines = asyncio.Queue[bytes]()
        self._owed = asyncio.Queue[None]()
        """This holds one item for each request that has no answer yet."""
        # A daemon, because a blocked read must not delay the exit.
        threading.Thread(target=self._read, args=(asyncio.get_running_loop(),), daemon=True).start()

    def end_input(self) -> None:
        self._lines.put_nowait(b"")

    async def receive(self) -> dict[str, Any] | None:
        while line := await self._lines.get():
            if line.strip() and (message := self._decoded(line)):
                if message.get("method") is not None and "id" in message:
                    self._owed.put_nowait(None)
                return message
        await asyncio.sleep(0)  # The last request begins before the end does.
        return None

    async def send(self, message: dict[str, Any]) -> None:
        self._write(message)
        if "method" not in message:
            self._owed.task_done()

    async def close(self) -> None:
        """Requests that came just before the end of the input still get their answers."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._owed.join(), _LAST_ANSWERS_SECONDS)

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(OSError, MemoryError):
                while line := self._input.readline(MAX_MESSAGE_BYTES + 1):
                    if len(line) > MAX_MESSAGE_BYTES:
                        while line and not line.endswith(b"\n"):
                            line = self._input.readline(2**20)
                        line = OVERSIZED_MESSAGE
                    loop.call_soon_threadsafe(self._lines.put_nowait, line)
            loop.call_soon_threadsafe(self.end_input)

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
        self._write({"jsonrpc": "2.0", "id": None, "error": error.to_error_obj()})
        return None

    def _write(self, message: dict[str, Any]) -> None:
        with suppress(OSError):  # The editor has gone, and the end of our input is about to say so.
            # The details of a validation error may hold an exception.
            self._output.write(json.dumps(message, separators=(",", ":"), default=str).encode() + b"\n")
            self._output.flush()
