"""Holds every call that only POSIX systems have. The module itself loads anywhere, so that `require` can say so."""

import asyncio
import os
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from agent_ls.errors import AgentError

# The standard fixes this number.
KILL = 9


def require() -> None:
    if os.name != "posix":
        raise AgentError("This program needs a POSIX system such as Linux; on Windows, run it in WSL.")


async def start_in_own_session(*argv: str, **options: Any) -> asyncio.subprocess.Process:
    """The process leads a new group, which the terminal's Ctrl-C does not reach."""
    return await asyncio.create_subprocess_exec(*argv, start_new_session=True, **options)


def run_unseen(argv: Sequence[str], environment: Mapping[str, str]) -> None:
    """It blocks. The program has no input or output, and the terminal's Ctrl-C does not reach it."""
    quiet = subprocess.DEVNULL
    subprocess.run(argv, env=environment, cwd="/", stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)


def signal_group(group: int, number: int) -> bool:
    """Returns False if the group is gone."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


@contextmanager
def ending_with_us(group: int, litter: Path | None = None) -> Iterator[None]:
    """A killed process cannot end its children, or remove their `litter`. This shell does, when its input closes."""
    script = f"read line; kill -s KILL -- -{group}"
    if litter:  # What makes it is first asked to end, so that it can end its own children.
        asking = f"kill -s TERM -- -{group}; command -p sleep 1"
        script = f'read line; {asking}; kill -s KILL -- -{group}; command -p rm -rf -- "$1"'
    with ExitStack() as stack:
        with suppress(OSError):
            guard = stack.enter_context(_start_guard(script, litter))
            stack.callback(guard.kill)
        yield


@contextmanager
def removed_at_the_end(folder: Path) -> Iterator[None]:
    """Removes the folder when the block ends, or when this process does."""
    with _start_guard('read line; command -p chmod -R u+rwX -- "$1"; command -p rm -rf -- "$1"', folder):
        yield


def _start_guard(script: str, path: Path | None) -> "subprocess.Popen[bytes]":
    command = ["/bin/sh", "-c", script, "sh", str(path or "")]
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, env={}, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)


def watch(descriptor: int, on_readable: Callable[[], object]) -> None:
    asyncio.get_running_loop().add_reader(descriptor, on_readable)


def stop_watching(descriptor: int) -> None:
    asyncio.get_running_loop().remove_reader(descriptor)


def make_nonblocking(descriptor: int) -> None:
    os.set_blocking(descriptor, False)


def open_to_append_without_blocking(path: Path) -> int:
    """A file that this creates is readable only by the user."""
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o600)


def open_unless_a_link(path: str) -> int:
    """Opens the path for reading. It does not block, in case the path is a pipe."""
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)


def set_owner(path: Path, like: os.stat_result) -> None:
    os.chown(path, like.st_uid, like.st_gid)
