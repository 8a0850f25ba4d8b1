"""Finds what the workspace shares with other places through hard links. Writing into it would change those too."""

import os
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from agent_ls.workspace.ignoring import entries_of
from agent_ls.workspace.inventory import Inventory

_SAMPLE = 300
_FILES_OF_A_FOLDER = 2
_LEAST_SHARE = 0.1
"""Some packages link one of their own programs. A package manager that links does so with nearly every file."""
_MOST_PARTS = 50


def shared_with_the_outside(inventory: Inventory) -> list[str]:
    parts = (part for folder in inventory.disposable if _holds_dependencies(folder) for part in _parts_of(folder))
    return [*_files_with_links_elsewhere(inventory), *filter(_is_linked, parts)]


def _files_with_links_elsewhere(inventory: Inventory) -> list[str]:
    names = defaultdict[tuple[int, int, int], list[str]](list)
    for path, status in inventory.files.items():
        if status.st_nlink > 1:
            names[status.st_dev, status.st_ino, status.st_nlink].append(path)
    return [path for (_, _, links), paths in names.items() if len(paths) < links for path in paths]


def _holds_dependencies(folder: str) -> bool:
    return os.path.basename(folder) == "node_modules" or os.path.exists(f"{folder}/pyvenv.cfg")


def _parts_of(folder: str) -> list[str]:
    """Tools keep their caches beside the packages, so the folder itself stays writable where that takes few mounts."""
    parts = [entry.path for entry in entries_of(folder) if entry.is_dir(follow_symlinks=False)]
    return parts if len(parts) <= _MOST_PARTS else [folder]


def _is_linked(folder: str) -> bool:
    counts = list(islice(_link_counts(folder), _SAMPLE))
    return sum(count > 1 for count in counts) > _LEAST_SHARE * len(counts)


def _link_counts(folder: str) -> Iterator[int]:
    """Takes a few files from each folder, the nearest first, so that no single package fills the sample."""
    waiting = deque([folder])
    while waiting:
        entries = entries_of(waiting.popleft())
        waiting += (each.path for each in entries if each.is_dir(follow_symlinks=False) and each.name != "__pycache__")
        for file in islice((each for each in entries if each.is_file(follow_symlinks=False)), _FILES_OF_A_FOLDER):
            with suppress(OSError):
                yield file.stat().st_nlink
