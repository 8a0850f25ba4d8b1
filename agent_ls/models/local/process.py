"""Starts the worker process, and exchanges requests and replies with it."""

import asyncio
import json
import logging
import signal
import sys
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import suppress
from itertools import count
from typing import Any

from agent_ls import posix
from agent_ls.errors import ContextOverflow, ModelError
from agent_ls.models.loose_json import Json


class WorkerProcess:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        assert process.stderr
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
        )
        return cls(process)

    @property
    def alive(self) -> bool:
        return self._process.returncode is None and not self._replies.at_eof()

    async def request(self, operation: str, **arguments: Any) -> AsyncGenerator[Json, None]:
        """Yields the replies, the last with `done`. Requests take turns; leaving early cancels one."""
        async with self._turn:
            request_id = next(self._ids)
            finished = False
            self._send(id=request_id, operation=operation, arguments=arguments)
            try:
                while not finished:
                    line = await self._replies.readline()
                    if not line.endswith(b"\n"):
                        raise await self._crash()
                    reply = json.loads(line)
                    if reply["id"] != request_id:
                        continue  # What is left of a cancelled request.
                    if "error" in reply:
                        raise (ContextOverflow if reply["overflow"] else ModelError)(reply["error"])
                    finished = "done" in reply
                    yield reply
            finally:
                if not finished:
                    self._send(id=request_id, operation="cancel")

    async def result(self, operation: str, **arguments: Any) -> Json:
        done: Json = [reply async for reply in self.request(operation, **arguments)][-1]["done"]
        return done

    async def close(self) -> None:
        self._requests.close()
        with suppress(ProcessLookupError):
            self._process.kill()
        await self._replies.read()
        await self._process.wait()
        await self._drain

    def _send(self, **request: Any) -> None:
        if self.alive:
            self._requests.write(json.dumps(request).encode() + b"\n")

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
        return ModelError(f"The local model's process ended ({cause}). The next message starts it again.")
