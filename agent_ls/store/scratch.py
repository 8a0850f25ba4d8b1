"""Provides a temporary folder that lasts as long as this process, even if that is killed."""

import secrets
import tempfile
from contextlib import ExitStack
from pathlib import Path

from agent_ls import posix


class Scratch:
    def __init__(self) -> None:
        self.path = Path(tempfile.gettempdir()).resolve() / f"agent-ls-{secrets.token_hex(8)}"
        """It does not exist until it is needed."""
        self._cleanup = ExitStack()
        self._is_guarded = False

    def folder(self, name: str) -> Path:
        """Makes a folder in it, unless that exists. Raises OSError."""
        if not self._is_guarded:
            self._cleanup.enter_context(posix.removed_at_the_end(self.path))
            self._is_guarded = True
        for folder in (self.path, self.path / name):
            folder.mkdir(mode=0o700, exist_ok=True)
        return self.path / name

    def close(self) -> None:
        self._cleanup.close()
