"""Starts the worker process, and exchanges requests and replies with it."""

import asyncio
import logging
import signal
import sys
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from itertools import count
from typing import Any

from agent_ls import posix
from agent_ls.errors import ModelError
from agent_ls.models.local.wire import Done, as_line, from_line
from agent_ls.ports import Progress, ReportProgress
from agent_ls.protocol.limits import MAX_FRAME_BYTES


class WorkerEnded(ModelError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The local model's process ended ({cause}). The next message starts it again.")
        self.cause = cause


class WorkerProcess:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        assert process.stderr
        self.pid = process.pid
        self._process = process
        self._requests = process.stdin
        self._replies = process.stdout
        self._ids = count(1)
        self._turn = asyncio.Lock()
        self._printed: deque[str] = deque(maxlen=1)
        self._drain = asyncio.create_task(self._log_output(process.stderr))

    @classmethod
    async def start(cls) -> "WorkerProcess":
        pipe = asyncio.subprocess.PIPE
        process = await posix.start_in_own_session(  # Ctrl-C is ours to handle.
            # -P keeps the current folder, which is the user's project, off the import path.
            *(sys.executable, "-P", "-m", "agent_ls.models.local.worker"),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            limit=MAX_FRAME_BYTES,
        )
        return cls(process)

    @property
    def alive(self) -> bool:
        return self._process.returncode is None and not self._replies.at_eof()

    async def request(self, operation: str, **arguments: Any) -> AsyncGenerator[Any, None]:
        """Yields parts, and at last the result. Requests take turns; leaving early cancels one."""
        async with self._turn:
            request_id = next(self._ids)
            self._send(request_id, operation, arguments)
            try:
                while not isinstance(reply := await self._next_reply(request_id), Done):
                    yield reply
            except BaseException:
                self._send(request_id, "cancel", {})
                raise
            yield reply.result

    async def result(self, operation: str, report: ReportProgress = lambda progress: None, **arguments: Any) -> Any:
        async with aclosing(self.request(operation, **arguments)) as replies:
            async for reply in replies:
                if isinstance(reply, Progress):
                    report(reply)
        return reply

    async def aclose(self) -> None:
        self._requests.close()
        with suppress(ProcessLookupError):
            self._process.kill()
        await self._replies.read()
        await self._process.wait()
        await self._drain

    def _send(self, request_id: int, operation: str, arguments: dict[str, Any]) -> None:
        if self.alive:
            self._requests.write(as_line(request_id, (operation, arguments)))

    async def _next_reply(self, request_id: int) -> object:
        """Skips what is left of a cancelled request, and what a GPU's driver prints as it loads."""
        while (line := await self._replies.readline()).endswith(b"\n"):
            if line.startswith(b"%d " % request_id):
                _, reply = from_line(line)
                if isinstance(reply, ModelError):
                    raise reply
                return reply
        raise await self._crash()

    async def _log_output(self, stream: asyncio.StreamReader) -> None:
        while data := await stream.read(65536):
            text = data.decode("utf-8", "replace").strip()
            logging.getLogger(__name__).warning("The model's process printed: %s", text)
            self._printed.extend(text.splitlines())

    async def _crash(self) -> ModelError:
        status = await self._process.wait()
        await asyncio.shield(self._drain)
        if status == -posix.KILL:
            cause = "it was killed, perhaps for lack of memory"
        elif status < 0:
            cause = signal.strsignal(-status) or ""
        else:
            cause = "".join(self._printed) or f"exit code {status}"
        return WorkerEnded(cause)
