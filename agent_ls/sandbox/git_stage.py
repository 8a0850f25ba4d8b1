"""Lets a command commit, and do nothing worse to a repository.

The command works on a copy of the repository's refs and index, with an empty object store that borrows from the real
one. Afterwards its new objects are added to the repository, and then its refs. So no object can go, no hook or config
can come, and a kill at any moment leaves the repository whole.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from agent_ls.sandbox.mounts import Mounts
from agent_ls.workspace.git import Git

_TAKEN_BACK = re.compile(
    r"[A-Z_]+|index|sharedindex\.\w+|packed-refs|(?:refs|logs|reftable|rr-cache|sequencer|rebase-merge|rebase-apply)(?:/.*)?"
)
_ONLY_COPIED = ("config", "info")
"""git rewrites these even to change nothing, and would complain if it could not."""
_SETTINGS = ("config", "info/exclude", "info/attributes", "info/sparse-checkout")
_NEVER_WRITTEN = ("hooks", "worktrees", "modules", "lfs")
_OBJECT = re.compile(r"[0-9a-f]{2}/[0-9a-f]{38,62}|pack/pack-[0-9a-f]+\.(?:pack|rev|idx)")
_HEAD = re.compile(rb"ref: refs/\S+\s*|[0-9a-f]{40,64}\s*")

_Stamps = dict[str, tuple[int, int, int]]


class GitStage:
    """Its methods block, and raise OSError."""

    def __init__(self, real: Path, copy: Path) -> None:
        self.real = real
        self._copy = copy
        self._first_index = copy.with_suffix(".index")
        self._borrowed = Path("/run/agent-ls", copy.name)
        self._has_objects = (real / "objects").is_dir()
        self._copied = [name for name in os.listdir(real) if _TAKEN_BACK.fullmatch(name) or name in _ONLY_COPIED]
        self._real_before = _stamps(real, self._copied)
        copy.mkdir()
        for name in self._copied:
            with suppress(FileNotFoundError):
                (shutil.copytree if (real / name).is_dir() else shutil.copy2)(real / name, copy / name)
        if self._has_objects:
            for name in ("info", "pack"):
                (copy / "objects" / name).mkdir(parents=True)
            (copy / "objects/info/alternates").write_text(f"{self._borrowed}\n")
        self._copy_before = _stamps(copy, self._copied)
        self._first_settings = self._settings()
        self._first_index.write_bytes(_bytes(copy / "index"))
        self._descriptor = os.open(real, os.O_RDONLY)

    def close(self) -> None:
        os.close(self._descriptor)

    def mount(self, mounts: Mounts) -> None:
        mounts.stand_in(self._copy, self.real)
        for name in _NEVER_WRITTEN:
            mounts.empty(self.real / name)
        for name in set(os.listdir(self.real)) - {*self._copied, "objects"}:
            if not (self.real / name).is_socket():
                mounts.show(self.real / name)
        if self._has_objects:
            mounts.put(self.real / "objects", self._borrowed)

    def has_changed(self, git: Git) -> bool:
        """An index that `git status` has only refreshed does not count as a change."""
        changed = self._changes().keys()
        if changed - {"index"} or self._new_objects():
            return True
        return bool(changed) and self._has_other_entries(git, self._copy / "index")

    def was_tampered_with(self) -> bool:
        """Says whether the command changed the settings, or damaged the repository."""
        return self._settings() != self._first_settings or not self._is_whole()

    def take_back(self, git: Git) -> bool:
        """Returns False if someone else has changed the same refs, or the index, meanwhile. Theirs then stay."""
        self.real = Path(os.readlink(f"/proc/self/fd/{self._descriptor}"))  # The command may have moved its folder.
        if not self._is_whole():
            return True
        # A pack counts once it has its index.
        for name in sorted(self._new_objects(), key=lambda name: name.endswith(".idx")):
            _put(self._copy / "objects" / name, self.real / "objects" / name)
        if not (changes := self._changes()):
            return True
        real_now = _stamps(self.real, os.listdir(self.real))
        contested = {name for name in changes if real_now.get(name) != self._real_before.get(name)}
        contested |= {name for name in changes if f"{name}.lock" in real_now}
        if "index" in contested:  # Even `git status` rewrites it.
            if not self._has_other_entries(git, self._copy / "index"):
                del changes["index"]
            if "index" not in changes or not self._has_other_entries(git, self.real / "index"):
                contested.remove("index")
        if contested:
            return False
        self._apply(changes)
        return True

    def _apply(self, changes: dict[str, bool]) -> None:
        gone = [name for name, exists in changes.items() if not exists]
        # A ref goes only once `packed-refs` may have it, and before a folder takes its name.
        first = [name for name in changes if name == "packed-refs" and changes[name]]
        for name in (*first, *gone, *sorted(changes.keys() - {*first, *gone}, key=lambda name: name == "HEAD")):
            if changes[name]:
                _put(self._copy / name, self.real / name)
                continue
            (self.real / name).unlink(missing_ok=True)
            for folder in Path(name).parents[:-1]:
                if folder != Path("refs") and not (self._copy / folder).is_dir():
                    with suppress(OSError):
                        (self.real / folder).rmdir()

    def _settings(self) -> list[bytes]:
        return [_bytes(self._copy / name) for name in _SETTINGS]

    def _new_objects(self) -> list[str]:
        names = filter(_OBJECT.fullmatch, _stamps(self._copy / "objects", ["."]))
        return [name for name in names if not (self.real / "objects" / name).exists()]

    def _has_other_entries(self, git: Git, index: Path) -> bool:
        """Compares the index with the one from the start."""
        listing = (f"--git-dir={self.real}", "--work-tree=/", "ls-files", "--stage", "-v")
        return (git(*listing, index=index) or "") != (git(*listing, index=self._first_index) or "")

    def _changes(self) -> dict[str, bool]:
        """Says of each file that has changed whether it exists."""
        before = self._copy_before
        now = _stamps(self._copy, set(os.listdir(self._copy)) - {"objects"})
        names = (name for name in before.keys() | now.keys() if before.get(name) != now.get(name))
        return {name: name in now for name in names if _TAKEN_BACK.fullmatch(name) and not name.endswith(".lock")}

    def _is_whole(self) -> bool:
        has_objects = not self._has_objects or (self._copy / "objects/info/alternates").is_file()
        return has_objects and bool(_HEAD.fullmatch(_bytes(self._copy / "HEAD")))


def _stamps(top: Path, names: Iterable[str]) -> _Stamps:
    """Stamps the regular files under these names. No link is followed, since the command may have made it."""
    stamps = {}
    stack = [name for name in names if name not in ("objects", *_NEVER_WRITTEN)]
    while stack:
        name = os.path.normpath(stack.pop())
        with suppress(OSError):
            status = os.lstat(top / name)
            if stat.S_ISDIR(status.st_mode):
                stack += [f"{name}/{inner}" for inner in os.listdir(top / name)]
            elif stat.S_ISREG(status.st_mode):
                stamps[name] = status.st_ino, status.st_size, status.st_ctime_ns
    return stamps


def _bytes(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() and not path.is_symlink() else b""


def _put(source: Path, target: Path) -> None:
    """git passes over a name that starts with a dot, so nobody sees half a file."""
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(".agent-ls.tmp")
    temporary.unlink(missing_ok=True)
    shutil.copy2(source, temporary)
    temporary.replace(target)
