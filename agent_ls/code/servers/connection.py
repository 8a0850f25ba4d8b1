"""A language server's process, and JSON-RPC to it."""

import asyncio
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from pygls.client import JsonRPCClient
from pygls.exceptions import JsonRpcException
from pygls.io_ import run_async

from agent_ls import posix
from agent_ls.code.sources.base import NoAnswer
from agent_ls.errors import os_reason
from agent_ls.protocol.converter import converter

_EXIT_SECONDS = 1
_TRY_AGAIN = (-32800, -32801, -32802)
"""With these codes a server says that it was busy, or that the text has changed."""
_RETRY_SECONDS = 0.2


class Refused(NoAnswer):
    """The server has answered with an error."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"failed ({reason})")
        self.reason = reason


class Connection:
    def __init__(self, process: asyncio.subprocess.Process, handlers: Mapping[str, Callable[[Any], Any]]) -> None:
        assert process.stdin
        self._process = process
        self._cleanup = ExitStack()
        self._cleanup.enter_context(posix.ending_with_us(process.pid))
        client = JsonRPCClient(converter_factory=converter)
        for method, handler in handlers.items():
            client.feature(method)(lambda params, handler=handler: handler(params))
        self._protocol = client.protocol
        self._protocol.set_writer(process.stdin)
        self._reading = asyncio.create_task(self._read())
        self.overdue: set[asyncio.Future[Any]] = set()
        """Nobody waits for these answers any longer, and the server is still at work on them."""

    @classmethod
    async def open(
        cls,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        handlers: Mapping[str, Callable[[Any], Any]],
    ) -> "Connection":
        try:
            pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": DEVNULL}
            return cls(await posix.start_in_own_session(*command, cwd=folder, env=environment, **pipes), handlers)
        except OSError as error:
            raise NoAnswer(f"could not start ({os_reason(error)})") from error

    @property
    def has_ended(self) -> bool:
        return self._reading.done()

    def notify(self, method: str, params: Any) -> None:
        if not self.has_ended:
            self._protocol.notify(method, params)

    async def request(self, method: str, params: Any) -> Any:
        """Raises `NoAnswer`. It has no deadline of its own."""
        while True:
            try:
                return await self._answer_to(method, params)
            except JsonRpcException as error:
                if error.code not in _TRY_AGAIN:
                    raise Refused(error.message) from error
            await asyncio.sleep(_RETRY_SECONDS)

    async def close(self) -> None:
        """The server gets a moment to remove its temporary files."""
        with suppress(NoAnswer, TimeoutError):
            async with asyncio.timeout(_EXIT_SECONDS):
                await self.request("shutdown", None)
                self.notify("exit", None)
                await self._process.wait()
        posix.signal_group(self._process.pid, posix.KILL)
        self._reading.cancel()
        await asyncio.wait([self._reading])
        for answer in list(self.overdue):
            answer.cancel()
        assert self._process.stdin
        self._process.stdin.close()
        await self._process.communicate()
        self._cleanup.close()

    async def _answer_to(self, method: str, params: Any) -> Any:
        if not self.has_ended:
            answer = self._protocol.send_request_async(method, params)
            answer.add_done_callback(self._forget)
            try:
                await asyncio.wait([answer, self._reading], return_when=asyncio.FIRST_COMPLETED)
            except asyncio.CancelledError:
                if not answer.done():
                    self.overdue.add(answer)
                raise
            if answer.done():
                return answer.result()
        raise NoAnswer("has stopped")

    def _forget(self, answer: asyncio.Future[Any]) -> None:
        self.overdue.discard(answer)
        if not answer.cancelled():
            answer.exception()  # Or asyncio would log an error that nobody has waited for.

    async def _read(self) -> None:
        assert self._process.stdout
        with suppress(asyncio.IncompleteReadError, ValueError):  # It has died in a message, or prints endless noise.
            await run_async(threading.Event(), self._process.stdout, self._protocol)
