"""Finds `AGENTS.md` and its kin, and follows their `@path` imports."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from agent_ls.custom.places import Place, home_place, project_places
from agent_ls.errors import UsageError
from agent_ls.wording import without_code
from agent_ls.workspace.roots import Roots

FILE_NAMES = ("AGENTS.md", "CLAUDE.md")
GLOBAL_FOLDERS = (".agents", ".claude", ".codex")
MAX_IMPORT_DEPTH = 5
MAX_FILES = 100
_IMPORT = re.compile(r'(?<![^\s(*])@(?:"([^"\n]+)"|((?:\\ |\S)+))')


@dataclass
class InstructionFiles:
    texts: dict[str, str] = field(default_factory=dict)
    """They go by name, the most general first. An imported file follows the one that imports it."""
    problems: list[str] = field(default_factory=list)
    _read: set[Path] = field(default_factory=set)

    @classmethod
    def of_the_workspace(cls, roots: Roots) -> Self:
        found, home = cls(), home_place(roots)
        if own := next(filter(None, (_file_in(home.folder / name) for name in GLOBAL_FOLDERS)), None):
            found._add(home, own)
        for place in project_places(roots):
            if path := _file_in(place.folder) or _file_in(place.folder / ".claude"):
                found._add(place, path)
        return found

    @classmethod
    def of_subfolders(cls, paths: list[Path], roots: Roots) -> Self:
        """Gives those that lie between the workspace's folder and one of these files."""
        found = cls()
        for folder in dict.fromkeys(parent for path in paths for parent in reversed(path.parents)):
            if roots.contains(folder) and folder not in roots.folders and (file := _file_in(folder)):
                found._add(Place(folder, roots), file)
        return found

    def _add(self, place: Place, path: Path, depth: int = 0) -> None:
        try:
            real = place.real(path)
            if real in self._read:
                return
            if depth > MAX_IMPORT_DEPTH or len(self._read) >= MAX_FILES:
                raise UsageError(f"Imports end after {MAX_IMPORT_DEPTH} levels, or {MAX_FILES} files.")
            self._read.add(real)
            text = place.read(path).strip()
        except UsageError as error:
            self.problems.append(f"{place.name(path)} is not used. {error}")
            return
        if text:
            self.texts[place.name(path)] = text
        for imported in _imports(text, real.parent):
            self._add(place, imported, depth + 1)


def _imports(text: str, folder: Path) -> list[Path]:
    """`@name` may be a handle or a package, so it is an import only if there is such a file."""
    names = []
    for quoted, bare in _IMPORT.findall(without_code(text)):
        name = quoted or bare.replace("\\ ", " ")
        names += [name, name.rstrip(".,;:!?)*")]
    paths = (Path(os.path.normpath(folder / os.path.expanduser(name))) for name in dict.fromkeys(names))
    return list(filter(os.path.isfile, paths))


def _file_in(folder: Path) -> Path | None:
    return next((path for name in FILE_NAMES if (path := filled_file(folder, name))), None)


def filled_file(folder: Path, name: str) -> Path | None:
    """Finds the file of this name in any case, unless it is empty."""
    try:
        names = [each for each in os.listdir(folder) if each.lower() == name.lower()]
    except OSError:
        return None
    paths = (folder / each for each in sorted(names, key=lambda each: each != name))
    return next((path for path in paths if os.path.isfile(path) and os.path.getsize(path)), None)
