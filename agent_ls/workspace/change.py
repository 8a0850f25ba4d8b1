"""Describes a proposed change: what it would do, how it looks, and what is left if only some hunks are accepted."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from agent_ls.protocol.events import FileDiff
from agent_ls.protocol.methods import HunkView, ProposedFile
from agent_ls.workspace.abridging import abridged, bounded_diff
from agent_ls.workspace.diff import Hunk, apply_hunks, find_hunks
from agent_ls.workspace.disk import Content
from agent_ls.workspace.roots import Roots

Landed = Literal["saved", "buffer", "unconfirmed"]


@dataclass(frozen=True)
class FileChange:
    path: Path
    before: Content | None
    after: Content | None
    new_path: Path | None = None
    """With it the file is moved as it is, and `before` and `after` are None."""
    dictated: bool = field(default=False, compare=False)
    """The model has written all of the new text itself."""
    landed: Landed = field(default="saved", compare=False)
    """Once applied, it says whether the disk has the change, or only the editor's buffer, or perhaps neither."""

    def inverse(self) -> "FileChange":
        """Gives the change that takes this one back."""
        return FileChange(self.new_path or self.path, self.after, self.before, self.new_path and self.path)

    def new_place_of(self, folder: Path) -> Path | None:
        """Says where a folder goes, if this file is moved along with it."""
        return self.new_path and self.new_path.parents[len(self.path.relative_to(folder).parts) - 1]

    def landed_as(self, landed: Landed) -> "FileChange":
        return replace(self, landed=landed)

    @property
    def kind(self) -> Literal["edit", "create", "delete", "rename"]:
        if self.new_path:
            return "rename"
        if self.before is None:
            return "create"
        return "delete" if self.after is None else "edit"

    @property
    def old_text(self) -> str:
        return (self.before.text if self.before else None) or ""

    @property
    def new_text(self) -> str:
        return (self.after.text if self.after else None) or ""

    @cached_property
    def hunks(self) -> list[Hunk]:
        return [] if self.new_path else find_hunks(self.old_text, self.new_text)

    @cached_property
    def shown(self) -> tuple[list[str], list[Hunk]]:
        """The old lines and the hunks are as a screen and the log get them, with very long lines shortened."""
        return abridged(self.old_text, self.hunks) if self.hunks else ([], [])

    def describe(self, roots: Roots) -> FileDiff:
        name = roots.name(self.path)
        old = f"a/{name}" if self.before else "/dev/null"
        new = f"b/{name}" if self.after else "/dev/null"
        return FileDiff(
            uri=self.path.as_uri(),
            path=name,
            kind=self.kind,
            new_uri=self.new_path.as_uri() if self.new_path else None,
            new_path=roots.name(self.new_path) if self.new_path else None,
            diff=f"--- {old}\n+++ {new}\n{bounded_diff(*self.shown)}" if self.hunks else "",
        )


@dataclass(frozen=True)
class Change:
    files: tuple[FileChange, ...]
    emptied: tuple[Path, ...] = ()
    """These folders are removed afterwards, as far as they are empty."""
    folders: Mapping[Path, int] = field(default_factory=dict)
    """These folders must exist afterwards, each with its mode."""
    exact: bool = False
    """A file that has changed meanwhile is refused, where otherwise the change would be carried over."""
    origin: str | None = None
    """If the model has not written the change itself, this sentence tells it who has."""
    renamed: tuple[str, str] | None = None
    """It gives a symbol a new name. These are the old one and the new."""
    warnings: tuple[str, ...] = ()
    """The user sees these when asked, and the model with the result."""
    is_unverified: bool = False
    """It rests on a guess, so the user is asked in any mode."""

    @classmethod
    def of(cls, path: Path, before: Content | None, after: Content | None) -> "Change":
        return cls((FileChange(path, before, after),))

    @property
    def paths(self) -> list[Path]:
        return [path for file in self.files for path in (file.path, file.new_path) if path]

    @cached_property
    def hunk_ids(self) -> list[list[str]]:
        """Returns the ids of each file's hunks. A file with no lines to show counts as one hunk."""
        ids, count = [], 0
        for file in self.files:
            ids.append([str(count + n + 1) for n in range(len(file.hunks) or 1)])
            count += len(ids[-1])
        return ids

    def preview(self, roots: Roots) -> list[ProposedFile]:
        return [
            ProposedFile(
                **dict(file.describe(roots)),
                hunks=_hunk_views(file, ids),
                old_text="".join(file.shown[0]) if file.hunks else None,
                new_text=apply_hunks("".join(file.shown[0]), file.shown[1]) if file.hunks else None,
            )
            for file, ids in zip(self.files, self.hunk_ids, strict=True)
        ]

    def only(self, accepted: Collection[str]) -> "Change":
        files = []
        for file, ids in zip(self.files, self.hunk_ids, strict=True):
            if all(hunk_id in accepted for hunk_id in ids):
                files.append(file)
            elif file.before and any(hunk_id in accepted for hunk_id in ids):
                hunks = [hunk for hunk, hunk_id in zip(file.hunks, ids, strict=True) if hunk_id in accepted]
                after = file.before.with_text(apply_hunks(file.old_text, hunks))
                files.append(replace(file, after=after, dictated=False))
        return replace(self, files=tuple(files))


def _hunk_views(file: FileChange, ids: list[str]) -> list[HunkView]:
    lines, hunks = file.shown
    views, shift = [], 0
    for hunk, hunk_id in zip(hunks or [Hunk(0, 0, ())], ids, strict=True):
        views.append(
            HunkView(
                id=hunk_id,
                old_start=hunk.start + 1,
                old_lines=hunk.end - hunk.start,
                new_start=hunk.start + shift + 1,
                new_lines=len(hunk.lines),
                diff=bounded_diff(lines, [hunk], shift) if file.hunks else "",
            )
        )
        shift += hunk.growth
    return views
