"""Takes changes back, or makes them again, and keeps what the user has done since."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from agent_ls.agent.changes import RecordedChange, is_unchanged, net_changes
from agent_ls.errors import ToolError
from agent_ls.store.copies import Copies
from agent_ls.workspace import disk
from agent_ls.workspace.apply import apply_change
from agent_ls.workspace.buffers import OpenFile
from agent_ls.workspace.change import Change, FileChange
from agent_ls.workspace.diff import carry_over
from agent_ls.workspace.disk import Content
from agent_ls.workspace.landing import change_on_disk
from agent_ls.workspace.workspace import Workspace


@dataclass(frozen=True)
class _Step:
    """A step is one recorded change, in the direction in which it is to be made now."""

    made: RecordedChange
    file: FileChange
    emptied: tuple[Path, ...]
    folders: dict[Path, int]
    expected_mode: int | None = None
    """If this is set, the step only changes the mode of a folder, which should have this mode now."""

    @classmethod
    def back(cls, made: RecordedChange) -> "_Step":
        if made.folder_modes:
            old, new = made.folder_modes
            return cls(made, made.file, (), {made.file.path: old}, expected_mode=new)
        record = made.record
        folders = {Path(folder): mode for folder, mode in (record.old_folders or {}).items()}
        return cls(made, made.file.inverse(), (Path(record.new_folder),) if record.new_folder else (), folders)

    @classmethod
    def again(cls, made: RecordedChange) -> "_Step":
        if made.folder_modes:
            old, new = made.folder_modes
            return cls(made, made.file, (), {made.file.path: new}, expected_mode=old)
        record = made.record
        folders = {} if record.new_folder_mode is None else {Path(record.path): record.new_folder_mode}
        return cls(made, made.file, tuple(map(Path, record.old_folders or ())), folders)


@dataclass
class UndoPlan:
    """An undo or a redo is worked out in full before anything is touched."""

    workspace: Workspace
    changes: list[Change] = field(default_factory=list)
    conflicts: list[Path] = field(default_factory=list)
    """These files have changed since, in a way that cannot be kept."""
    left: list[Path] = field(default_factory=list)
    """Ignored files that conflict are left, because a log or a build changes all the time and must not hold an undo up.

    A new file that may be the only copy of something is left too.
    """
    merged: set[Path] = field(default_factory=set)
    needless: list[RecordedChange] = field(default_factory=list)
    """These changes are gone already, by hand or by an undo that stopped."""
    _contents: dict[Path, Content | None] = field(default_factory=dict)
    """This holds each file as it will be after the changes so far."""
    _moved_from: dict[Path, Path] = field(default_factory=dict)
    _goals: dict[Path, list[Content | None]] = field(default_factory=lambda: defaultdict(list))
    """This holds what the remaining steps would make of each file, the last first."""
    _first: dict[Path, Content | None] = field(default_factory=dict)
    _final: dict[Path, Content | None] = field(default_factory=dict)
    """These two hold each file as the steps expect to find it, and as they would leave it."""
    _emptied: set[Path] = field(default_factory=set)
    _folder_modes: dict[Path, int] = field(default_factory=dict)

    @classmethod
    async def to_undo(cls, workspace: Workspace, made: Sequence[RecordedChange]) -> "UndoPlan":
        return await cls(workspace)._of(await asyncio.to_thread(list, map(_Step.back, reversed(made))))

    @classmethod
    async def to_redo(cls, workspace: Workspace, made: Sequence[RecordedChange]) -> "UndoPlan":
        return await cls(workspace)._of(await asyncio.to_thread(list, map(_Step.again, made)))

    @property
    def effects(self) -> dict[Path, bool]:
        """Says, for each file that ends up changed, whether it exists then."""
        existed: dict[Path, bool] = {}
        exists: dict[Path, bool] = {}
        for file in (file for change in self.changes for file in change.files):
            existed.setdefault(file.path, bool(file.before or file.new_path))
            exists[file.path] = file.after is not None
            if file.new_path:
                existed.setdefault(file.new_path, False)
                exists[file.new_path] = True
        return {path: exists[path] for path in sorted(exists) if exists[path] or existed[path]}

    async def apply(self, copies: Copies) -> None:
        """Makes the changes. That needs no events: after a failure or a crash, planning again skips what is done."""

        async def journal(file: FileChange) -> None:
            await asyncio.to_thread(copies.record, file, {})

        try:
            for change in self.changes:
                await apply_change(self.workspace, change, journal)
        finally:
            copies.settle()

    async def catch_the_disk_up(self) -> list[Path]:
        """The user may have undone a saved edit in the buffer alone. Returns the files whose disk is still behind."""
        behind = []
        for path, wanted in self._final.items():
            opened = self.workspace.buffers.get(path)
            if not (opened and opened.dirty and wanted) or wanted.from_buffer or path in self.conflicts:
                continue
            saved = await self.workspace.read_disk(path)
            if disk.same(saved, wanted):
                continue
            if disk.same(opened.content, wanted) and disk.same(saved, self._first[path]):
                await self._save(opened, FileChange(path, saved, wanted))
            else:
                behind.append(path)
        return behind

    async def _save(self, opened: OpenFile, file: FileChange) -> None:
        """Saves through the editor, so that it knows. The editor's bytes may differ from those that the file had."""
        if self.workspace.editor:
            await self.workspace.editor.save(opened.buffer)
        saved = await self.workspace.read_disk(file.path)
        if not disk.same(saved, file.after) and opened.text == file.new_text:
            with suppress(disk.Overtaken):
                await change_on_disk(FileChange(file.path, saved, file.after), exact=False)

    async def _of(self, steps: list[_Step]) -> "UndoPlan":
        for file in (step.file for step in reversed(steps) if not step.made.is_of_a_folder):
            self._goals[file.path].append(file.after)
            self._first[file.path] = file.before
            self._final.setdefault(file.path, file.after)
        for step in steps:
            await self._add(step)
        return self

    async def _add(self, step: _Step) -> None:
        file = step.file
        files: tuple[FileChange, ...] = ()
        if not all(map(self.workspace.roots.contains, (file.path, file.new_path or file.path))):
            self.conflicts.append(file.path)
            return
        if step.made.record.stays:
            self.left.append(file.path)
            return
        if step.expected_mode is not None and self._folder_mode(file.path) != step.expected_mode:
            return  # The user has changed its mode since, or removed it.
        if not step.made.is_of_a_folder:
            found = await self._change_for(step)
            if found is None:
                return
            files = found
            if not files:
                self.needless.append(step.made)  # Its folders may not be.
        self._emptied.update(step.emptied)
        self._folder_modes.update(step.folders)
        self.changes.append(Change(files, step.emptied, step.folders, exact=True))

    async def _change_for(self, step: _Step) -> tuple[FileChange, ...] | None:
        """Gives no change if the step is done already, and None if it cannot be done."""
        file = step.file
        refused = self.left if step.made.record.ignored else self.conflicts
        found = None
        if file.path not in refused:
            with suppress(ToolError):
                found = await (self._move(file, file.new_path) if file.new_path else self._write(file, step.made))
            if found is None:
                refused.append(file.new_path if file.new_path and await self._exists(file.new_path) else file.path)
        self._goals[file.path].pop()
        return found

    async def _move(self, file: FileChange, new_path: Path) -> tuple[FileChange, ...] | None:
        """What the user has written in the file moves along."""
        if not await self._exists(file.path):
            return () if await self._exists(new_path) or None in self._goals[new_path] else None
        if await self._exists(new_path):
            content = await self._read(file.path)
            if not disk.same(content, await self._read(new_path)):
                return None
            self._contents[file.path] = None  # A move between file systems was cut short.
            return (FileChange(file.path, content, None),)
        if file.path in self._contents:
            self._contents[new_path] = self._contents[file.path]
        else:
            self._contents.pop(new_path, None)
            self._moved_from[new_path] = self._moved_from.get(file.path, file.path)
        self._contents[file.path] = None
        return (file,)

    async def _write(self, file: FileChange, made: RecordedChange) -> tuple[FileChange, ...] | None:
        now, wanted = await self._read(file.path), file.after
        if not disk.same(now, file.before):
            # The user may have done it by hand, along with later steps.
            if any(disk.same(now, goal) for goal in self._goals[file.path]):
                return ()
            wanted = await asyncio.to_thread(_carried_over, file, now) if made.is_certain else None
            if wanted is None:
                return None
            self.merged.add(file.path)
        if now and wanted and file.before and file.after:
            changes_mode = None not in (file.before.mode, file.after.mode) and file.before.mode != file.after.mode
            wanted = wanted.with_mode(file.after.mode if changes_mode else now.mode)
        self._contents[file.path] = wanted
        return () if is_unchanged(now, wanted) else (FileChange(file.path, now, wanted),)

    def _folder_mode(self, path: Path) -> int | None:
        return self._folder_modes[path] if path in self._folder_modes else disk.folder_mode(path)

    async def _exists(self, path: Path) -> bool:
        if path in self._contents:
            return self._contents[path] is not None
        return path in self._moved_from or (path not in self._emptied and await self.workspace.exists(path))

    async def _read(self, path: Path) -> Content | None:
        if path not in self._contents:
            is_below_a_removed_link = any(self._contents.get(folder, "") is None for folder in path.parents)
            is_gone = (path in self._emptied and path.is_dir()) or (is_below_a_removed_link and path.resolve() != path)
            self._contents[path] = None if is_gone else await self.workspace.read(self._moved_from.get(path, path))
        return self._contents[path]


