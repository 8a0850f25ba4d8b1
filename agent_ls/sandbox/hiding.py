"""Hides files from a sandboxed command, by mounting stand-ins over them."""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent_ls.sandbox.cell import Cell
from agent_ls.workspace.git import Repository

STAND_IN = b"# The sandbox hides this file.\n"
"""It can be read, so that a program which loads `.env` still starts."""


@dataclass(frozen=True)
class Hider:
    cell: Cell
    folder: Path
    """The stand-ins are made here."""

    def hide(self, path: Path, stand_in: bytes = STAND_IN) -> Path | None:
        """Returns the file that stands in for it, if it is a file that could be seen."""
        mounts = self.cell.mounts
        if not (mounts.shows(path) and os.path.exists(path)):
            return None
        if path.is_dir():
            mounts.empty(path)
            return None
        file = self.folder / f"stand-in-{len(mounts)}-{os.stat(path).st_ino}"
        file.write_bytes(stand_in)
        mounts.put(file, path)
        return file

    def hide_secrets(self, secrets: Iterable[str], repositories: Sequence[Repository]) -> list[Path]:
        """Returns those that git does not track, and that it must be kept from adding.

        One that it tracks seems unchanged, so that no stand-in is ever committed. `git show` has that text anyway.
        """
        paths = {Path(os.path.realpath(secret)) for secret in secrets}
        tracked = {path: text for repository in repositories for path, text in _in_the_index(repository, paths).items()}
        for path in paths:
            text = tracked.get(path, STAND_IN)
            if not _holds(path, text) and (file := self.hide(path, text)):
                if path in tracked:
                    shutil.copymode(path, file)
                self.cell.reads.add(file, self.cell.roots.name(path))
        return sorted(paths - tracked.keys())


def _in_the_index(repository: Repository, paths: set[Path]) -> dict[Path, bytes]:
    top, texts = repository.work_tree, {}
    for name, digest in repository.tracked(path for path in paths if path.is_relative_to(top)).items():
        if (text := repository.run("cat-file", "blob", digest)) is not None:
            texts[top / name] = os.fsencode(text)
    return texts


def _holds(path: Path, text: bytes) -> bool:
    try:
        return path.stat().st_size == len(text) and path.read_bytes() == text
    except OSError:
        return False
