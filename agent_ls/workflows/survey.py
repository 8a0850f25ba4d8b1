"""Finds out what has changed in the workspace, whoever changed it."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent_ls.workspace import disk
from agent_ls.workspace.change import FileChange
from agent_ls.workspace.disk import Content
from agent_ls.workspace.roots import looks_secret
from agent_ls.workspace.workspace import Scan

MAX_KEPT_FILE_BYTES = 2 * 2**20
MAX_KEPT_BYTES = 200 * 2**20

Stamps = dict[Path, tuple[int, int]]


def stamps(scan: Scan) -> Stamps:
    """The size and time of each file that is not ignored."""
    found = {}
    for path in scan:
        with suppress(OSError):
            found[path] = (status := path.lstat()).st_size, status.st_mtime_ns
    return found


@dataclass(frozen=True)
class Survey:
    scan: Scan
    stamps: Stamps
    contents: dict[Path, Content]

    @classmethod
    def take(cls, scan: Scan) -> "Survey":
        found, contents, room = stamps(scan), {}, MAX_KEPT_BYTES
        for path, (size, _) in sorted(found.items(), key=lambda item: item[1]):
            if size <= room and (content := _readable(path)):
                contents[path], room = content, room - size
        return cls(scan, found, contents)

    def changes(self) -> tuple[list[FileChange], list[Path]]:
        """Since it was taken. The paths are of changed files that are too large to compare, or are secrets."""
        now, changes, others = stamps(self.scan), [], []
        for path in sorted(self.stamps.keys() | now.keys()):
            before, after = self.contents.get(path), None
            if self.stamps.get(path) == now.get(path):
                continue
            # A file that is ignored now has left the list, and is still there.
            if (path in self.stamps and not before) or (os.path.lexists(path) and not (after := _readable(path))):
                others.append(path)
            elif not disk.same(before, after):
                changes.append(FileChange(path, before, after))
        return changes, others


def _readable(path: Path) -> Content | None:
    with suppress(OSError):
        if path.lstat().st_size <= MAX_KEPT_FILE_BYTES and not looks_secret(path):
            return disk.read(path)
    return None
