"""Knows which paths are inside the workspace, and what they are called."""

import difflib
import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from agent_ls.errors import ToolError
from agent_ls.protocol.base import path_from_uri

_SECRET_NAMES = frozenset(
    {".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", "credentials", "credentials.json"}
    | {"secrets.json", "secrets.toml", "secrets.yml", "secrets.yaml", "terraform.tfvars", ".dev.vars"}
)
_SECRET_BEGINNINGS = (".env.", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_SECRET_ENDINGS = (".env", ".pem", ".key", ".p12", ".pfx", ".jks", ".ppk", ".auto.tfvars", ".tfstate")
_HARMLESS_ENDINGS = (".example", ".sample", ".template", ".dist", ".pub")


def looks_secret(path: Path | str) -> bool:
    return is_secret_name(str(path).rpartition(os.sep)[2])


@lru_cache(maxsize=2**15)  # Each turn and each checkpoint ask about every file.
def is_secret_name(name: str) -> bool:
    name = name.lower()
    is_suspect = name in _SECRET_NAMES or name.startswith(_SECRET_BEGINNINGS) or name.endswith(_SECRET_ENDINGS)
    return is_suspect and not name.endswith(_HARMLESS_ENDINGS)


@dataclass(frozen=True)
class Roots:
    folders: Sequence[Path]
    private: Sequence[Path] = ()
    """These folders hold our own stored state, which is out of reach even inside the workspace."""
    lent: Sequence[Path] = ()
    """These folders hold skills and long output. They may be read wherever they lie."""

    @property
    def primary(self) -> Path:
        return self.folders[0]

    @property
    def outermost(self) -> list[Path]:
        """Gives the folders that do not lie in another."""
        return [folder for folder in self.folders if not any(other in folder.parents for other in self.folders)]

    def resolve(self, name: str, *, follow_link: bool = True) -> Path:
        """Gives the real path of `name`. Without `follow_link`, a link stands for itself."""
        if "\0" in name:
            raise ToolError("A path cannot contain a NUL character.")
        path = self.anchored(name)
        real = Path(os.path.realpath(path))
        if not follow_link and os.path.islink(path):
            real = Path(os.path.realpath(path.parent), path.name)
        if self.is_private(real):
            raise ToolError(f"{name} belongs to agent-ls's own stored state, which tools cannot reach.")
        if not self.contains(real):
            raise ToolError(f"{name} is outside the workspace.", f"Use a path inside {self.primary}.")
        return real

    def resolve_to_read(self, name: str, *, follow_link: bool = True) -> Path:
        real = Path(os.path.realpath(self.anchored(name))) if "\0" not in name else None
        return real if real and self._is_lent(real) else self.resolve(name, follow_link=follow_link)

    def contains(self, real: Path) -> bool:
        return any(real.is_relative_to(folder) for folder in self.folders) and not self.is_private(real)

    def is_private(self, real: Path) -> bool:
        return any(real.is_relative_to(folder) for folder in self.private)

    def name(self, path: Path | str) -> str:
        """Gives the shortest name that resolves to `path`. With several roots it starts with the root's name."""
        whole = str(path)
        for start, label in self._labels.items():
            if whole.startswith(start) or whole == start[:-1]:
                return (label + whole[len(start) :]).removesuffix("/") or "."
        return whole

    @cached_property
    def _labels(self) -> dict[str, str]:
        """Maps the start of a path to what replaces it. Both are strings, because a search names every file."""
        return {
            folder.as_posix().removesuffix("/") + "/": f"{folder.name}/" if self.folders[1:] and folder.name else ""
            for folder in self.folders
            if self._folder_named(folder.name) == folder
        }

    def missing(self, path: Path) -> ToolError:
        """Makes the error for a file that is not there, with a look-alike if there is one."""
        try:
            siblings = {_folded(name): name for name in os.listdir(path.parent)}
        except OSError:
            siblings = {}
        close = difflib.get_close_matches(_folded(path.name), siblings, n=1, cutoff=0.8)
        problem = f"{self.name(path)} does not exist."
        if not close:
            return ToolError(problem, "Use list_files to see what exists.")
        similar = self.name(path.with_name(siblings[close[0]]))
        spelling = "" if similar.isascii() else f" ({similar!a})"
        return ToolError(f'{problem} Did you mean "{similar}"{spelling}?')

    def anchored(self, name: str) -> Path:
        path = path_from_uri(name) if name.startswith("file://") else None
        path = path or Path(os.path.expanduser(name) if name.startswith("~/") else name)
        if len(self.folders) > 1 and path.parts and (folder := self._folder_named(path.parts[0])):
            return folder.joinpath(*path.parts[1:])
        return self.primary / path

    def _is_lent(self, real: Path) -> bool:
        """A link could make the whole repository pass for a skill's folder."""
        folders = (folder for folder in self.lent if not self.primary.is_relative_to(folder))
        return not self.contains(real) and ".git" not in real.parts and any(map(real.is_relative_to, folders))

    def _folder_named(self, name: str) -> Path | None:
        return next((folder for folder in self.folders if folder.name == name), None)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
