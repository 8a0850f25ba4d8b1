"""A sandboxed command sees nothing but what is mounted here."""

import os
from dataclasses import dataclass, field
from pathlib import Path

TEMPORARY_FOLDERS = (Path("/tmp"), Path("/var/tmp"))
"""A command has one folder of its own in place of all of these."""
_WRITABLE = "--bind-try"


@dataclass(frozen=True)
class _Mount:
    options: tuple[str | Path, ...]
    """These go to bubblewrap, followed by the target."""
    shows_the_real_files: bool = False
    is_sealed: bool = False
    """It is made read-only once all mounts inside it are in place."""


@dataclass
class Mounts:
    """A later mount replaces an earlier one at the same path, and a deeper one lies on top."""

    _at: dict[Path, _Mount] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self._at)

    def show(self, path: Path, *, writable: bool = False) -> None:
        if os.path.exists(path):
            self._at[path] = _Mount((_WRITABLE if writable else "--ro-bind-try", path), shows_the_real_files=True)

    def protect(self, path: Path) -> None:
        """Makes the path read-only, if it can be seen. A link is not followed out of the sandbox."""
        if self.shows(real := Path(os.path.realpath(path))):
            self.show(real)

    def link(self, path: Path) -> None:
        self._at[path] = _Mount(("--symlink", os.readlink(path)), shows_the_real_files=True)

    def put(self, source: Path, target: Path, *, writable: bool = False) -> None:
        self._at[target] = _Mount(("--bind" if writable else "--ro-bind", source))

    def stand_in(self, source: Path, target: Path) -> None:
        """`source` is a writable copy of `target`."""
        self._at[target] = _Mount(("--bind", source), shows_the_real_files=True)

    def overlay(self, path: Path, writes: Path, work: Path) -> None:
        """The path seems writable, but all that is written there goes to the folder `writes`."""
        self._at[path] = _Mount(("--overlay-src", path, "--overlay", writes, work), shows_the_real_files=True)

    def empty(self, path: Path) -> None:
        self._at[path] = _Mount(("--tmpfs",), is_sealed=True)

    def shows(self, path: Path) -> bool:
        mount = self._around(path)
        return mount is not None and mount.shows_the_real_files

    def is_writable(self, path: Path) -> bool:
        """Says whether a write would reach the real file."""
        mount = self._around(path)
        return mount is not None and mount.options[0] == _WRITABLE

    def leads_to_a_mount(self, path: Path) -> bool:
        """A folder that leads to a mount exists in the sandbox, although it may lack most of what it holds."""
        return any(target.is_relative_to(path) for target in self._at)

    def is_partly_shown(self, path: Path) -> bool:
        """Says whether the folder exists in the sandbox only because something inside it is mounted."""
        return os.path.isdir(path) and not self.shows(path) and self.leads_to_a_mount(path)

    def as_options(self) -> list[str]:
        options: list[str | Path] = ["--dev", "/dev", "--proc", "/proc"]
        for target in sorted(self._at, key=lambda target: len(target.parts)):
            options += [*self._at[target].options, target]
        # A write that went nowhere would pass for a success.
        sealed = [target for target, mount in self._at.items() if mount.is_sealed]
        for target in (*sealed, Path("/")):
            options += ["--remount-ro", target]
        return list(map(str, options))

    def _around(self, path: Path) -> _Mount | None:
        return next((self._at[each] for each in (path, *path.parents) if each in self._at), None)
