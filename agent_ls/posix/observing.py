"""Asks Linux what Python cannot ask about a file. Elsewhere each call gives its best guess, or nothing."""

import ctypes
import os
import struct
from contextlib import suppress
from pathlib import Path

# Linux fixes these numbers.
_CURRENT_FOLDER, _NO_FOLLOW, _BIRTH_TIME = -100, 0x100, 0x800
_STATX_SIZE, _BIRTH_TIME_OFFSET = 256, 80
_IN_ACCESS, _IN_ONESHOT = 0x1, 0x80000000
_EVENT = struct.Struct("iIII")


def born_at(path: str) -> int | None:
    """Returns the time in nanoseconds at which the file was made, which a rename does not change."""
    statx = getattr(ctypes.CDLL(None), "statx", None)
    result = ctypes.create_string_buffer(_STATX_SIZE)
    if statx is None or statx(_CURRENT_FOLDER, os.fsencode(path), _NO_FOLLOW, _BIRTH_TIME, result) != 0:
        return None
    (known,) = struct.unpack_from("I", result)
    seconds, nanoseconds = struct.unpack_from("qI", result, _BIRTH_TIME_OFFSET)
    return seconds * 10**9 + nanoseconds if known & _BIRTH_TIME else None


class ReadWatch:
    """Tells which of some files have been read, by any process and through any mount."""

    def __init__(self) -> None:
        self._descriptor = -1
        self._labels: dict[int, str] = {}
        self._read: dict[str, None] = {}

    def add(self, path: Path, label: str) -> None:
        libc = ctypes.CDLL(None)
        if self._descriptor < 0:
            self._descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._labels[libc.inotify_add_watch(self._descriptor, os.fsencode(path), _IN_ACCESS | _IN_ONESHOT)] = label

    def read_so_far(self) -> list[str]:
        with suppress(OSError):
            for watch, mask, _, _ in _EVENT.iter_unpack(os.read(self._descriptor, 2**16)):
                if mask & _IN_ACCESS:
                    self._read[self._labels[watch]] = None
        return list(self._read)

    def close(self) -> None:
        with suppress(OSError):
            os.close(self._descriptor)
