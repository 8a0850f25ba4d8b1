"""A checkpoint says what all files of the workspace held at one moment."""

import hashlib
import json
import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import NamedTuple

from agent_ls.errors import StoreError, os_errors_as
from agent_ls.protocol.events import Copy
from agent_ls.store.objects import CHECKPOINT, Objects
from agent_ls.workspace import disk
from agent_ls.workspace.inventory import Inventory, take_inventory
from agent_ls.workspace.roots import Roots

_SECOND = 10**9
CLOCK_TICK = 50 * 10**6
"""A file's times may be this many nanoseconds behind the clock."""


class Held(NamedTuple):
    digest: str
    mode: int
    size: int
    modified_at: int
    changed_at: int
    inode: int

    @classmethod
    def parse(cls, line: str) -> "Held":
        digest, *numbers = line.split()
        return cls(digest, *map(int, numbers))

    @property
    def line(self) -> str:
        return " ".join(map(str, self))

    @property
    def copy(self) -> Copy:
        is_link = stat.S_ISLNK(self.mode)
        return Copy(digest=self.digest, mode=None if is_link else stat.S_IMODE(self.mode), is_link=is_link)


@dataclass(frozen=True)
class Checkpoint:
    taken_at: int = 0
    files: dict[str, str] = field(default_factory=dict)
    """Each file's `Held` is kept as a line. Most are only compared and stored again, which is quicker with text."""
    folders: dict[str, int] = field(default_factory=dict)
    ignored: set[str] = field(default_factory=set)
    unheld: list[str] = field(default_factory=list)
    landmarks: dict[str, list[int]] = field(default_factory=dict)
    """These are the inode and the time of each unheld path, each disposable folder and each `.git`."""

    @classmethod
    def read(cls, path: Path) -> "Checkpoint | None":
        try:
            fields = json.loads(path.read_bytes())
            return cls(**fields | {"ignored": set(fields["ignored"])})
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def held(self, path: str) -> Held | None:
        return Held.parse(self.files[path]) if path in self.files else None

    def write(self, *paths: Path) -> None:
        """It does not wait for the disk: after a power cut, the next checkpoint reads all files again."""
        text = json.dumps(vars(self), default=list, check_circular=False, separators=(",", ":"))
        for path in paths:
            temporary = path.with_name("next")
            temporary.write_text(text)
            path.unlink(missing_ok=True)  # Renaming over a file would make ext4 wait for the disk.
            temporary.rename(path)


@dataclass(frozen=True)
class Checkpoints:
    """Its methods block, and raise StoreError."""

    objects: Objects
    roots: Roots

    def take(
        self, *, keep_as: Path | None = None, also: Iterable[str] = (), stop: Event | None = None
    ) -> tuple[Checkpoint, Inventory]:
        """Only files that have changed since the last one are read. Those in `also` are held whatever they are now."""
        with os_errors_as(StoreError, f"Cannot store a checkpoint in {self.objects.folder}"), self.objects.writing():
            last = Checkpoint.read(self._latest) or Checkpoint()
            taken_at = time.time_ns()
            found = take_inventory(self.roots, known_as_work=last.folders.keys() - last.ignored)
            files = self._hold_all(found, also, last, stop or Event())
            landmarks = _landmarks([*found.unheld, *found.disposable, *found.git_entries])
            checkpoint = Checkpoint(taken_at, files, found.folders, found.ignored, found.unheld, landmarks)
            checkpoint.write(*filter(None, (self._latest, keep_as)))
        return checkpoint, found

    @property
    def _latest(self) -> Path:
        name = hashlib.sha256(ascii(sorted(self.roots.folders)).encode()).hexdigest()[:16]
        return self.objects.claims / f"workspace-{name}{CHECKPOINT}"

    def _hold_all(self, found: Inventory, also: Iterable[str], last: Checkpoint, stop: Event) -> dict[str, str]:
        statuses = dict(found.files)
        files = {}
        for path in also:
            if path not in statuses and os.path.realpath(os.path.dirname(path)) == os.path.dirname(path):
                with suppress(OSError):
                    statuses[path] = os.lstat(path)
        for path, status in statuses.items():
            stamp = f" {status.st_mode} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
            known = last.files.get(path, "")
            if known.endswith(stamp) and _had_settled(status.st_ctime_ns, last.taken_at):
                files[path] = known
            elif stop.is_set():
                raise StoreError("The checkpoint was stopped.")
            elif content := _read(path):
                files[path] = self.objects.add(content.data) + stamp
            elif os.path.isfile(path):
                found.unheld.append(path)
        return files


def _had_settled(changed_at: int, taken_at: int) -> bool:
    """A second change within one tick of the file system's clock would leave the same times."""
    tick = CLOCK_TICK if changed_at % _SECOND else 2 * _SECOND
    return changed_at + tick < taken_at


def _read(path: str) -> disk.Content | None:
    try:
        return disk.read(Path(path))
    except OSError:
        return None


def _landmarks(paths: list[str]) -> dict[str, list[int]]:
    landmarks = {}
    for path in paths:
        with suppress(OSError):
            status = os.lstat(path)
            landmarks[path] = [status.st_ino, status.st_mtime_ns]
    return landmarks
