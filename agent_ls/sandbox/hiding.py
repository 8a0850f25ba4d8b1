"""Hides files from a sandboxed command, by mounting stand-ins over them."""

import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from agent_ls.sandbox.cell import Cell
from agent_ls.workspace.git import Repository

STAND_IN = b"# The sandbox hides this file.\n"
"""It can be read, so that a program which loads `.env` still starts."""


def hide(cell: Cell, path: Path, stand_in: bytes = STAND_IN) -> Path | None:
    """Returns the file that stands in for the path, if that is a file that could be seen."""
    if not (cell.mounts.shows(path) and os.path.exists(path)):
        return None
    if path.is_dir():
        cell.mounts.empty(path)
        return None
    file = cell.folder / f"stand-in-{len(cell.mounts)}-{os.stat(path).st_ino}"
    file.write_bytes(stand_in)
    cell.mounts.put(file, path)
    return file


def hide_secrets(cell: Cell, secrets: Iterable[str], repositories: Sequence[Repository]) -> list[Path]:
    """Returns the secret files that git does not track, and that it must be kept from adding.

    One that it tracks seems unchanged, so that no stand-in is ever committed. `git show` has that text anyway.
    """
    paths = {Path(os.path.realpath(secret)) for secret in secrets}
    tracked = {path: text for repository in repositories for path, text in _in_the_index(repository, paths).items()}
    for path in paths:
        text = tracked.get(path, STAND_IN)
        if not _holds(path, text) and (file := hide(cell, path, text)):
            if path in tracked:
                shutil.copymode(path, file)
            cell.reads.add(file, cell.roots.name(path))
    return sorted(paths - tracked.keys())


def _in_the_index(repository: Repository, paths: set[Path]) -> dict[Path, bytes]:
    top = repository.work_tree
    texts = {}
    for name, digest in repository.tracked(path for path in paths if path.is_relative_to(top)).items():
        if (text := repository.run("cat-file", "blob", digest)) is not None:
            texts[top / name] = os.fsencode(text)
    return texts


def _holds(path: Path, text: bytes) -> bool:
    try:
        return path.stat().st_size == len(text) and path.read_bytes() == text
    except OSError:
        return False
