"""Reads the project's git repositories. Nothing that a repository's config names is run."""

import os
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from agent_ls.workspace.programs import program_outside
from agent_ls.workspace.roots import Roots

_SECONDS = 30
_RUNS_NOTHING = (
    "--no-pager",
    "-c",
    "core.fsmonitor=",
    "-c",
    f"core.hooksPath={os.devnull}",
    "-c",
    "protocol.allow=never",
)
_SPELLS_AS_THE_DISK = ("-c", "core.ignoreCase=false", "-c", "core.precomposeUnicode=false")
_WRITES_NOTHING = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}


@dataclass(frozen=True)
class Git:
    program: str | None
    overrides: tuple[tuple[str, str], ...] = ()
    """These settings outrank any config file's."""

    @classmethod
    def outside(cls, roots: Roots) -> "Git":
        return cls(program_outside("git", roots))

    def __call__(self, *arguments: str | Path, folder: Path = Path("/"), index: Path | None = None) -> str | None:
        """Runs git and gives its output, or None if it fails."""
        if self.program is None:
            return None
        environment = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE")}
        if index:
            environment["GIT_INDEX_FILE"] = str(index)
        for number, (key, value) in enumerate(self.overrides):  # Unlike `-c`, these take a key with `=` in it.
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            environment["GIT_CONFIG_COUNT"] = str(number + 1)
        try:
            done = subprocess.run(
                [self.program, *_RUNS_NOTHING, *arguments],
                cwd=folder,
                env=environment | _WRITES_NOTHING,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired):
            return None
        return os.fsdecode(done.stdout) if done.returncode == 0 else None

    def config(self, *source: str | Path, folder: Path = Path("/")) -> list[tuple[str, str]]:
        listed = self("config", *source, "--includes", "--list", "--null", folder=folder) or ""
        parts = (entry.partition("\n") for entry in listed.split("\0") if entry)
        return [(key, value if has_value else "true") for key, has_value, value in parts]


@dataclass(frozen=True)
class Repository:
    git: Git
    work_tree: Path
    folder: Path
    """This folder holds its `HEAD` and its index."""
    common: Path
    """This folder holds its objects and branches. Linked work trees share it."""

    @classmethod
    def at(cls, git: Git, entry: Path) -> "Repository | None":
        """`entry` is a `.git`. A file may point anywhere, so it counts only if its repository points back."""
        if entry.is_dir() and not entry.is_symlink():
            return cls(git, entry.parent, entry, entry) if (entry / "HEAD").is_file() else None
        if not (folder := _pointed_at(entry, "gitdir: ")):
            return None
        repository = cls(git, entry.parent, folder, _pointed_at(folder / "commondir") or folder)
        is_linked = _pointed_at(folder / "gitdir") == entry and folder.parent.parent == repository.common
        is_submodule = folder == repository.common and entry.parent in repository.paths("core.worktree", folder)
        return repository if is_linked or is_submodule else None

    @cached_property
    def config(self) -> list[tuple[str, str]]:
        return self.git.config("--file", self.common / "config")

    def paths(self, key: str, base: Path) -> list[Path]:
        values = (os.path.expanduser(value) for name, value in self.config if name == key)
        return [Path(os.path.realpath(base / value)) for value in values]

    def run(self, *arguments: str | Path) -> str | None:
        return self.git(f"--git-dir={self.folder}", f"--work-tree={self.work_tree}", *arguments, folder=self.work_tree)

    def files(self, folder: Path, skipped_folders: Iterable[str]) -> set[str] | None:
        """Gives the paths in the folder that are tracked, or neither ignored nor skipped, or None if git fails."""
        excludes = (f"--exclude={name}/" for name in skipped_folders)
        command = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", *excludes)
        listed = self.run(*_SPELLS_AS_THE_DISK, "--literal-pathspecs", *command, "--", folder)
        top = os.path.join(self.work_tree, "")
        return None if listed is None else {top + name for name in listed.split("\0") if name}

    def ignores(self, path: Path) -> bool:
        return self.run("check-ignore", "--quiet", "--no-index", "--", path) is not None

    def tracked(self, places: Iterable[Path]) -> dict[str, str]:
        """Gives the digest of each file in the index that is one of these places, or lies in one."""
        if not (names := [str(place.relative_to(self.work_tree)) for place in places]):
            return {}
        listed = self.run("--literal-pathspecs", "ls-files", "--stage", "-z", "--", *names) or ""
        entries = (entry.split("\t", 1) for entry in listed.split("\0") if entry)
        return {name: details.split()[1] for details, name in entries}

    def refs(self) -> dict[str, str]:
        """Gives the commit of each ref, of each entry of the stash, and of a detached `HEAD`."""
        listed = self.run("for-each-ref", "--format=%(refname) %(objectname)") or ""
        refs = dict(line.rsplit(" ", 1) for line in listed.splitlines())
        if refs.pop("refs/stash", None):
            stashed = (self.run("rev-list", "--walk-reflogs", "refs/stash") or "").split()
            refs |= {f"refs/stash/{commit}": commit for commit in stashed}
        with suppress(OSError):
            head = (self.folder / "HEAD").read_text("latin-1").strip()
            if head.isalnum():
                refs["HEAD"] = head
        return refs

    def losses_since(self, earlier: dict[str, str]) -> list[str]:
        """Gives a phrase for each ref that was deleted, or that no longer contains the commit that it had."""
        now, losses = self.refs(), []
        for ref, commit in earlier.items():
            current = "HEAD" if ref == "HEAD" else now.get(ref)
            name = ref.removeprefix("refs/heads/").removeprefix("refs/")
            if ref.startswith("refs/stash/") and not current:
                losses.append(f"dropped a stash, which was {commit}")
            elif not current:
                losses.append(f"deleted {name}, which was at {commit}")
            elif now.get(ref) != commit and self.run("merge-base", "--is-ancestor", commit, current) is None:
                losses.append(f"rewound {name}, which was at {commit}")
        return losses


def repositories(git: Git, entries: Iterable[str], roots: Roots) -> list[Repository]:
    """Opens the repositories of these `.git` entries, and those that a root lies in."""
    paths = dict.fromkeys([*map(Path, entries), *filter(None, map(enclosing_entry, roots.outermost))])
    return [repository for path in paths if (repository := Repository.at(git, path))]


def enclosing_entry(start: Path) -> Path | None:
    """Finds the nearest `.git` at or above `start`. A repository of the whole home folder is no project."""
    home = Path.home().resolve()
    for folder in (start, *start.parents):
        if home.is_relative_to(folder):
            return None
        if os.path.lexists(folder / ".git"):
            return folder / ".git"
    return None


def _pointed_at(file: Path, prefix: str = "") -> Path | None:
    try:
        if file.is_symlink() or not file.is_file():
            return None
        target = os.fsdecode(file.read_bytes()).strip().removeprefix(prefix)
        return Path(os.path.realpath(file.parent / target))
    except (OSError, ValueError):
        return None
