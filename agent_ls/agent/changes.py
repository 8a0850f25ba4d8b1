"""The file changes that a conversation has made: as one diff, and taken back."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from agent_ls.agent.conversation import Conversation
from agent_ls.errors import ToolError
from agent_ls.protocol.events import ChangeJournaled, FileRecord, ToolResult
from agent_ls.protocol.log import standing
from agent_ls.store.copies import Copies
from agent_ls.workspace import disk
from agent_ls.workspace.apply import apply_change
from agent_ls.workspace.change import Change, FileChange
from agent_ls.workspace.disk import Content
from agent_ls.workspace.roots import Roots
from agent_ls.workspace.workspace import Workspace


@dataclass(frozen=True)
class Made:
    file: FileChange
    record: FileRecord
    is_certain: bool
    """False without its call's result: the journal is written before the file."""


async def changes_made(conversation: Conversation, since_seq: int = 0) -> list[Made]:
    """Those of a retried answer count: its messages were taken back, and its changes were not."""
    by_call: list[list[tuple[FileRecord, bool]]] = []
    open_calls: dict[str, list[tuple[FileRecord, bool]]] = {}
    for entry in standing(conversation.entries, ["undo"]):
        event = entry.event
        if entry.seq < since_seq:
            continue
        if isinstance(event, ChangeJournaled):  # All that there is of a call during which the process died.
            if event.call_id not in open_calls:
                by_call.append(open_calls.setdefault(event.call_id, []))
            open_calls[event.call_id].append((event.file, False))
        elif isinstance(event, ToolResult) and event.call_id in open_calls:
            open_calls.pop(event.call_id)[:] = [(record, True) for record in event.records or []]

    def load(record: FileRecord, is_certain: bool) -> Made:
        before, after = map(conversation.copies.load, (record.before, record.after))
        new_path = Path(record.new_path) if record.new_path else None
        return Made(FileChange(Path(record.path), before, after, new_path), record, is_certain)

    return await asyncio.to_thread(lambda: [load(*each) for records in by_call for each in records])


async def _without_unmade(made: Sequence[Made], workspace: Workspace) -> list[Made]:
    """Leaves out an uncertain change if its file was still as before when it was next seen."""
    kept: list[Made] = []
    next_seen: dict[Path, Content | None] = {}
    for each in reversed(made):
        path = each.file.path
        if not each.is_certain and path not in next_seen:
            with suppress(ToolError):
                next_seen[path] = await workspace.read(path)
        if each.is_certain or path not in next_seen or not disk.same(next_seen[path], each.file.before):
            kept.append(each)
        next_seen |= {each.file.new_path or path: None} | {path: each.file.before}
    return kept[::-1]


def net_changes(made: Iterable[Made]) -> list[FileChange]:
    """One change for each file. What someone else changed in between parts two of ours, so it is not shown."""
    changes: list[FileChange] = []
    latest: dict[Path, int] = {}
    for file in (each.file for each in made):
        position = latest.pop(file.path, None)
        if position is not None and not file.new_path and disk.same(changes[position].after, file.before):
            changes[position] = replace(changes[position], after=file.after)
        else:
            position = len(changes)
            changes.append(file)
        if not file.new_path:
            latest[file.path] = position
    return [file for file in changes if file.new_path or not disk.same(file.before, file.after)]


@dataclass
class Undo:
    """Worked out in full before anything is touched."""

    workspace: Workspace
    steps: list[Change] = field(default_factory=list)
    refused: list[Path] = field(default_factory=list)
    """The files that have changed since."""
    taken_back: set[int] = field(default_factory=set)
    """The positions of the changes that are gone already: by hand, or by an undo that stopped."""
    _contents: dict[Path, Content | None] = field(default_factory=dict)
    """Each file as it will be after the steps so far."""

    @classmethod
    async def plan(cls, workspace: Workspace, made: Sequence[Made]) -> "Undo":
        undo = cls(workspace)
        for position in reversed(range(len(made))):
            await undo._add(made[position], made[: position + 1])
        return undo

    @property
    def effects(self) -> dict[Path, bool]:
        """For each file that ends up changed, whether it exists then."""
        existed: dict[Path, bool] = {}
        for file in (file for step in self.steps for file in step.files):
            existed.setdefault(file.path, file.before is not None)
            existed.setdefault(file.new_path or file.path, False)
        exists = {path: self._contents[path] is not None for path in sorted(existed)}
        return {path: now for path, now in exists.items() if now or existed[path]}

    async def apply(self, copies: Copies) -> None:
        """It needs no events: after a failure or a crash, planning again skips what is as it was."""

        async def journal(file: FileChange) -> None:
            await asyncio.to_thread(copies.record, file, {})

        try:
            for step in self.steps:
                await apply_change(self.workspace, step, journal)
        except ToolError as error:
            cause = str(error).replace(" Nothing was changed.", "")
            raise ToolError(f"{cause} The undo stopped there. /undo again goes on with it.") from error
        finally:
            copies.settle()

    async def _add(self, made: Made, so_far: Sequence[Made]) -> None:
        file = made.file
        path = file.new_path or file.path
        if path in self.refused or file.path in self.refused:
            return
        try:
            now, at_old_name = await self._read(path), await self._read(file.path) if file.new_path else None
        except ToolError:
            self.refused.append(path)
            return
        if disk.same(now, file.after) and (at_old_name is None or disk.same(at_old_name, file.before)):
            # With the file under both names, a move between file systems was cut short.
            back = FileChange(path, now, file.before, file.path if file.new_path else None)
            inverse: tuple[FileChange, ...] = (FileChange(path, now, None) if at_old_name else back,)
            self._contents |= {path: None} | {file.path: file.before}
        elif await self._is_as_before(file, so_far):
            inverse = ()  # Its folders may not be.
            self.taken_back.add(len(so_far) - 1)
        else:
            self.refused.append(file.path if now and at_old_name else path)
            return
        emptied = (Path(made.record.new_folder),) if made.record.new_folder else ()
        folders = {Path(folder): mode for folder, mode in (made.record.old_folders or {}).items()}
        self.steps.append(Change(inverse, emptied, folders, exact=True))

    async def _is_as_before(self, file: FileChange, so_far: Sequence[Made]) -> bool:
        """The user may have taken the change back by hand, along with earlier ones."""
        if file.new_path and await self._read(file.new_path):
            return False
        now = await self._read(file.path)
        earlier = [each.file.before for each in so_far if each.file.path == file.path]
        earlier += [None for each in so_far if each.file.new_path == file.path]
        return any(disk.same(now, content) for content in earlier)

    async def _read(self, path: Path) -> Content | None:
        if not self.workspace.roots.contains(path):
            raise ToolError(f"{path} is outside the workspace.")
        if path not in self._contents:
            self._contents[path] = await self.workspace.read(path)
        return self._contents[path]


async def changes_in_place(conversation: Conversation, workspace: Workspace) -> list[FileChange]:
    made = await _without_unmade(await changes_made(conversation), workspace)
    gone = (await Undo.plan(workspace, made)).taken_back
    return net_changes(each for position, each in enumerate(made) if position not in gone)


def as_diff(files: Iterable[FileChange], roots: Roots) -> str:
    parts = []
    for shown in (file.describe(roots) for file in files):
        renamed = shown.new_path and f"rename from {shown.path}\nrename to {shown.new_path}\n"
        parts.append(renamed or shown.diff or f"{shown.kind} {shown.path} (no lines to show)\n")
    return "".join(parts)
