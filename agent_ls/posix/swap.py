"""Keeps two writers of one file apart. Each function does what it can where the system lacks its call."""

import errno
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

LOCK_SECONDS = 20
WRITER_SECONDS = 0.25
_POLL_SECONDS = 0.002
# Linux fixes these numbers.
_CURRENT_FOLDER, _NO_REPLACE, _EXCHANGE = -100, 1, 2
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EPERM)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other agent-ls processes from changing the folder's files. The lock ends with its process."""
    import fcntl

    with ExitStack() as stack:
        is_busy = False
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            is_busy = not _soon(lambda: fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB), LOCK_SECONDS)
        if is_busy:
            raise OSError(errno.EBUSY, "another program holds a lock on its folder")
        yield


def exchange(temporary: Path, path: Path) -> bool:
    """Swaps two files in one step. It returns False, and does nothing, where the system cannot."""
    # In this order a file watcher hears that `path` went and came. In the other it would take the file for gone.
    return _rename(path, temporary, _EXCHANGE)


def rename_to_free_name(path: Path, new_path: Path) -> None:
    """Raises FileExistsError instead of replacing a file."""
    if _rename(path, new_path, _NO_REPLACE):
        return
    if os.path.lexists(new_path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
    path.rename(new_path)


def wait_for_writers(path: Path) -> None:
    """Gives a program that has the file open for writing a moment to finish. Only Linux tells of one."""
    import fcntl

    if not hasattr(fcntl, "F_SETLEASE"):
        return
    with suppress(OSError), ExitStack() as stack:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        stack.callback(os.close, descriptor)
        # A lease that is broken sends a signal, and the usual one would end this process.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        # A lease for reading is granted only while nobody has the file open for writing.
        if _soon(lambda: fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK), WRITER_SECONDS):
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)


def _soon(attempt: Callable[[], object], seconds: float) -> bool:
    """Repeats a call for as long as it would block, and returns whether it succeeded in time."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(BlockingIOError):
            attempt()
            return True
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)


def _rename(path: Path, new_path: Path, flag: int) -> bool:
    import ctypes

    renameat2 = _renameat2()
    if renameat2 is None:
        return False
    if renameat2(_CURRENT_FOLDER, os.fsencode(path), _CURRENT_FOLDER, os.fsencode(new_path), flag) == 0:
        return True
    number = ctypes.get_errno()
    if number in _UNSUPPORTED:
        return False
    raise OSError(number, os.strerror(number))


@cache
def _renameat2() -> Callable[..., int] | None:
    import ctypes

    return getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
