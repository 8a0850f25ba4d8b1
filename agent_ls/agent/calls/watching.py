"""Finds out what a call does to the workspace, by a checkpoint before it and another after it."""

import asyncio
import os
import stat
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from agent_ls.agent.conversation import Conversation
from agent_ls.agent.run import Run
from agent_ls.cancelling import to_the_end
from agent_ls.errors import StoreError, os_errors_as
from agent_ls.protocol.events import ChangesObserved, FileRecord
from agent_ls.sandbox.new_repositories import NewRepositories
from agent_ls.store.checkpoints import Checkpoint, Checkpoints, Held
from agent_ls.store.copies import Copies
from agent_ls.store.differences import Differences
from agent_ls.store.objects import CHECKPOINT
from agent_ls.wording import listed
from agent_ls.workspace import disk
from agent_ls.workspace.access import is_locked, unlock
from agent_ls.workspace.git import Git, Repository, repositories
from agent_ls.workspace.inventory import Inventory
from agent_ls.workspace.programs import program_outside
from agent_ls.workspace.roots import Roots


@dataclass(frozen=True)
class Observed:
    changed: list[str] = field(default_factory=list)
    """The files that git ignores are not named here."""
    warnings: list[str] = field(default_factory=list)
    """The warnings are for the user and the model alike."""


@dataclass(frozen=True)
class _Pending:
    """These files stand for a watch that has not been recorded yet, so that it outlasts a crash."""

    checkpoint: Path

    @classmethod
    def of(cls, conversation: Conversation) -> "_Pending":
        return cls(conversation.copies.objects.claims / f"{conversation.id}{CHECKPOINT}")

    @property
    def death_mark(self) -> Path:
        return self.checkpoint.with_suffix(".ended")

    def clear(self) -> None:
        for path in (self.checkpoint, self.death_mark):
            with suppress(OSError):
                path.unlink()


