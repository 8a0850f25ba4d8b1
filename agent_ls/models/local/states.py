"""Saves states of the model's context under the tokens that it had read: in memory, and on disk between runs."""

import hashlib
import logging
import os
import struct
import zlib
from array import array
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from agent_ls.store.home import make_private_folder

MEMORY_BYTES = 128 * 2**20
_FORMAT = b"agent-ls state 1"
_HEADER = struct.Struct("<16sII")
"""The header holds the format, the number of tokens, and a checksum of all that follows."""

Tokens = tuple[int, ...]


class MemoryStates:
    def __init__(self) -> None:
        self._states: dict[Tokens, bytearray] = {}
        """The state that was used last is at the end."""

    def listing(self) -> Iterable[Tokens]:
        return list(self._states)

    def load(self, tokens: Tokens) -> bytearray | None:
        state = self._states[tokens] = self._states.pop(tokens)
        return state

    def add(self, tokens: Tokens, state: bytearray) -> None:
        self._states[tokens] = state
        while len(self._states) > 2 and sum(map(len, self._states.values())) > MEMORY_BYTES:
            del self._states[next(iter(self._states))]

    def remove(self, tokens: Tokens) -> None:
        self._states.pop(tokens, None)


class DiskStates:
    """Several processes may share the folder. Nothing that goes wrong here is worth more than reading again."""

    def __init__(self, folder: Path, identity: str, most_bytes: int) -> None:
        self._folder = folder
        self._most_bytes = most_bytes
        self._prefix = _digest(identity.encode())
        self._known: dict[Path, Tokens] = {}

    def listing(self) -> Iterable[Tokens]:
        known, self._known = self._known, {}
        with suppress(OSError):
            for path in self._folder.glob(f"{self._prefix}-*.state"):
                with suppress(OSError, ValueError, struct.error), path.open("rb") as file:
                    self._known[path] = known.get(path) or _read_header(file)[0]
        return [tokens for path, tokens in self._known.items() if path == self._path(tokens)]

    def load(self, tokens: Tokens) -> bytearray | None:
        path = self._path(tokens)
        with suppress(OSError, ValueError, struct.error), path.open("rb") as file:
            stored, checksum = _read_header(file)
            state = bytearray(path.stat().st_size - file.tell())
            file.readinto(state)
            if stored == tokens and zlib.crc32(state) == checksum:
                with suppress(OSError):
                    os.utime(path)
                return state
        self.remove(tokens)
        return None

    def add(self, tokens: Tokens, state: bytearray) -> None:
        if len(state) > self._most_bytes:
            return
        temporary = self._folder / f"{os.getpid()}.partial"
        try:
            make_private_folder(self._folder)
            self._make_room(len(state))
            with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(_HEADER.pack(_FORMAT, len(tokens), zlib.crc32(state)) + _packed(tokens))
                file.write(state)
            temporary.replace(self._path(tokens))
        except OSError as error:
            logging.getLogger(__name__).warning("Cannot store the model's state: %s", error)
            with suppress(OSError):
                temporary.unlink()

    def remove(self, tokens: Tokens) -> None:
        with suppress(OSError):
            self._path(tokens).unlink()

    def _make_room(self, needed: int) -> None:
        """The cap is for all models together. What was used least recently goes first."""
        files = [(path.stat(), path) for path in self._folder.iterdir()]
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
            needed += status.st_size
            if needed > self._most_bytes:
                path.unlink(missing_ok=True)

    def _path(self, tokens: Tokens) -> Path:
        return self._folder / f"{self._prefix}-{_digest(_packed(tokens))}.state"


def _read_header(file: BinaryIO) -> tuple[Tokens, int]:
    form, count, checksum = _HEADER.unpack(file.read(_HEADER.size))
    if form != _FORMAT or count > 2**24:
        raise ValueError("not a state")
    return tuple(array("i", file.read(4 * count))), checksum


def _packed(tokens: Sequence[int]) -> bytes:
    return array("i", tokens).tobytes()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]
