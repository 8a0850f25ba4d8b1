"""Stores the contents of files, each once, as git objects in a store of our own.

Beside the objects lie claims: files that name the objects which someone needs. What no claim names is collected.
"""

import os
import re
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from agent_ls.store.home import make_private_folder

if TYPE_CHECKING:
    from dulwich.object_store import DiskObjectStore

MAX_BYTES = 2 * 10**9
COLLECT_AFTER_BYTES = 100 * 10**6
COLLECT_AFTER_SECONDS = 24 * 3600
CHECKPOINT_SECONDS = 30 * 24 * 3600
"""A checkpoint that nobody renews is kept this long. A conversation's copies stay for as long as there is room."""

CHECKPOINT = ".checkpoint"
"""A claim with this ending is of no use unless all of its objects are there."""
_DIGEST = re.compile(r"\b[0-9a-f]{40}\b")


def digest_of(data: bytes) -> str:
    from dulwich.objects import Blob

    return Blob.from_string(data).id.decode()


class Objects:
    """Its methods block, and raise OSError."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.claims = folder / "claims"
        self._added_bytes = 0

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Add objects and claim them inside this, so that no other process collects them in between."""
        for folder in (self.folder.parent, self.folder, self.folder / "objects", self.claims):
            make_private_folder(folder)
        with FileLock(self.folder / "lock"):
            yield
            if self._is_due():
                self._collect()

    def add(self, data: bytes, *, durable: bool = False) -> str:
        from dulwich.objects import Blob

        blob = Blob.from_string(data)
        digest = blob.id.decode()
        path = self._path(digest)
        if not _size(path):
            for leftover in (path, f"{path}.lock"):  # From a power cut, or a killed writer.
                Path(leftover).unlink(missing_ok=True)
            self._git.fsync_object_files = durable
            self._git.add_object(blob)
            self._added_bytes += len(data)
        return digest

    def claim(self, owner: str, digests: Iterable[str]) -> None:
        with (self.claims / owner).open("a") as file:
            file.writelines(f"\n{digest}" for digest in digests)

    def get(self, digest: str) -> bytes | None:
        """Returns None if the object is missing or damaged."""
        from dulwich.errors import ChecksumMismatch, FileFormatException
        from dulwich.objects import ObjectID

        try:
            data = self._git[ObjectID(digest.encode())].as_raw_string()
        except (KeyError, ValueError, OSError, zlib.error, ChecksumMismatch, FileFormatException):
            return None
        return data if digest_of(data) == digest else None

    @cached_property
    def _git(self) -> "DiskObjectStore":
        from dulwich.object_store import DiskObjectStore

        return DiskObjectStore(self.folder / "objects", loose_compression_level=1)

    def _path(self, digest: str) -> str:
        return f"{self.folder}/objects/{digest[:2]}/{digest[2:]}"

    def _is_due(self) -> bool:
        stamp = self.folder / "collected"
        if not stamp.exists():
            stamp.touch()
        return self._added_bytes > COLLECT_AFTER_BYTES or time.time() - stamp.stat().st_mtime > COLLECT_AFTER_SECONDS

    def _collect(self) -> None:
        """Keeps what was claimed last, up to the limit."""
        sizes = {path.parent.name + path.name: _size(path) for path in self.folder.glob("objects/??/*")}
        room = MAX_BYTES
        for claim, claimed_at in self._latest_claims():
            is_checkpoint = claim.suffix == CHECKPOINT
            if room <= 0 or (is_checkpoint and time.time() - claimed_at > CHECKPOINT_SECONDS):
                claim.unlink(missing_ok=True)
                continue
            with suppress(FileNotFoundError):
                for digest in reversed(_DIGEST.findall(claim.read_text("latin-1"))):
                    if room > 0 or is_checkpoint:
                        room -= sizes.pop(digest, 0)
        for digest in sizes:
            os.unlink(self._path(digest))
        (self.folder / "collected").touch()
        self._added_bytes = 0

    def _latest_claims(self) -> list[tuple[Path, float]]:
        times = {}
        for claim in self.claims.iterdir():
            with suppress(FileNotFoundError):  # A claim is given up without the lock.
                times[claim] = claim.stat().st_mtime
        return sorted(times.items(), key=lambda item: item[1], reverse=True)


def _size(path: str | Path) -> int:
    """Returns the room that a file takes on the disk."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return 0
    return max(status.st_size, 512 * status.st_blocks)
