"""Switches off a repository that a sandboxed command has made, if the user's own git would run its code."""

import os
import re
from itertools import count
from pathlib import Path

from agent_ls.workspace.git import Git
from agent_ls.workspace.ignoring import entries_of

_HARMLESS_CONFIG = re.compile(
    r"core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|autocrlf|precomposeunicode)"
    r"|user\.(?:name|email)|extensions\.(?:objectformat|refstorage)|init\.defaultbranch|commit\.gpgsign"
    r"|remote\..*\.(?:url|fetch)|branch\..*\.(?:remote|merge)"
)


class NewRepositories:
    def __init__(self, git: Git, known_entries: list[str]) -> None:
        self._git = git
        self._known = _by_inode(known_entries).keys()

    def disarm(self, entries: list[str]) -> list[Path]:
        """Renames each `.git` that is new and could run code, and returns the new names. Raises OSError."""
        renamed = []
        for inode, entry in _by_inode(entries).items():
            if inode not in self._known and not _runs_nothing(self._git, entry):
                names = (entry.with_name(f".git-disabled-{number}") for number in count(1))
                renamed.append(entry.rename(next(name for name in names if not os.path.lexists(name))))
        return renamed


def _by_inode(entries: list[str]) -> dict[tuple[int, int], Path]:
    """The inode stays the same when the folder above is moved."""
    statuses = {entry: os.lstat(entry) for entry in entries if os.path.lexists(entry)}
    return {(status.st_dev, status.st_ino): Path(entry) for entry, status in statuses.items()}


def _runs_nothing(git: Git, entry: Path) -> bool:
    if entry.is_symlink() or not entry.is_dir() or (entry / "hooks").is_symlink():
        return False
    has_hooks = any(not hook.name.endswith(".sample") for hook in entries_of(str(entry / "hooks")))
    leads_elsewhere = any(os.path.lexists(entry / name) for name in ("commondir", "modules"))
    keys = (key for key, _ in git.config("--file", entry / "config"))
    return not (has_hooks or leads_elsewhere) and all(map(_HARMLESS_CONFIG.fullmatch, keys))
