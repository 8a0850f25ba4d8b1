"""Copies of the files that a conversation changed, from before and after."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from agent_ls.errors import StoreError, os_reason
from agent_ls.protocol.events import Copy, FileRecord
from agent_ls.store.home import make_private_folder
from agent_ls.workspace import disk
from agent_ls.workspace.change import FileChange
from agent_ls.workspace.disk import Content

UNDER_WAY = ".changing"
"""The ending of the note that says which file a conversation is changing."""


class Copies:
    """They stay in memory when there is no folder, or it cannot be written."""

    def __init__(self, folder: Path | None, *, read_only: bool = False) -> None:
        self._folder, self._read_only = folder, read_only
        self._in_memory: dict[str, bytes] = {}
        self.problem: str | None = None
        """Why some are in memory only, in words for the user."""

    def record(self, file: FileChange, old_folders: Mapping[Path, int]) -> FileRecord:
        """Call just before the file changes, and `settle` once the last one has."""
        missing = disk.outermost_missing_folder(file.new_path or file.path)
        record = FileRecord(
            path=str(file.path),
            new_path=str(file.new_path) if file.new_path else None,
            before=self._keep(file.before),
            after=self._keep(file.after),
            new_folder=str(missing) if missing else None,
            old_folders={str(folder): mode for folder, mode in old_folders.items()} or None,
        )
        if self._folder and not self._read_only:
            with suppress(OSError):
                self._folder.with_suffix(UNDER_WAY).write_text(json.dumps(record.to_wire()))
        return record

    def settle(self) -> None:
        if self._folder and not self._read_only:
            with suppress(OSError):
                self._folder.with_suffix(UNDER_WAY).unlink()

    def catch_up(self) -> None:
        """Tries again to store those that could not be stored."""
        if self.problem:
            self.problem = None
            self._in_memory = {key: data for key, data in self._in_memory.items() if not self._write(key, data)}

    def load(self, copy: Copy | None) -> Content | None:
        if copy is None:
            return None
        data = self._in_memory.get(copy.digest)
        try:
            if data is None and self._folder:
                data = (self._folder / copy.digest).read_bytes()
        except (OSError, ValueError):
            data = None
        if data is None or hashlib.sha256(data).hexdigest() != copy.digest:
            raise StoreError(f"A stored copy in {self._folder} is missing or damaged.")
        return Content(data, copy.mode, copy.is_link, copy.from_buffer)

    def _keep(self, content: Content | None) -> Copy | None:
        if content is None:
            return None
        digest = hashlib.sha256(content.data).hexdigest()
        if not self._write(digest, content.data):
            self._in_memory[digest] = content.data
        return Copy(digest=digest, mode=content.mode, is_link=content.is_link, from_buffer=content.from_buffer)

    def _write(self, digest: str, data: bytes) -> bool:
        if self._read_only or not self._folder:
            return False
        try:
            if not (self._folder / digest).exists():
                make_private_folder(self._folder)
                disk.write(self._folder / digest, Content(data, mode=0o600))
        except OSError as error:
            self.problem = (
                f"Cannot store the copies that /undo needs in {self._folder}: {os_reason(error)}. "
                "Until that works, they last only while this conversation is open."
            )
            return False
        return True
