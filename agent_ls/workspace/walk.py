"""Lists the files that belong to a project. Paths are strings here: a `Path` costs more than finding its file."""

import os
import stat
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from agent_ls.workspace.git import Git, Repository, enclosing_entry
from agent_ls.workspace.ignoring import CACHES_AND_DEPENDENCIES, Ignored, entries_of
from agent_ls.workspace.roots import Roots

SKIPPED_FOLDERS = CACHES_AND_DEPENDENCIES | {
    *(".git", ".hg", ".svn", "target", ".venv", "venv", ".gradle", ".next", ".idea", ".cache")
}


def walk(roots: Roots, start: Path, unwanted: Callable[[], set[str]] = set) -> Iterator[str]:
    """Gives the files under `start` in name order, a folder's own first. `start` itself is never skipped.

    `unwanted` is called as late as it can be, so that its answer can be worked out while git runs.
    """
    git, private = Git.outside(roots), set(map(str, roots.private))

    @cache
    def is_real_folder(path: str) -> bool:
        """The index may name a file whose folder has since become a link, which could lead anywhere."""
        parent, _, name = path.rpartition("/")
        is_barred = name in ("", "..", ".git") or path in private or os.path.islink(path)
        return path == str(start) or (not is_barred and is_real_folder(parent or "/"))

    entry = enclosing_entry(start)
    repository = Repository.at(git, entry) if entry else None
    listed = _listed_by_git(repository, start) if repository else None
    batches = _listed_by_walking(Ignored(git, roots, start), start) if listed is None else [listed]
    for batch in batches:
        for path in sorted(batch - unwanted() - private, key=_place):
            if _is_file_inside(roots, path) and is_real_folder(path.rpartition("/")[0] or "/"):
                yield path
            elif os.path.lexists(f"{path}/.git") and is_real_folder(path.removesuffix("/")):
                yield from walk(roots, Path(path), unwanted)


def _listed_by_git(repository: Repository, start: Path) -> set[str] | None:
    """Gives None if git fails or ignores `start`. A repository within this one is a single entry."""
    if start != repository.work_tree and repository.ignores(start):
        return None
    skipped = SKIPPED_FOLDERS - set(start.relative_to(repository.work_tree).parts)
    if (paths := repository.files(start, skipped)) is None:
        return None
    # A folder such as `src/target` holds source code if git tracks a file in it.
    folders = {path.rpartition("/")[0] for path in paths}
    in_use = skipped & {name for folder in folders for name in folder.removeprefix(str(start)).split("/")}
    return repository.files(start, skipped - in_use) if in_use else paths


def _listed_by_walking(ignored: Ignored, start: Path) -> Iterator[set[str]]:
    """Gives one folder's entries at a time. A repository is a single entry."""
    stack = [str(start)]
    while stack:
        folder = stack.pop()
        entries = entries_of(folder)
        if folder != str(start) and any(entry.name == ".git" for entry in entries):
            yield {folder}
            continue
        ignored.enter(folder, entries)
        kept = [entry for entry in entries if entry.path not in ignored.paths and entry.name != ".git"]
        subfolders = [entry for entry in kept if entry.is_dir(follow_symlinks=False)]
        yield {entry.path for entry in kept} - {entry.path for entry in subfolders}
        stack += [entry.path for entry in reversed(subfolders) if entry.name not in SKIPPED_FOLDERS]


def _place(path: str) -> tuple[str, str]:
    """Sorts by folder first. A NUL puts the subfolders of `a` before `a-b`."""
    folder, _, name = path.rpartition("/")
    return folder.replace("/", "\0"), name


def _is_file_inside(roots: Roots, path: str) -> bool:
    try:
        mode = os.lstat(path).st_mode
    except OSError:
        return False
    if stat.S_ISLNK(mode):
        return os.path.isfile(path) and roots.contains(Path(os.path.realpath(path)))
    return stat.S_ISREG(mode)
