"""A cell is the sandbox as it is laid out for one command."""

import os
import stat
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from agent_ls.errors import os_reason
from agent_ls.permissions.shell_syntax import parse
from agent_ls.posix.observing import ReadWatch
from agent_ls.sandbox import walls
from agent_ls.sandbox.git_stage import GitStage
from agent_ls.sandbox.mounts import TEMPORARY_FOLDERS, Mounts
from agent_ls.sandbox.namespaces import Attempts, Namespaces
from agent_ls.wording import listed
from agent_ls.workspace.git import Git
from agent_ls.workspace.inventory import Inventory
from agent_ls.workspace.roots import Roots

# Without --cap-drop, root could mount its way out.
_LIMITS = ("--unshare-user", "--unshare-ipc", "--unshare-cgroup-try", "--cap-drop", "ALL")


class Access(Enum):
    """Says what a command may do to the workspace."""

    READ = auto()
    """The workspace is read-only."""
    TRY = auto()
    """Writes are noted and dropped, and nothing is shared with other commands."""
    BUILD = auto()
    """Writes are noted and dropped, except those to build output, caches and installed dependencies."""
    WRITE = auto()
    """The command may change all that a checkpoint holds."""


@dataclass
class Cell:
    bwrap: str
    git: Git
    namespaces: Namespaces
    roots: Roots
    inventory: Inventory
    access: Access
    folder: Path
    """The files that are made for this command, such as stand-ins, lie here."""
    temporary: Path
    environment: dict[str, str]
    mounts: Mounts = field(default_factory=Mounts)
    stages: dict[Path, GitStage] = field(default_factory=dict)
    overlays: dict[Path, Path] = field(default_factory=dict)
    """Each root's writes go to a folder. Where overlays do not work, a root is read-only instead."""
    reads: ReadWatch = field(default_factory=ReadWatch)
    """It watches the stand-ins of secret files."""
    has_left_processes: bool = False
    _made_at: int = field(default_factory=time.time_ns)
    _attempts_before: Attempts = field(init=False)

    def __post_init__(self) -> None:
        self._attempts_before = self.namespaces.attempts()

    def around(self, arguments: list[str]) -> list[str]:
        return [self.bwrap, *self.mounts.as_options(), *_LIMITS, "--chdir", str(self.roots.primary), "--", *arguments]

    def hand_back_git(self) -> list[str]:
        """Gives the repositories what the command has committed. Returns a warning for each where that fails."""
        warnings = []
        for stage in self.stages.values():
            where = self.roots.name(stage.real)
            try:
                if not stage.take_back(self.git):
                    problem = f"Another git changed {where} meanwhile"
                    warnings.append(f"{problem}, so this command's changes to it are dropped.")
            except OSError as error:
                warnings.append(f"This command's changes to {where} could not be stored: {os_reason(error)}.")
        return warnings

    def close(self) -> None:
        self.reads.close()
        for stage in self.stages.values():
            stage.close()

    def hidden_path_in(self, command: str) -> Path | None:
        """Only the user's own places count. `/var/log` may be a pattern, and its absence shows in the output anyway."""
        places = (Path.home().resolve(), *(root.parent for root in self.roots.outermost))
        return self._first_hidden([path for path in self._named_by(command) if any(map(path.is_relative_to, places))])

    def remarks(self, command: str) -> str:
        """Says what the model must know of a command that seems to have worked, or to have failed by itself."""
        named = self._named_by(command)
        remarks = []
        if self.attempts.to_other_machines:  # It may have done without, or `| tail` may have swallowed its exit code.
            remarks.append("kept it off the network")
        if secrets := self.reads.read_so_far():
            remarks.append(f"gave it a stand-in for {listed(sorted(secrets))}")
        if any(self.mounts.is_partly_shown(path) for path in named if path not in (Path("/"), *TEMPORARY_FOLDERS)):
            remarks.append("hides most of what lies outside the workspace")
        if any(self._is_new_in_its_tmp(path) for path in named):
            remarks.append("has a /tmp of its own, which the user does not see")
        if not remarks:
            return ""
        return f"\n[The sandbox {', and '.join(remarks)}. If that matters, call again with outside=true.]"

    def obstacle(self, command: str, output: str, *, has_failed: bool) -> str | None:
        """Says what the command tried that the sandbox forbids, as the end of a sentence that starts with "It"."""
        if any(stage.was_tampered_with() for stage in self.stages.values()):
            return "tried to change git's own files"
        if walls.refused_write(output, has_failed=has_failed):
            return "tried to write to something that is read-only there"
        if not has_failed:
            return None
        if self.attempts.to_other_machines:
            return "tried to reach the network"
        if walls.missed_a_server(self.attempts, f"{command}\n{output}"):
            return "tried to reach a server that runs outside"
        if path := self._first_hidden(self._paths(walls.paths_in(output))):
            return f"needs {path}, which is hidden there"
        return "needs other processes or privileges" if walls.lacked_privileges(output) else None

    @property
    def attempts(self) -> Attempts:
        return self.namespaces.attempts().since(self._attempts_before)

    def has_written_files(self) -> bool:
        return any(
            _permissions(writes) != _permissions(root) or any(writes.iterdir())
            for root, writes in self.overlays.items()
        )

    def has_changed_git(self) -> bool:
        return any(stage.has_changed(self.git) for stage in self.stages.values())

    def has_left_temporary_files(self) -> bool:
        def is_on_the_way_to_a_mount(name: str) -> bool:
            return any(self.mounts.leads_to_a_mount(folder / name) for folder in TEMPORARY_FOLDERS)

        return not all(map(is_on_the_way_to_a_mount, os.listdir(self.temporary)))

    def has_reached_out(self) -> bool:
        """Says whether the command tried to connect to something, or is waiting for a connection."""
        return self.attempts != Attempts(0, 0) or self.namespaces.has_server()

    def _is_new_in_its_tmp(self, path: Path) -> bool:
        own = self._in_its_tmp(path)
        if own is None or self.mounts.shows(path):
            return False
        return os.path.isfile(own) and own.stat().st_mtime_ns > self._made_at

    def _in_its_tmp(self, path: Path) -> Path | None:
        """Says where a temporary file of the command's really lies."""
        for folder in TEMPORARY_FOLDERS:
            if path.is_relative_to(folder):
                return self.temporary / path.relative_to(folder)
        return None

    def _named_by(self, command: str) -> list[Path]:
        line = parse(command)
        return self._paths([*(word for words in line.commands for word in words), *line.redirected])

    def _paths(self, names: Iterable[str]) -> list[Path]:
        return [walls.resolved(name, self.roots.primary) for name in names if "\0" not in name]

    def _first_hidden(self, paths: list[Path]) -> Path | None:
        """Finds the first path that stands for something outside the sandbox, and for nothing inside it."""
        for path in paths:
            # A new file counts by its folder. `/home/page` is more likely a part of an address.
            existing = path if os.path.exists(path) or len(path.parts) < 4 else path.parent
            if os.path.exists(existing) and not self._exists_inside(existing):
                return path
        return None

    def _exists_inside(self, path: Path) -> bool:
        own = self._in_its_tmp(path)
        is_its_own = own is not None and os.path.lexists(own)
        is_of_the_kernel = path.parts[1:2] in (("dev",), ("proc",))
        return is_its_own or is_of_the_kernel or self.mounts.shows(path) or self.mounts.leads_to_a_mount(path)

    def overwritten(self) -> list[Path]:
        """Lists the files and folders that the command tried to replace or remove, apart from ignored files."""
        found = []
        for root, writes in self.overlays.items():
            for folder, _, names in os.walk(writes):
                for written in (Path(folder, name) for name in names):
                    real = root / written.relative_to(writes)
                    is_removal = stat.S_ISCHR(written.lstat().st_mode)  # That is how an overlay notes one.
                    if os.path.lexists(real) and (is_removal or str(real) not in self.inventory.ignored):
                        found.append(real)
        return found


def _permissions(path: Path) -> int:
    return path.stat().st_mode & 0o777
