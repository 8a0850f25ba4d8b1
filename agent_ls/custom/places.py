"""Says where a user's own files are looked for, and how far each may lead."""

import os
from dataclasses import dataclass
from pathlib import Path

from agent_ls.errors import UsageError
from agent_ls.settings import read_user_text
from agent_ls.workspace.git import enclosing_entry
from agent_ls.workspace.roots import Roots, looks_secret

MAX_FILE_BYTES = 2**20


@dataclass(frozen=True)
class Place:
    folder: Path
    roots: Roots
    is_home: bool = False

    def name(self, path: Path) -> str:
        """Gives a name that a user knows, and that `read_file` takes."""
        if self.is_home and path.is_relative_to(self.folder):
            return f"~/{path.relative_to(self.folder)}"
        return self.roots.name(path)

    def real(self, path: Path) -> Path:
        """Raises UsageError. A project may be a stranger's, so its links and imports must not lead out of it."""
        real = Path(os.path.realpath(path))
        if looks_secret(real) or looks_secret(path):
            raise UsageError(f"It leads to {real.name}, which looks like a secret.")
        if self.roots.is_private(real) or ".git" in real.parts:
            raise UsageError("It leads to the files of git or of agent-ls.")
        if not (self.is_home or self.roots.contains(real) or self._is_in_the_repository(real)):
            raise UsageError("It leads outside the workspace.")
        return real

    def read(self, path: Path) -> str:
        """Raises UsageError."""
        real = self.real(path)
        if not os.path.isfile(real):
            raise UsageError("It is no file.")
        if os.path.getsize(real) > MAX_FILE_BYTES:
            raise UsageError(f"It is larger than {MAX_FILE_BYTES >> 20} megabyte.")
        return read_user_text(real, "the file")

    def _is_in_the_repository(self, real: Path) -> bool:
        """A file above the workspace speaks for the whole repository."""
        entry = None if self.roots.contains(self.folder) else enclosing_entry(self.folder)
        return entry is not None and real.is_relative_to(entry.parent)


def home_place(roots: Roots) -> Place:
    return Place(Path.home(), roots, is_home=True)


def project_places(roots: Roots) -> list[Place]:
    """Gives the folders from each repository's root down to the workspace, the outermost first."""
    folders = []
    for root in roots.folders:
        entry = enclosing_entry(root)
        top = entry.parent if entry else root
        folders += [folder for folder in (*reversed(root.parents), root) if folder.is_relative_to(top)]
    return [Place(folder, roots) for folder in dict.fromkeys(folders)]
