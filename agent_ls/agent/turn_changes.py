"""What one turn has changed, file by file, for the user's review."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from agent_ls.agent.changes import RecordedChange, changes_made, is_unchanged
from agent_ls.agent.conversation import Conversation
from agent_ls.protocol.events import ChangedFile, TurnChanges
from agent_ls.wording import plural
from agent_ls.workspace.change import FileChange
from agent_ls.workspace.disk import Content
from agent_ls.workspace.roots import Roots

MAX_FILES = 200
_FILES_IN_THE_TEXT = 20


@dataclass
class FileHistory:
    """These are a turn's changes to one file, which may have been moved on the way."""

    old_path: Path
    path: Path
    made: list[RecordedChange] = field(default_factory=list)

    @property
    def paths(self) -> list[Path]:
        names = (name for each in self.made for name in (each.record.path, each.record.new_path) if name)
        return list(map(Path, dict.fromkeys(names)))

    @property
    def contents(self) -> tuple[Content | None, Content | None] | None:
        """Gives the file before and after the turn, unless it was only moved. It blocks."""
        writes = [each for each in self.made if not each.record.new_path]
        return (writes[0].file.before, writes[-1].file.after) if writes else None

    def describe(self, roots: Roots) -> ChangedFile | None:
        """Gives None if the turn has left the file as it found it. It blocks."""
        before, after = self.contents or (None, None)
        net, is_moved = FileChange(self.path, before, after), self.old_path != self.path
        if is_unchanged(before, after) and (not is_moved or (self.contents and before is None)):
            return None
        is_shown_as_moved = is_moved and (self.contents is None or net.kind == "edit")
        return ChangedFile(
            uri=self.path.as_uri(),
            path=roots.name(self.path),
            kind="rename" if is_shown_as_moved else net.kind,
            old_path=roots.name(self.old_path) if is_shown_as_moved else None,
            added=sum(len(hunk.lines) for hunk in net.hunks),
            removed=sum(hunk.end - hunk.start for hunk in net.hunks),
        )


def histories(conversation: Conversation, turn_id: str) -> list[FileHistory]:
    """Leaves out what has been taken back, and what commands have done to files that git ignores."""
    seqs = {entry.seq for entry in conversation.entries if entry.turn_id == turn_id}
    by_path: dict[str, FileHistory] = {}
    found = []
    for each in changes_made(conversation, min(seqs)) if seqs else ():
        record = each.record
        if each.seq in seqs and not (record.ignored or each.is_of_a_folder):
            if record.path not in by_path:
                found.append(by_path.setdefault(record.path, FileHistory(Path(record.path), Path(record.path))))
            history = by_path[record.path]
            history.made.append(each)
            if record.new_path:
                history.path = Path(record.new_path)
                by_path[record.new_path] = by_path.pop(record.path)
    return found


def summary(found: Sequence[FileHistory], roots: Roots) -> TurnChanges | None:
    """It blocks."""
    files = list(filter(None, (each.describe(roots) for each in found[:MAX_FILES])))
    count = len(files) + len(found[MAX_FILES:])
    lines = [f"Changed {plural(count, 'file')}:", *map(_in_words, files[:_FILES_IN_THE_TEXT])]
    if count > _FILES_IN_THE_TEXT:
        lines.append(f"  and {count - _FILES_IN_THE_TEXT:,} more")
    return TurnChanges(files=files, text="\n".join(lines)) if files else None


def _in_words(file: ChangedFile) -> str:
    fate = {"edit": "", "create": " (new)", "delete": " (deleted)", "rename": f" (was {file.old_path})"}[file.kind]
    counts = f" +{file.added} -{file.removed}" if file.added or file.removed else ""
    return f"  {file.path}{fate}{counts}"
