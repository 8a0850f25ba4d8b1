"""Works out what has happened to the folders between two checkpoints.

Files can change only while their folder allows it. So a folder is made and removed with all of its owner's
permissions, and any other mode is a change of its own, which comes before or after those to the files.
"""

import stat
from dataclasses import dataclass
from pathlib import Path

from agent_ls.protocol.events import FileRecord
from agent_ls.workspace import disk
from agent_ls.workspace.access import is_locked


@dataclass(frozen=True)
class FolderChanges:
    before: dict[str, int]
    after: dict[str, int]
    locked: set[str]
    """These folders can no longer be entered."""

    @classmethod
    def between(cls, before: dict[str, int], held_after: dict[str, int]) -> "FolderChanges":
        """It blocks. A folder that is no longer held may still be there, so the disk is asked."""
        after = dict(held_after)
        locked: set[str] = set()
        for path in sorted(before):
            if any(path.startswith(f"{folder}/") for folder in locked):
                after[path] = before[path]
                continue
            if path not in after and (mode := disk.folder_mode(Path(path))) is not None:
                after[path] = mode
            if path in after and after[path] != before[path] and is_locked(path):
                locked.add(path)
        return cls(before, after, locked)

    def made(self) -> list[FileRecord]:
        paths = sorted(self.after.keys() - self.before.keys())
        return [FileRecord(path=path, new_folder=path, new_folder_mode=_unlocked(self.after[path])) for path in paths]

    def removed(self) -> list[FileRecord]:
        paths = sorted(self.before.keys() - self.after.keys(), reverse=True)
        return [FileRecord(path=path, old_folders={path: _unlocked(self.before[path])}) for path in paths]

    def opened(self) -> list[FileRecord]:
        """Gives the changes of mode that leave the owner all permissions, the outermost first."""
        return [_mode_change(path, old, new) for path, old, new in self._modes() if new == _unlocked(new)]

    def closed(self) -> list[FileRecord]:
        """Gives the other changes of mode, the innermost first."""
        return [_mode_change(path, old, new) for path, old, new in reversed(self._modes()) if new != _unlocked(new)]

    def _modes(self) -> list[tuple[str, int, int]]:
        old = {path: _unlocked(mode) for path, mode in self.after.items()} | self.before
        new = {path: _unlocked(mode) for path, mode in self.before.items()} | self.after
        return sorted((path, old[path], new[path]) for path in old if old[path] != new[path])


def _unlocked(mode: int) -> int:
    return mode | stat.S_IRWXU


def _mode_change(path: str, old: int, new: int) -> FileRecord:
    return FileRecord(path=path, old_folders={path: old}, new_folder_mode=new)
