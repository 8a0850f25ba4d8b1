"""Runs a long job, such as a build or a conversion, in a process that can be stopped and leaves nothing behind."""

import asyncio
import glob
import os
import shutil
import signal
import tempfile
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import AsyncFileLock

from agent_ls import posix

_KEPT_LINES = 300
_SECONDS_TO_END = 0.3
_LONGEST_LINE = 2**24


class JobFailed(Exception):
    def __init__(self, status: int, last_lines: Sequence[str]) -> None:
        self.status = status
        self.last_lines = last_lines


@asynccontextmanager
async def scratch_folder(beside: Path) -> AsyncIterator[Path]:
    """Gives an empty folder for making `beside`. A second process that wants to make it waits for the first."""
    prefix = f".{beside.name}.unfinished-"
    beside.parent.mkdir(parents=True, exist_ok=True)
    async with AsyncFileLock(beside.with_name(f".{beside.name}.lock")):
        for stale in beside.parent.glob(f"{glob.escape(prefix)}*"):  # A power cut leaves one behind.
            shutil.rmtree(stale, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=beside.parent, ignore_cleanup_errors=True) as scratch:
            yield Path(scratch)


async def run_job(
    command: Sequence[str], scratch: Path, on_line: Callable[[str], None], variables: Mapping[str, str] | None = None
) -> None:
    """Raises `JobFailed`. If agent-ls is killed, so is the job, and the scratch folder goes too."""
    process = await posix.start_in_own_session(
        *command,
        cwd=scratch,
        env={**os.environ, **(variables or {}), "TMPDIR": str(scratch)},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        limit=_LONGEST_LINE,
    )
    assert process.stdout
    lines: deque[str] = deque(maxlen=_KEPT_LINES)
    with posix.ending_with_us(process.pid, litter=scratch):
        try:
            async for data in process.stdout:
                if line := data.decode("utf-8", "replace").strip():
                    lines.append(line)
                    on_line(line)
            await process.wait()
        finally:
            # A build tool runs its compilers in groups of their own, and needs a moment to end them.
            if process.returncode is None and posix.signal_group(process.pid, signal.SIGTERM):
                await asyncio.sleep(_SECONDS_TO_END)
            posix.signal_group(process.pid, posix.KILL)
            await process.communicate()
    if process.returncode:
        raise JobFailed(process.returncode, lines)
