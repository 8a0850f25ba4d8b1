"""The file changes that a conversation has made, by its own tools and by commands alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from agent_ls.agent.conversation import Conversation
from agent_ls.protocol.events import ChangeJournaled, ChangesObserved, Entry, FileRecord, FilesRestored, ToolResult
from agent_ls.protocol.log import standing
from agent_ls.store.copies import Copies
from agent_ls.workspace import disk
from agent_ls.workspace.change import FileChange
from agent_ls.workspace.disk import Content
from agent_ls.workspace.roots import Roots, looks_secret


@dataclass(frozen=True)
class RecordedChange:
    seq: int
    record: FileRecord
    copies: Copies = field(compare=False)
    is_certain: bool = True
    """A change is not certain if nobody has seen it arrive: the journal is written before the file."""
    may_be_the_users: bool = False

    @cached_property
    def file(self) -> FileChange:
        """Reads the stored copies, which blocks and may raise StoreError."""
        record = self.record
        if record.new_path:
            return FileChange(Path(record.path), None, None, Path(record.new_path))
        return FileChange(Path(record.path), self.copies.load(record.before), self.copies.load(record.after))

    @property
    def is_of_a_folder(self) -> bool:
        return not (self.record.before or self.record.after or self.record.new_path)

    @property
    def folder_modes(self) -> tuple[int, int] | None:
        """Gives the old mode and the new one, if all that the change does is to change the mode of a folder."""
        record = self.record
        if record.old_folders and record.new_folder_mode is not None:
            return record.old_folders[record.path], record.new_folder_mode
        return None

    def lies_in(self, places: Iterable[str | Path]) -> bool:
        paths = [Path(path) for path in (self.record.path, self.record.new_path) if path]
        return any(path.is_relative_to(place) for place in places for path in paths)


def changes_made(
    conversation: Conversation, since_seq: int = 0, supposing: Sequence[Entry] = ()
) -> list[RecordedChange]:
    """Lists the changes that stand. Those of a retried answer do, because only its messages were taken back."""
    return _changes_in(standing([*conversation.entries, *supposing], ["undo"]), conversation.copies, since_seq)


def changes_taken_back(conversation: Conversation) -> list[RecordedChange]:
    in_place = {id(each.record) for each in changes_made(conversation)}
    without_undos = (entry for entry in conversation.entries if not isinstance(entry.event, FilesRestored))
    return [each for each in _changes_in(without_undos, conversation.copies) if id(each.record) not in in_place]


def _changes_in(entries: Iterable[Entry], copies: Copies, since_seq: int = 0) -> list[RecordedChange]:
    by_call: list[list[RecordedChange]] = []
    open_calls: dict[str, list[RecordedChange]] = {}
    for entry in entries:
        event, seq = entry.event, entry.seq
        if seq < since_seq:
            continue
        if isinstance(event, ChangeJournaled):  # All that there is of a call during which the process died.
            if event.call_id not in open_calls:
                by_call.append(open_calls.setdefault(event.call_id, []))
            open_calls[event.call_id].append(RecordedChange(seq, event.file, copies, is_certain=False))
        elif isinstance(event, ToolResult) and event.call_id in open_calls:
            records = event.records or []
            open_calls.pop(event.call_id)[:] = [
                RecordedChange(seq, each, copies, not each.unconfirmed) for each in records
            ]
        elif isinstance(event, ChangesObserved):
            in_doubt = bool(event.during_jobs)
            by_call.append([RecordedChange(seq, each, copies, may_be_the_users=in_doubt) for each in event.files])
        elif isinstance(event, FilesRestored):
            for made in by_call:
                made[:] = [each for each in made if each.seq < event.from_seq or not each.lies_in(event.paths)]
    return [each for made in by_call for each in made]


def is_unchanged(one: Content | None, other: Content | None) -> bool:
    """Compares the contents, and the modes too where both have one."""
    modes = {content.mode for content in (one, other) if content and content.mode is not None}
    return disk.same(one, other) and len(modes) < 2


def net_changes(made: Iterable[RecordedChange]) -> list[FileChange]:
    """Gives one change for each file that git does not ignore. It blocks.

    What someone else changed in between parts two of ours, so it is not shown.
    """
    changes: list[FileChange] = []
    latest: dict[Path, int] = {}
    for file in (each.file for each in made if not (each.record.ignored or each.is_of_a_folder)):
        position = latest.pop(file.path, None)
        if position is not None and not file.new_path and disk.same(changes[position].after, file.before):
            changes[position] = replace(changes[position], after=file.after)
        else:
            position = len(changes)
            changes.append(file)
        if not file.new_path:
            latest[file.path] = position
    return [file for file in changes if file.new_path or not is_unchanged(file.before, file.after)]


def as_diff(files: Iterable[FileChange], roots: Roots) -> str:
    parts = []
    for shown in (file.describe(roots) for file in files):
        lines = "" if looks_secret(shown.path) else shown.diff  # A short secret has no mask.
        if shown.new_path:
            lines = f"rename from {shown.path}\nrename to {shown.new_path}\n"
        parts.append(lines or f"{shown.kind} {shown.path} (no lines to show)\n")
    return "".join(parts)