class Watch:
    def __init__(self, run: Run, call_id: str | None) -> None:
        self._run, self._call_id = run, call_id
        self._copies, self._roots = run.conversation.copies, run.workspace.roots
        self._pending = _Pending.of(run.conversation)
        self._before = Checkpoint()
        self._stop = threading.Event()
        self._refs: list[tuple[Repository, dict[str, str]]] = []
        self._saves: dict[Path, disk.Content] = {}
        self._new_repositories: NewRepositories | None = None
        self._git = Git(program_outside("git", self._roots))
        self.inventory = Inventory()
        """This is the inventory of the latest checkpoint."""

    @property
    def death_mark(self) -> Path:
        """A command's supervisor makes this file if agent-ls dies."""
        return self._pending.death_mark

    async def begin(self) -> None:
        """Takes the first checkpoint, or raises StoreError."""
        await record_unfinished_watch(self._run.conversation, self._roots, self._run.turn.emit)
        if problem := self._run.conversation.problem:
            raise StoreError(problem)
        taking = asyncio.ensure_future(asyncio.to_thread(self._take_first))
        try:
            await asyncio.shield(taking)
        except asyncio.CancelledError:
            self._stop.set()  # The first checkpoint of a large workspace takes many seconds.
            with suppress(StoreError):
                await to_the_end(taking)
            self._pending.clear()
            raise
        self._run.workspace.buffers.on_save.append(self._note_save)

    def expect_a_confined_command(self) -> None:
        """Makes the watch distrust any repository that appears from now on."""
        self._new_repositories = NewRepositories(self._git, self.inventory.git_entries)

    async def end(self) -> Observed:
        self._run.workspace.buffers.on_save.remove(self._note_save)
        try:
            records, observed = await asyncio.to_thread(self._compare)
        except StoreError as error:
            with suppress(OSError):
                self.death_mark.touch()
            return Observed(warnings=[f"{error} /undo covers this call once that works again."])
        if records:
            during_jobs = None if self._call_id else True
            self._run.turn.emit(ChangesObserved(call_id=self._call_id, files=records, during_jobs=during_jobs))
            existed = {Path(each.path): each.before is not None for each in records if each.before or each.after}
            self._run.workspace.tell_of_changes(existed)
        self._pending.clear()
        return observed

    def _take_first(self) -> None:
        checkpoints = _checkpoints(self._copies, self._roots)
        self._before, self.inventory = checkpoints.take(keep_as=self._pending.checkpoint, stop=self._stop)
        self._run.secrets.learn_files(self.inventory.secrets)
        found = repositories(self._git, self.inventory.git_entries, self._roots)
        self._refs = [(repository, repository.refs()) for repository in found]

    def _note_save(self, path: Path) -> None:
        """What the user saves meanwhile is theirs, so it counts as having been there before."""
        with suppress(OSError):
            if self._roots.contains(path) and (content := disk.read(path)):
                self._saves[path] = content

    def _compare(self) -> tuple[list[FileRecord], Observed]:
        was_confined = self._new_repositories is not None
        after, self.inventory = _checkpoints(self._copies, self._roots).take(also=self._before.files)
        unlocked = self._unlock(after) if was_confined else []
        if unlocked:
            after, self.inventory = _checkpoints(self._copies, self._roots).take(also=self._before.files)
        self._run.secrets.learn_files(self.inventory.secrets)
        saved = {}
        for path, content in self._saves.items():
            is_held = str(path) in after.files or str(path) in self._before.files
            if is_held and (copy := self._copies.keep(content)):
                saved[str(path)] = Held(copy.digest, stat.S_IFREG | (content.mode or 0), 0, 0, 0, 0).line
        differences = Differences(replace(self._before, files=self._before.files | saved), after, was_confined)
        records = _claimed(differences.records(), self._copies)
        files = (record.path for record in records if (record.before or record.after) and not record.ignored)
        warnings = [*self._lost_refs(differences.moves), *self._disarm_new_repositories()]
        if unlocked:
            names = listed(map(self._roots.name, unlocked))
            warnings.append(f"It made {names} unreadable. The owner's access was restored, because /undo needs it.")
        if beyond := differences.beyond_undo():
            names = listed(map(self._roots.name, beyond))
            warnings.append(f"/undo does not cover {names}: too large for a checkpoint, or unreadable.")
        return records, Observed(list(map(self._roots.name, dict.fromkeys(files))), warnings)

    def _unlock(self, after: Checkpoint) -> list[str]:
        """What runs unasked must not put work out of a checkpoint's reach."""
        if not any(map(is_locked, (*map(str, self._roots.folders), *after.unheld))):
            return []
        return unlock([*self._before.folders, *self._before.files])

    def _disarm_new_repositories(self) -> list[str]:
        renamed = self._new_repositories.disarm(self.inventory.git_entries) if self._new_repositories else []
        return [
            f"It made a repository whose hooks or config could run code. Its .git is now {self._roots.name(path)}."
            for path in renamed
        ]

    def _lost_refs(self, moves: dict[str, str]) -> list[str]:
        warnings = []
        for repository, earlier in self._refs:
            place = "" if self._roots.primary.is_relative_to(repository.work_tree) else repository.work_tree
            where = f" in {self._roots.name(place)}" if place else ""
            if new_place := moves.get(str(repository.work_tree / ".git")):
                repository = Repository.at(self._git, Path(new_place)) or repository
            if repository.folder.exists():
                warnings += [f"It {loss}{where}." for loss in repository.losses_since(earlier)]
            elif earlier:
                warnings.append(f"The git repository{where} is no longer there, and /undo does not cover that.")
        return warnings


async def record_unfinished_watch(
    conversation: Conversation, roots: Roots, emit: Callable[[ChangesObserved], None]
) -> None:
    """Records a watch during which agent-ls died or the disk filled up. Raises StoreError."""
    pending = _Pending.of(conversation)
    if not os.path.exists(pending.checkpoint):
        return
    if records := await asyncio.to_thread(_changes_until_the_end, conversation.copies, roots, pending):
        emit(ChangesObserved(files=records))
    pending.clear()


def _changes_until_the_end(copies: Copies, roots: Roots, pending: _Pending) -> list[FileRecord]:
    if (before := Checkpoint.read(pending.checkpoint)) is None:
        return []
    after, _ = _checkpoints(copies, roots).take(also=before.files)
    records = Differences(before, after).records()
    with suppress(FileNotFoundError):
        ended_at = pending.death_mark.stat().st_mtime_ns
        later = {path for path, line in after.files.items() if Held.parse(line).changed_at > ended_at}
        records = [record for record in records if record.path not in later]
    return _claimed(records, copies)


def _checkpoints(copies: Copies, roots: Roots) -> Checkpoints:
    with suppress(OSError):  # Taking the checkpoint then fails, and says why.
        copies.prepare()
    return Checkpoints(copies.objects, roots)


def _claimed(records: list[FileRecord], copies: Copies) -> list[FileRecord]:
    with os_errors_as(StoreError, f"Cannot store a checkpoint in {copies.objects.folder}"):
        if records:
            copies.claim(records)
    return records
