"""One command with all that it starts, under a supervisor."""

import asyncio
import os
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from agent_ls import posix
from agent_ls.posix import supervisor

# Resolved now, because a link in a virtual environment may lie where a command can change it.
_SUPERVISOR = (os.path.realpath(sys.executable), "-I", "-S", supervisor.__file__)
_PATIENCE_SECONDS = 3 * supervisor.GRACE_SECONDS


class Job:
    def __init__(self, on_output: Callable[[bytes], None]) -> None:
        self._on_output: Callable[[bytes], None] | None = on_output
        self.status: int | None = None
        """This is the exit code of the command itself, whose children may go on."""
        self.is_paused = False
        self._has_exited = asyncio.Event()
        self._pauses: asyncio.Queue[bool] = asyncio.Queue()
        self._orders: asyncio.StreamWriter | None = None
        self._output: int | None = None
        self._process: asyncio.subprocess.Process | None = None
        self._listener: asyncio.Task[None] | None = None

    @property
    def is_over(self) -> bool:
        return self._listener is not None and self._listener.done()

    async def start(
        self,
        arguments: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        death_mark: Path | None,
        entry: Sequence[str] = (),
    ) -> None:
        """`entry` comes before the supervisor's own command line."""
        ours, theirs = socket.socketpair()
        self._output, write_end = os.pipe()
        try:
            news, self._orders = await asyncio.open_connection(sock=ours)
            command = (*entry, *_SUPERVISOR, str(death_mark or ""), *arguments)
            self._process = await posix.start_in_own_session(
                *command, cwd=folder, env=environment, stdin=theirs, stdout=write_end, stderr=write_end
            )
        except BaseException:
            self._release()
            raise
        finally:
            theirs.close()
            os.close(write_end)
        posix.make_nonblocking(self._output)
        posix.watch(self._output, self._read_output)
        self._listener = asyncio.create_task(self._listen(news, self._process))

    async def exit_code(self) -> int | None:
        """Gives the status of the command itself, whose children may go on, or None if its supervisor has died."""
        await self._has_exited.wait()
        return self.status

    async def until_over(self) -> None:
        if self._listener:
            await asyncio.wait([self._listener])

    def mute(self) -> None:
        """The pipe stays open, or a background child would die on its next write."""
        self._read_output()
        self._on_output = None

    async def pause(self) -> bool:
        """Returns whether any process was left to pause."""
        if self.is_over:
            return False
        self._order(supervisor.PAUSE)
        self.is_paused = True
        with suppress(TimeoutError):
            return await asyncio.wait_for(self._pauses.get(), _PATIENCE_SECONDS)
        return True

    def go_on(self) -> None:
        self._order(supervisor.GO_ON)
        self.is_paused = False

    def order_to_end(self) -> None:
        """One that is paused gets no time to clean up, because no checkpoint would see what it does then."""
        self._order(supervisor.KILL if self.is_paused else supervisor.END)

    async def end(self) -> None:
        if not (self._listener and self._process):
            return
        self.order_to_end()
        await asyncio.wait([self._listener], timeout=_PATIENCE_SECONDS)
        if not self.is_over:  # Something has stopped the supervisor.
            posix.signal_group(self._process.pid, posix.KILL)
            await asyncio.wait([self._listener])

    def _order(self, order: bytes) -> None:
        if self._orders and not self._orders.is_closing():
            self._orders.write(order)

    async def _listen(self, news: asyncio.StreamReader, process: asyncio.subprocess.Process) -> None:
        try:
            with suppress(ConnectionError):
                while line := await news.readline():
                    if line.strip().isdigit():
                        self.status = int(line)
                        self._has_exited.set()
                    else:
                        self._pauses.put_nowait(True)
            await process.wait()
            self._read_output()
        finally:
            self._has_exited.set()
            self._pauses.put_nowait(False)
            self._release()

    def _read_output(self) -> None:
        if self._output is None:
            return
        with suppress(BlockingIOError):
            data = os.read(self._output, 1 << 20)
            if not data:
                posix.stop_watching(self._output)
            elif self._on_output:
                self._on_output(data)

    def _release(self) -> None:
        if self._orders:
            self._orders.close()
        if self._output is not None:
            posix.stop_watching(self._output)
            os.close(self._output)
            self._output = None
