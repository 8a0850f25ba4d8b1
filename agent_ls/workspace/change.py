"""A proposed change: what it would do, how it looks, and a part of it."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from agent_ls.protocol.events import FileDiff
from agent_ls.protocol.methods import HunkView, ProposedFile
from agent_ls.workspace.diff import Hunk, apply_hunks, find_hunks, split_lines, unified
from agent_ls.workspace.disk import Content
from agent_ls.workspace.roots import Roots

_PLACEHOLDER = re.compile(
    r"^\W*(?:\.\.\.|…)\W*$|\b(?:rest of|remaining|existing|previous|other)\b.*\b(?:code|file|content|unchanged|"
    r"functions|methods|implementation)\b|\b(?:remains?|stays?) (?:the same|unchanged)\b",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"\s*(?:#|//|/\*|--|<!--|\.\.\.|…)")


def placeholder_in(hunks: Sequence[Hunk]) -> str | None:
    """A comment such as "rest of the code" that stands where real lines were."""
    shrunk = (line for hunk in hunks if hunk.growth < 0 for line in hunk.lines)
    return next((line.strip() for line in shrunk if _COMMENT.match(line) and _PLACEHOLDER.search(line)), None)


@dataclass(frozen=True)
class FileChange:
    path: Path
    before: Content | None
    after: Content | None
    new_path: Path | None = None

    @property
    def kind(self) -> Literal["edit", "create", "delete", "rename"]:
        if self.new_path:
            return "rename"
        return "create" if self.before is None else "delete" if self.after is None else "edit"

    @property
    def old_text(self) -> str:
        return (self.before.text if self.before else None) or ""

    @property
    def new_text(self) -> str:
        return (self.after.text if self.after else None) or ""

    @cached_property
    def hunks(self) -> list[Hunk]:
        return [] if self.new_path else find_hunks(self.old_text, self.new_text)

    def describe(self, roots: Roots) -> FileDiff:
        name = roots.name(self.path)
        old, new = f"a/{name}" if self.before else "/dev/null", f"b/{name}" if self.after else "/dev/null"
        return FileDiff(
            uri=self.path.as_uri(),
            path=name,
            kind=self.kind,
            new_uri=self.new_path.as_uri() if self.new_path else None,
            new_path=roots.name(self.new_path) if self.new_path else None,
            diff=f"--- {old}\n+++ {new}\n{unified(split_lines(self.old_text), self.hunks)}" if self.hunks else "",
        )


@dataclass(frozen=True)
class Change:
    files: tuple[FileChange, ...]
    emptied: tuple[Path, ...] = ()
    """Folders to remove afterwards, as far as they are empty."""
    folders: Mapping[Path, int] = field(default_factory=dict)
    """Folders that must exist afterwards, each with its mode."""
    exact: bool = False
    """Refuse a file that has changed meanwhile, instead of carrying the change over."""

    @classmethod
    def of(cls, path: Path, before: Content | None, after: Content | None) -> "Change":
        return cls((FileChange(path, before, after),))

    @property
    def paths(self) -> list[Path]:
        return [path for file in self.files for path in (file.path, file.new_path) if path]

    @cached_property
    def hunk_ids(self) -> list[list[str]]:
        """For each file, its hunks' ids. A file with no lines to show counts as one hunk."""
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
                old_text=file.old_text if file.hunks else None,
                new_text=file.new_text if file.hunks else None,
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
                files.append(replace(file, after=file.before.with_text(apply_hunks(file.old_text, hunks))))
        return replace(self, files=tuple(files))


def _hunk_views(file: FileChange, ids: list[str]) -> list[HunkView]:
    lines, views, shift = split_lines(file.old_text), [], 0
    for hunk, hunk_id in zip(file.hunks or [Hunk(0, 0, ())], ids, strict=True):
        views.append(
            HunkView(
                id=hunk_id,
                old_start=hunk.start + 1,
                old_lines=hunk.end - hunk.start,
                new_start=hunk.start + shift + 1,
                new_lines=len(hunk.lines),
                diff=unified(lines, [hunk], shift) if file.hunks else "",
            )
        )
        shift += hunk.growth
    return views
