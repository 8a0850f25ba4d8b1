"""Keeps copies of the files that a conversation changed, from before and after."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from agent_ls.errors import StoreError, os_reason
from agent_ls.protocol.events import Copy, FileRecord
from agent_ls.store.objects import Objects, digest_of
from agent_ls.store.scratch import Scratch
from agent_ls.store.sessions import SessionStore
from agent_ls.workspace import disk
from agent_ls.workspace.change import FileChange
from agent_ls.workspace.disk import Content

UNDER_WAY = ".changing"
"""A note with this ending says which file a conversation is changing."""
_VERSION_1_DIGEST_LENGTH = 64


class Copies:
    """The copies stay in memory while the store cannot be written."""

    def __init__(self, store: SessionStore, conversation_id: str, scratch: Scratch | None = None) -> None:
        """With `scratch`, nothing new is stored anywhere else."""
        self._owner = conversation_id
        self._scratch = scratch
        self._stored = store.objects
        self._version_1_folder = store.copies_folder(conversation_id)
        self._note = None if scratch else self._version_1_folder.with_suffix(UNDER_WAY)
        self.objects = Objects(scratch.path / "checkpoints") if scratch else store.objects
        self._in_memory: dict[str, bytes] = {}
        self.problem: str | None = None
        """This tells the user why some copies are in memory only."""

    def prepare(self) -> None:
        """Call before writing to `objects`. Raises OSError."""
        if self._scratch:
            self._scratch.folder("checkpoints")

    def record(self, file: FileChange, old_folders: Mapping[Path, int]) -> FileRecord:
        """Call just before the file changes, and `settle` once the last one has."""
        missing = disk.outermost_missing_folder(file.new_path or file.path)
        record = FileRecord(
            path=str(file.path),
            new_path=str(file.new_path) if file.new_path else None,
            before=self.keep(file.before),
            after=self.keep(file.after),
            new_folder=str(missing) if missing else None,
            old_folders={str(folder): mode for folder, mode in old_folders.items()} or None,
        )
        if self._note:
            with suppress(OSError):
                self._note.write_text(json.dumps(record.to_wire()))
        return record

    def settle(self) -> None:
        if self._note:
            with suppress(OSError):
                self._note.unlink()

    def keep(self, content: Content | None) -> Copy | None:
        if content is None:
            return None
        if (digest := self._write(content.data)) is None:
            digest = digest_of(content.data)
            self._in_memory[digest] = content.data
        return Copy(digest=digest, mode=content.mode, is_link=content.is_link, from_buffer=content.from_buffer)

    def claim(self, records: Iterable[FileRecord]) -> None:
        """Claims copies that a checkpoint has stored. Raises OSError."""
        with self.objects.writing():
            copies = (copy for record in records for copy in (record.before, record.after) if copy)
            self.objects.claim(self._owner, (copy.digest for copy in copies))

    def catch_up(self) -> None:
        """Tries again to store those that could not be stored."""
        if self.problem:
            self.problem = None
            self._in_memory = {digest: data for digest, data in self._in_memory.items() if not self._write(data)}

    def load(self, copy: Copy | None) -> Content | None:
        if copy is None:
            return None
        if (data := self._find(copy.digest)) is None:
            raise StoreError("A stored copy of a file is damaged, or has been removed to make room for newer ones.")
        return Content(data, copy.mode, copy.is_link, copy.from_buffer)

    def _find(self, digest: str) -> bytes | None:
        if len(digest) == _VERSION_1_DIGEST_LENGTH:
            with suppress(OSError, ValueError):
                data = (self._version_1_folder / digest).read_bytes()
                return data if hashlib.sha256(data).hexdigest() == digest else None
            return None
        candidates = (source.get(digest) for source in (self._in_memory, self.objects, self._stored))
        return next((data for data in candidates if data is not None), None)

    def _write(self, data: bytes) -> str | None:
        try:
            self.prepare()
            with self.objects.writing():
                digest = self.objects.add(data, durable=True)
                self.objects.claim(self._owner, [digest])
        except OSError as error:
            self.problem = f"Cannot store the copies that /undo needs in {self.objects.folder}: {os_reason(error)}."
            return None
        return digest