def _carried_over(file: FileChange, now: Content | None) -> Content | None:
    if now is None or now.text is None or not all(side and side.text is not None for side in (file.before, file.after)):
        return None
    merged = carry_over(file.old_text, file.new_text, now.text)
    return None if merged is None else now.with_text(merged)


async def changes_in_place(made: Sequence[RecordedChange], workspace: Workspace) -> list[FileChange]:
    """Gives the net changes, without those that never arrived, or were taken back by hand."""
    made = await _without_unmade([each for each in made if not each.record.ignored], workspace)
    gone = set(map(id, (await UndoPlan.to_undo(workspace, made)).needless))
    return net_changes(each for each in made if id(each) not in gone)


async def _without_unmade(made: Sequence[RecordedChange], workspace: Workspace) -> list[RecordedChange]:
    """Leaves out an uncertain change if its file was still as before when it was next seen."""
    kept: list[RecordedChange] = []
    next_seen: dict[Path, Content | None] = {}
    files = await asyncio.to_thread(lambda: [each.file for each in made])
    for each, file in reversed(list(zip(made, files, strict=True))):
        if file.new_path:  # Planning an undo finds out whether a rename was made.
            kept.append(each)
            next_seen.pop(file.path, None)
            if file.new_path in next_seen:
                next_seen[file.path] = next_seen[file.new_path]
            next_seen[file.new_path] = None
            continue
        if not each.is_certain and file.path not in next_seen:
            with suppress(ToolError):
                next_seen[file.path] = await workspace.read(file.path)
        if each.is_certain or file.path not in next_seen or not disk.same(next_seen[file.path], file.before):
            kept.append(each)
        next_seen[file.path] = file.before
    return kept[::-1]
