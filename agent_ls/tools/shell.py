"""Starts commands, and owns them until they are gone."""

import asyncio
import os
import shutil
import signal
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from agent_ls import posix
from agent_ls.errors import ToolError, os_reason
from agent_ls.tools.sandbox import Sandbox
from agent_ls.workspace.roots import Roots

KILL_GRACE_SECONDS = 1.0
_SHORTEST_KEY = 12

_NO_INTERACTION = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER", "SYSTEMD_PAGER", "AWS_PAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "false"),
    "GIT_TERMINAL_PROMPT": "0",
    "PYTHONUNBUFFERED": "1",
    "TERM": "dumb",
}


class Shell:
    def __init__(self, hidden_variables: Collection[str] = (), sandbox: Sandbox | None = None) -> None:
        self._hidden_variables, self.sandbox = hidden_variables, sandbox
        self._keepers: set[asyncio.Task[None]] = set()

    async def run(self, command: str, roots: Roots, on_output: Callable[[bytes], None]) -> int:
        """Returns the exit code. Cancelling it ends the command's whole process group."""
        pipe = _Pipe(on_output)
        try:
            process = await posix.start_in_own_session(
                *self._arguments(command, roots),
                cwd=roots.primary,
                env=self._environment(roots),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=pipe.write_end,
                stderr=pipe.write_end,
            )
        except BaseException as error:
            pipe.close()
            if isinstance(error, OSError | ValueError):
                reason = os_reason(error) if isinstance(error, OSError) else error
                raise ToolError(f"The command could not start: {reason}.") from error
            raise
        finally:
            os.close(pipe.write_end)
        # The keeper does the ending, so that a second cancel cannot cut it short.
        abandoned = asyncio.Event()
        keeper = asyncio.create_task(_keep(process, pipe, abandoned))
        self._keepers.add(keeper)
        keeper.add_done_callback(self._keepers.discard)
        try:
            status = await process.wait()  # Not the pipe's end: a background child may hold it open.
        except asyncio.CancelledError:
            abandoned.set()
            await asyncio.shield(keeper)
            raise
        finally:
            pipe.drain_and_mute()
        return status if status >= 0 else 128 - status

    def without_keys(self, text: str) -> str:
        """A command can still come by them, in a profile or under /proc."""
        for key in (os.environ.get(variable, "").strip() for variable in self._hidden_variables):
            text = text.replace(key, "[key]") if len(key) >= _SHORTEST_KEY else text
        return text

    async def close(self) -> None:
        """Ends what commands have left running in the background."""
        for keeper in self._keepers:
            keeper.cancel()
        await asyncio.gather(*self._keepers, return_exceptions=True)

    def _arguments(self, command: str, roots: Roots) -> list[str]:
        arguments = [shutil.which("bash") or "sh", "-c", command]
        return self.sandbox.wrap(arguments, roots) if self.sandbox else arguments

    def _environment(self, roots: Roots) -> dict[str, str]:
        environment = {key: value for key, value in os.environ.items() if key not in self._hidden_variables}
        own = Path(sys.prefix)
        if sys.prefix != sys.base_prefix and not roots.contains(own.resolve()):
            # Otherwise `pip install` in a command would change agent-ls's own installation.
            if Path(environment.get("VIRTUAL_ENV", "")) == own:
                del environment["VIRTUAL_ENV"]
            folders = environment.get("PATH", os.defpath).split(os.pathsep)
            environment["PATH"] = os.pathsep.join(folder for folder in folders if Path(folder).parent != own)
        return environment | _NO_INTERACTION


class _Pipe:
    def __init__(self, on_output: Callable[[bytes], None]) -> None:
        self._on_output: Callable[[bytes], None] | None = on_output
        self._read_end, self.write_end = os.pipe()
        self._open = True
        posix.make_nonblocking(self._read_end)
        posix.watch(self._read_end, self._read)

    def _read(self) -> bool:
        try:
            data = os.read(self._read_end, 1 << 20) if self._open else b""
        except BlockingIOError:
            return False
        if not data:
            self.close()
        elif self._on_output:
            self._on_output(data)
        return bool(data)

    def drain_and_mute(self) -> None:
        """The pipe stays open, or a background child would die on its next write."""
        self._read()
        self._on_output = None

    def close(self) -> None:
        if self._open:
            self._open = False
            posix.stop_watching(self._read_end)
            os.close(self._read_end)


async def _keep(process: asyncio.subprocess.Process, pipe: _Pipe, abandoned: asyncio.Event) -> None:
    """Watches a process group until it is empty, and ends it when it is abandoned or we shut down."""
    try:
        with posix.ending_with_us(process.pid):
            while posix.signal_group(process.pid, 0) and not abandoned.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(abandoned.wait(), 0.5)
    finally:
        deadline = time.monotonic() + KILL_GRACE_SECONDS
        try:
            posix.signal_group(process.pid, signal.SIGTERM)
            while posix.signal_group(process.pid, 0) and time.monotonic() < deadline:
                await asyncio.sleep(0.01)
        finally:
            posix.signal_group(process.pid, posix.KILL)
            await process.wait()
            pipe.drain_and_mute()
            pipe.close()
