"""Sorts all that is in the workspace by what a checkpoint does with it. Paths are strings, which is quicker."""

import os
import stat
from collections import deque
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from agent_ls.errors import StoreError
from agent_ls.workspace import disk
from agent_ls.workspace.git import Git, repositories
from agent_ls.workspace.ignoring import CACHES_AND_DEPENDENCIES, Ignored, entries_of
from agent_ls.workspace.roots import Roots, is_secret_name

MAX_FILES = 200_000
MAX_FILE_BYTES = 20 * 10**6
MAX_BYTES = 10**9
MAX_IGNORED_FOLDER_FILES = 1000
MAX_IGNORED_FOLDER_BYTES = 50 * 10**6
MAX_SEARCHED_FOR_SECRETS = 20_000

_CODE_SUFFIXES = (".py", ".ipynb")
_BUILD_OUTPUT = frozenset(
    {"build", "_build", "dist", "target", "obj", "vendor", "deps", "coverage", "htmlcov", "Pods", ".build"}
    | {".cache", ".gradle", ".next", ".nuxt", ".turbo", ".svelte-kit", ".parcel-cache", ".dart_tool", ".yarn"}
)
"""Such a name counts only for a folder that is ignored, and too large to hold."""
_OTHER_REPOSITORIES = frozenset({".hg", ".svn", ".jj"})
_NEVER_SEARCHED = CACHES_AND_DEPENDENCIES | _OTHER_REPOSITORIES | {".git"}


@dataclass
class Inventory:
    files: dict[str, os.stat_result] = field(default_factory=dict)
    """A checkpoint holds these files and links."""
    folders: dict[str, int] = field(default_factory=dict)
    """A checkpoint holds these folders, each with its mode."""
    ignored: set[str] = field(default_factory=set)
    """These files and folders are held, although git ignores them."""
    unheld: list[str] = field(default_factory=list)
    """These paths are too large to hold, or cannot be read. They may be the only copy of someone's work."""
    disposable: list[str] = field(default_factory=list)
    """These folders hold build output, caches and installed dependencies, which can be made again."""
    secrets: list[str] = field(default_factory=list)
    git_entries: list[str] = field(default_factory=list)
    """This lists each `.git`, whether it is a folder or a file."""


def take_inventory(roots: Roots, known_as_work: Container[str] = ()) -> Inventory:
    """A folder that is `known_as_work` does not become a cache because something marks it as one."""
    found, git = Inventory(), Git.outside(roots)
    private = set(map(str, roots.private))
    for root in roots.outermost:
        if (mode := disk.folder_mode(root)) is not None:
            found.folders[str(root)] = mode
        _take_tree(found, str(root), Ignored(git, roots, root), private, known_as_work)
    _hold_tracked_files_in_disposable_folders(found, git, roots)
    _leave_out_the_largest(found)
    return found


def _take_tree(found: Inventory, root: str, ignored: Ignored, private: set[str], known_as_work: Container[str]) -> None:
    stack = [root]
    while stack:
        folder = stack.pop()
        entries = entries_of(folder)
        is_in_ignored_folder = folder in found.ignored
        if not is_in_ignored_folder:
            ignored.enter(folder, entries)
        for entry in entries:
            path, is_folder = entry.path, entry.is_dir(follow_symlinks=False)
            if entry.name == ".git":
                found.git_entries.append(path)
            elif path in private or (is_folder and _set_aside(found, entry, known_as_work)):
                continue
            elif not (is_in_ignored_folder or path in ignored.paths):
                _hold(found, entry)
            elif is_folder and not is_in_ignored_folder and _is_large(path):
                _set_large_folder_aside(found, entry)
            else:
                found.ignored.add(path)
                _hold(found, entry)
            if is_folder and path in found.folders:
                stack.append(path)
        if len(found.files) > MAX_FILES:
            raise StoreError(f"The workspace has more than {MAX_FILES:,} files, which is too many for a checkpoint.")


def has_changed_inside(folder: str, since: int) -> bool:
    """Tells whether anything in the folder is newer than `since`. Removing a file changes its folder's time too."""
    for entry in islice(_breadth_first([folder]), MAX_FILES):
        with suppress(OSError):
            if entry.stat(follow_symlinks=False).st_ctime_ns >= since:
                return True
    return False


