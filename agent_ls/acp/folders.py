"""Holds a session's folders, as the editor spells them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent_ls.errors import UsageError
from agent_ls.protocol.base import well_formed


@dataclass(frozen=True)
class Folders:
    paths: tuple[Path, ...]

    @classmethod
    def of(cls, names: Sequence[str]) -> "Folders":
        for name in names:
            if not (os.path.isabs(name) and os.path.isdir(name)):
                raise UsageError(f"The workspace must be the absolute path of a folder, and {name!r} is not.")
        return cls(tuple(map(Path, names)))

    def editor_path(self, real: Path) -> str:
        """Spells a real path through the editor's folders, since the editor may not know a file by its real path."""
        for folder in self.paths:
            if real.is_relative_to(top := folder.resolve()):
                return well_formed(str(folder / real.relative_to(top)))
        return well_formed(str(real))

    def locate(self, name: str) -> Path:
        """Returns the path that the model means. With several folders, its paths start with a folder's name."""
        first, _, rest = name.partition("/")
        named = [each for each in self.paths if len(self.paths) > 1 and each.resolve().name == first]
        return named[0] / rest if named else self.paths[0] / name

    def contains(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(folder.resolve()) for folder in self.paths)

    def short_name(self, path: Path) -> str:
        return str(path.relative_to(self.paths[0]) if path.is_relative_to(self.paths[0]) else path)
