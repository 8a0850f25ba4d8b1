"""Finds and reopens files and folders that their owner can no longer read, as after `chmod -R 644`."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress


def is_locked(path: str) -> bool:
    """A path that leads through a link is never locked: what it reaches may lie outside the workspace."""
    needed = os.R_OK | os.X_OK if os.path.isdir(path) else os.R_OK
    return os.path.exists(path) and not os.access(path, needed) and os.path.realpath(path) == path


def unlock(paths: Iterable[str]) -> list[str]:
    """Lets the owner read each again, and returns those that needed it."""
    unlocked = []
    for path in filter(is_locked, sorted(paths)):  # A folder comes before what it holds.
        needed = stat.S_IRUSR | stat.S_IXUSR if os.path.isdir(path) else stat.S_IRUSR
        with suppress(OSError):
            os.chmod(path, stat.S_IMODE(os.stat(path).st_mode) | needed)
            unlocked.append(path)
    return unlocked
