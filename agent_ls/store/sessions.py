"""Conversations on disk: one append-only file of JSON lines each, with one writer."""

import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import ValidationError

from agent_ls.errors import ConversationInUse, StoreError, UsageError, os_errors_as, os_reason
from agent_ls.protocol.events import Entry, UserMessage
from agent_ls.protocol.joining import JoinedEntries
from agent_ls.protocol.methods import SessionInfo
from agent_ls.store.home import make_private_folder
from agent_ls.store.objects import Objects
from agent_ls.store.upgrades import upgraded
from agent_ls.wording import one_line
from agent_ls.workspace import disk

FORMAT = "agent-ls-conversation"
VERSION = 1
TITLE_LENGTH = 70
_SECONDS_FOR_THE_LOCK = 0.5
"""A child that its owner was just starting shares the lock for a moment, even if the owner has been killed."""


def new_conversation_id() -> str:
    return f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


class LogFile:
    """The file is made on the first write, so a conversation in which nothing was said leaves none."""

    def __init__(self, path: Path, root: Path) -> None:
        self.path = path
        self._root = root
        self._lock = FileLock(path.with_suffix(".lock"), thread_local=False)
        self._descriptor: int | None = None
        self._written_seq = 0

    def lock(self) -> None:
        """The operating system holds the lock, so it goes when its owner dies."""
        make_private_folder(self.path.parent)
        try:
            if not self._lock.is_locked:
                self._lock.acquire(timeout=_SECONDS_FOR_THE_LOCK)
        except Timeout:
            name = self.path.stem
            raise ConversationInUse(
                f"Conversation {name} is open in another agent-ls. Close that one, or type /fork {name} to continue in "
                "a copy."
            ) from None

    def append(self, entries: Iterable[Entry]) -> None:
        """Raises OSError. The same entries may then be given again: those that were written are passed over."""
        try:
            descriptor = self._open() if self._descriptor is None else self._descriptor
            for entry in entries:
                if entry.seq > self._written_seq:
                    disk.append(descriptor, _line(entry.to_wire()))
                    self._written_seq = entry.seq
        except OSError:
            self._close_file()
            raise

    def close(self) -> None:
        self._close_file()
        self._lock.release(force=True)

    def _open(self) -> int:
        self.lock()
        descriptor = self._descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        if os.lseek(descriptor, 0, os.SEEK_END) == 0:
            disk.append(descriptor, _line({"format": FORMAT, "version": VERSION, "root": str(self._root)}))
        else:
            os.lseek(descriptor, -1, os.SEEK_END)
            if os.read(descriptor, 1) != b"\n":  # A torn last line must not swallow the next one.
                disk.append(descriptor, b"\n")
        return descriptor

    def _close_file(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            with suppress(OSError):
                os.close(descriptor)


@dataclass(frozen=True)
class Stored:
    entries: list[Entry]
    root: str | None
    skipped_lines: int


@dataclass(frozen=True)
class SessionStore:
    folder: Path
    root: Path

    def log_file(self, conversation_id: str) -> LogFile:
        return LogFile(self._path(conversation_id), self.root)

    @cached_property
    def objects(self) -> Objects:
        return Objects(self.folder.with_name("checkpoints"))

    def copies_folder(self, conversation_id: str) -> Path:
        """Says where version 1 of the file copies is kept."""
        return self.folder / f"{conversation_id}.files"

    def belongs_here(self, conversation_id: str) -> bool:
        """Raises OSError."""
        return next(_records(self._path(conversation_id)), {}).get("root") == str(self.root)

    def fork(self, conversation_id: str) -> str:
        fork_id = new_conversation_id()
        try:
            if self.copies_folder(conversation_id).exists():
                shutil.copytree(self.copies_folder(conversation_id), self.copies_folder(fork_id))
            # Last and whole, because half a copy would pass for the latest conversation.
            disk.write(self._path(fork_id), disk.Content(self._path(conversation_id).read_bytes(), mode=0o600))
        except OSError as error:
            shutil.rmtree(self.copies_folder(fork_id), ignore_errors=True)
            raise StoreError(f"Cannot copy conversation {conversation_id}: {os_reason(error)}.") from error
        return fork_id

    def find(self, wanted: str) -> str:
        """Gives the id that `wanted` stands for: itself, `last`, or the unique start or end of an id."""
        if re.fullmatch(r"[\w-]+", wanted) and os.path.isfile(self._path(wanted)):
            return wanted
        known = [info.session_id for info in self.list()]
        if wanted.lower() == "last":
            if not known:
                raise UsageError(f"There is no stored conversation for {self.root} yet.")
            return known[0]
        matches = [name for name in known if wanted and (name.startswith(wanted) or name.endswith(wanted))]
        if len(matches) != 1:
            problem = "More than one stored conversation matches" if matches else "There is no stored conversation"
            raise UsageError(f"{problem} {wanted!r}. /sessions lists them.")
        return matches[0]

    def read(self, conversation_id: str) -> Stored:
        path = self._path(conversation_id)
        entries, seqs = JoinedEntries(), set[int]()
        header: dict[str, Any] = {}
        skipped = 0
        with os_errors_as(StoreError, f"Cannot read {path}"):
            for record in _records(path):
                if record.get("format") == FORMAT:
                    header = record
                elif not (entry := _entry(record)):
                    skipped += 1
                elif entry.seq not in seqs:
                    seqs.add(entry.seq)
                    entries.add(entry)
        if header.get("version", VERSION) != VERSION:
            raise StoreError(f"Conversation {conversation_id} was stored by a newer agent-ls. Upgrade to open it.")
        if not header and not seqs:
            raise StoreError(f"{path} is not a stored conversation.")
        return Stored(entries.as_list(), header.get("root"), skipped)

    def list(self) -> list[SessionInfo]:
        """Lists this workspace's conversations, the latest first."""
        found = []
        for path in self.folder.glob("*.ndjson"):
            try:
                if (title := self._title(path)) is not None:
                    found.append((path.stat().st_mtime, path.stem, title))
            except OSError:
                continue
        return [
            SessionInfo(session_id=name, title=title, updated_at=_iso(modified))
            for modified, name, title in sorted(found, reverse=True)
        ]

    def _title(self, path: Path) -> str | None:
        if not self.belongs_here(path.stem):
            return None
        for entry in filter(None, map(_entry, islice(_records(path), 1, 1000))):
            if isinstance(entry.event, UserMessage):
                return one_line(entry.event.text or entry.event.context or "", TITLE_LENGTH)
        return "(untitled)"

    def _path(self, conversation_id: str) -> Path:
        return self.folder / f"{conversation_id}.ndjson"


def _iso(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="seconds")


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def _records(path: Path) -> Iterator[dict[str, Any]]:
    """An empty record stands for a damaged line."""
    with path.open("rb") as file:
        for line in filter(bytes.strip, file):
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = {}
            yield record if isinstance(record, dict) else {}


def _entry(record: dict[str, Any]) -> Entry | None:
    try:
        return upgraded(Entry.model_validate(record))
    except ValidationError:
        return None
