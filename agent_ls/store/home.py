"""Where stored state lives."""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

APP = "agent-ls"
PRIVATE_FILE_MODE = 0o600


@dataclass(frozen=True)
class Home:
    config: Path
    data: Path
    cache: Path

    @classmethod
    def locate(cls) -> "Home":
        if moved := os.environ.get("AGENT_LS_HOME"):
            folder = Path(moved).expanduser().resolve()
            return cls(folder, folder, folder / "cache")
        folders = (platformdirs.user_config_path, platformdirs.user_data_path, platformdirs.user_cache_path)
        return cls(*(folder(APP).resolve() for folder in folders))

    @property
    def settings_file(self) -> Path:
        return self.config / "config.toml"

    @property
    def sessions(self) -> Path:
        return self.data / "sessions"

    @property
    def briefs(self) -> Path:
        return self.data / "briefs"

    @property
    def models(self) -> Path:
        return self.data / "models"

    @property
    def model_states(self) -> Path:
        return self.cache / "states"

    @property
    def wheels(self) -> Path:
        return self.cache / "wheels"

    @property
    def log_file(self) -> Path:
        return self.data / "agent-ls.log"

    @property
    def input_history(self) -> Path:
        return self.data / "history"

    def project(self, slug: str) -> Path:
        return self.data / "projects" / slug


def project_slug(root: Path) -> str:
    """Two folders of one name are two projects."""
    name = re.sub(r"[^\w-]+", "-", root.name, flags=re.ASCII).strip("-")[:40] or "root"
    return f"{name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:10]}"


def make_private_folder(folder: Path) -> None:
    """Conversations hold the user's code, so other accounts stay out."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def make_private_file(path: Path) -> None:
    """Creates it for a library that would leave it readable by all. One that exists stays as it is."""
    if not path.exists():
        path.touch(mode=PRIVATE_FILE_MODE)


def tighten(path: Path) -> None:
    """Shuts other accounts out of a file of our own, if it exists."""
    with suppress(OSError):
        if path.is_file():  # It may be a link to /dev/null.
            path.chmod(PRIVATE_FILE_MODE)
