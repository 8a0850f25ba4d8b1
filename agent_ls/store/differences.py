"""Lists what has changed between two checkpoints, as records that can be taken back one by one, the last first."""

import os
import stat
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from agent_ls.posix.observing import born_at
from agent_ls.protocol.events import FileRecord
from agent_ls.store.checkpoints import CLOCK_TICK, Checkpoint, Held
from agent_ls.store.folder_changes import FolderChanges
from agent_ls.workspace import disk
from agent_ls.workspace.inventory import has_changed_inside


@dataclass(frozen=True)
class Differences:
    """Its members block."""

    before: Checkpoint
    after: Checkpoint
    was_confined: bool = False
    """Under confinement large folders were read-only, and need not be searched for changes."""

    def records(self) -> list[FileRecord]:
        """Removals come first, because a file, a link or a folder may have taken the place of another kind."""
        removed, written = self._files()
        # An undo then starts with the new files, since one may be a hard link to a file that it is about to restore.
        # It restores build output before its sources, so that the next build does not take it for fresh.
        written.sort(key=lambda record: (record.before is None, bool(record.ignored)))
        moves = [FileRecord(path=old, new_path=new) for old, new in self.moves.items()]
        folders = self._folders
        return [*folders.opened(), *removed, *folders.made(), *moves, *folders.removed(), *written, *folders.closed()]

    @cached_property
    def moves(self) -> dict[str, str]:
        """Finds the moves of what is not held, such as a `.git` whose folder was moved. It is known by its inode."""
        before, after = self.before.landmarks, self.after.landmarks
        arrived = {_identity(path, *mark): path for path, mark in after.items() if path not in before}
        left = {path: _identity(path, *mark) for path, mark in before.items() if not os.path.lexists(path)}
        return {path: arrived[identity] for path, identity in left.items() if identity in arrived}

    @cached_property
    def lost(self) -> list[str]:
        """Lists what has changed or gone, although it may be someone's work and no checkpoint held it before."""
        unmoved = (path for path in self.before.unheld if path not in self.moves)
        return sorted(path for path in unmoved if self._has_changed(path))

    def beyond_undo(self) -> list[str]:
        """Lists what is lost, and what the second checkpoint could not hold, because it is too large or unreadable."""
        known = {*self.before.unheld, *self.before.folders, *self.after.files, *self.moves.values()}
        return [*self.lost, *sorted(set(self.after.unheld) - known), *sorted(self._folders.locked)]

    @cached_property
    def _folders(self) -> FolderChanges:
        seen = {path: mode for path, mode in self.after.folders.items() if not self._was_unseen(path)}
        return FolderChanges.between(self.before.folders, seen)

    def _has_changed(self, path: str) -> bool:
        if self.after.landmarks.get(path) != self.before.landmarks.get(path):
            return True
        return not self.was_confined and has_changed_inside(path, since=self.before.taken_at)

    def _files(self) -> tuple[list[FileRecord], list[FileRecord]]:
        removed, written = [], []
        for path in self._changed_paths():
            old, new = self.before.held(path), self.after.held(path)
            if (not new and self._may_still_be_there(path)) or (not old and self._was_unseen(path)):
                continue
            checkpoint = self.before if old else self.after
            ignored = True if path in checkpoint.ignored else None
            stays = True if new and not old and self._may_be_the_only_copy(path, new) else None
            if old and (not new or _involves_a_link(path, old, new)):
                removed.append(FileRecord(path=path, before=old.copy, ignored=ignored))
                old = None
            if new:
                before = old.copy if old else None
                written.append(FileRecord(path=path, before=before, after=new.copy, ignored=ignored, stays=stays))
        return removed, written

    def _changed_paths(self) -> list[str]:
        touched = {path for path, _ in self.before.files.items() ^ self.after.files.items()}
        return sorted(path for path in touched if _differ(self.before.held(path), self.after.held(path)))

    def _was_unseen(self, path: str) -> bool:
        """A path in a place that was not held may well have been there before, so an undo must not remove it."""
        return _lies_in(path, self.before.landmarks)

    def _may_be_the_only_copy(self, path: str, new: Held) -> bool:
        """The file was moved here from a place that is not held, or may be an archive of something that is lost."""
        if new.digest in self._known_digests:
            return False
        if self.lost:
            return True
        if new.inode in self._known_inodes:
            return False
        return (born_at(path) or new.modified_at) < self.before.taken_at - CLOCK_TICK

    @cached_property
    def _known_digests(self) -> set[str]:
        return {Held.parse(line).digest for line in self.before.files.values()}

    @cached_property
    def _known_inodes(self) -> set[int]:
        return {Held.parse(line).inode for line in self.before.files.values()}

    def _may_still_be_there(self, path: str) -> bool:
        """The second checkpoint could not read the file, or could not enter its folder."""
        is_unreadable = path in self.after.landmarks and os.path.isfile(path)
        return is_unreadable or _lies_in(path, self._folders.locked)


def _differ(old: Held | None, new: Held | None) -> bool:
    """New times or a new inode alone are no change."""
    return old is None or new is None or (old.digest, old.mode) != (new.digest, new.mode)


def _involves_a_link(path: str, old: Held, new: Held) -> bool:
    """Such a change counts as a removal and a creation. Writing the old bytes back would reach another file."""
    if stat.S_ISLNK(old.mode) or stat.S_ISLNK(new.mode):
        return True
    return old.inode != new.inode and disk.is_written_in_place(Path(path))


def _identity(path: str, inode: int, modified_at: int) -> tuple[int, int]:
    """An inode is soon used again, so the time must agree too. That of a `.git` changes with each commit."""
    return inode, 0 if path.endswith("/.git") else modified_at


def _lies_in(path: str, places: Container[str]) -> bool:
    while path and path not in places:
        path = path.rpartition("/")[0]
    return bool(path)
