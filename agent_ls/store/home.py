"""Says where stored state lives, and keeps it private."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

import platformdirs

APP = "agent-ls"
PRIVATE_FILE_MODE = 0o600


class Home:
    def __init__(self, config: Path, data: Path, cache: Path) -> None:
        self.config = config
        self.data = data
        self.cache = cache
        self.settings_file = config / "config.toml"
        self.sessions = data / "sessions"
        self.briefs = data / "briefs"
        self.mcp_tokens = data / "mcp-tokens"
        self.models = data / "models"
        self.log_file = data / "agent-ls.log"
        self.input_history = data / "history"
        self.model_states = cache / "states"
        self.wheels = cache / "wheels"

    @classmethod
    def locate(cls) -> "Home":
        if moved := os.environ.get("AGENT_LS_HOME"):
            folder = Path(moved).expanduser().resolve()
            return cls(folder, folder, folder / "cache")
        folders = (platformdirs.user_config_path, platformdirs.user_data_path, platformdirs.user_cache_path)
        return cls(*(folder(APP).resolve() for folder in folders))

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
    """Creates the file for a library that would leave it readable by all. One that exists stays as it is."""
    if not path.exists():
        path.touch(mode=PRIVATE_FILE_MODE)


def restrict_to_owner(path: Path) -> None:
    """Shuts other accounts out of a file of our own, if it exists."""
    with suppress(OSError):
        if path.is_file():  # It may be a link to /dev/null.
            path.chmod(PRIVATE_FILE_MODE)