def secrets_under(folders: Iterable[str]) -> list[str]:
    """Finds the secret files among the entries that are nearest to the top, ignored ones too."""
    nearest = islice(_breadth_first(folders), MAX_SEARCHED_FOR_SECRETS)
    return [entry.path for entry in nearest if _is_secret(entry)]


def _set_aside(found: Inventory, entry: os.DirEntry[str], known_as_work: Container[str]) -> bool:
    """Returns whether the folder is one that a checkpoint leaves out, whatever its size."""
    if entry.name in _OTHER_REPOSITORIES or not os.access(entry.path, os.R_OK | os.X_OK):
        found.unheld.append(entry.path)
    elif entry.path not in known_as_work and _is_cache(entry):
        found.disposable.append(entry.path)
    else:
        return False
    return True


def _set_large_folder_aside(found: Inventory, folder: os.DirEntry[str]) -> None:
    is_repository = os.path.lexists(os.path.join(folder.path, ".git"))
    if folder.name in _BUILD_OUTPUT and not is_repository:
        found.disposable.append(folder.path)
    else:
        found.unheld.append(folder.path)
    found.secrets += secrets_under([folder.path])


def _hold(found: Inventory, entry: os.DirEntry[str]) -> None:
    try:
        status = entry.stat(follow_symlinks=False)
    except OSError:
        return
    if stat.S_ISDIR(status.st_mode):
        found.folders[entry.path] = stat.S_IMODE(status.st_mode)
    elif status.st_size > MAX_FILE_BYTES:
        found.unheld.append(entry.path)
    elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
        found.files[entry.path] = status
    if _is_secret(entry):
        found.secrets.append(entry.path)


def _hold_tracked_files_in_disposable_folders(found: Inventory, git: Git, roots: Roots) -> None:
    """What git tracks is someone's work, wherever it lies."""
    folders = [Path(folder) for folder in found.disposable if not folder.endswith("/__pycache__")]
    if not folders:
        return
    for repository in repositories(git, found.git_entries, roots):
        for name in repository.tracked(folder for folder in folders if folder.is_relative_to(repository.work_tree)):
            path = f"{repository.work_tree}/{name}"
            with suppress(OSError):
                status = os.lstat(path)
                if status.st_size <= MAX_FILE_BYTES and os.path.realpath(path) == path and stat.S_ISREG(status.st_mode):
                    found.files[path] = status


def _is_secret(entry: os.DirEntry[str]) -> bool:
    return is_secret_name(entry.name) and os.path.isfile(entry.path)


def _is_cache(folder: os.DirEntry[str]) -> bool:
    if folder.name in CACHES_AND_DEPENDENCIES or os.access(f"{folder.path}/CACHEDIR.TAG", os.F_OK):
        return True
    if not os.access(f"{folder.path}/pyvenv.cfg", os.F_OK):
        return False
    # `python -m venv app` may have been run on a folder that holds work.
    return not any(entry.name.endswith(_CODE_SUFFIXES) for entry in entries_of(folder.path))


def _is_large(folder: str) -> bool:
    size = 0
    for count, entry in enumerate(_breadth_first([folder]), 1):
        try:
            size += entry.stat(follow_symlinks=False).st_size
        except OSError:
            continue
        if count > MAX_IGNORED_FOLDER_FILES or size > MAX_IGNORED_FOLDER_BYTES:
            return True
    return False


def _breadth_first(folders: Iterable[str]) -> Iterator[os.DirEntry[str]]:
    queue = deque(folders)
    while queue:
        for entry in entries_of(queue.popleft()):
            yield entry
            if entry.is_dir(follow_symlinks=False) and entry.name not in _NEVER_SEARCHED and not _is_cache(entry):
                queue.append(entry.path)


def _leave_out_the_largest(found: Inventory) -> None:
    excess = sum(status.st_size for status in found.files.values()) - MAX_BYTES
    if excess <= 0:
        return
    for path in sorted(found.files, key=lambda path: found.files[path].st_size, reverse=True):
        excess -= found.files.pop(path).st_size
        found.unheld.append(path)
        if excess <= 0:
            return
