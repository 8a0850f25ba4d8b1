"""Where transcripts are kept: in files, in a database, or in one file that grows as things happen."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from agent_ls import decoding, posix
from agent_ls.errors import StoreError, UsageError, os_errors_as, os_reason
from agent_ls.protocol.base import well_formed
from agent_ls.store.home import PRIVATE_FILE_MODE, make_private_file
from agent_ls.store.transcript_format import title
from agent_ls.workspace import disk
from agent_ls.workspace.roots import Roots

if TYPE_CHECKING:
    import sqlite3


class TranscriptStore(Protocol):
    """A store keeps transcripts by name."""

    def label(self, name: str) -> str:
        """Says where a transcript of this name is saved, in words for the user."""

    def existing(self, name: str) -> str | None:
        """Gives what saving under this name would replace."""

    def find(self, name: str) -> str | None: ...

    def write(self, name: str, text: str) -> None: ...


@dataclass(frozen=True)
class InWorkspace:
    roots: Roots

    def label(self, name: str) -> str:
        return self.roots.name(self._path(name))

    def existing(self, name: str) -> str | None:
        return self._read(self._path(name))

    def find(self, name: str) -> str | None:
        """The user typed the name, so it may lie outside the workspace, as `--transcript` may."""
        paths = (self.roots.anchored(each) for each in (f"{name}.md", name))
        return next((self._read(Path(os.path.realpath(path))) for path in paths if os.path.isfile(path)), None)

    def write(self, name: str, text: str) -> None:
        with os_errors_as(StoreError, f"Cannot write {self.label(name)}"):
            disk.write(self._path(name), disk.Content(text.encode(), mode=PRIVATE_FILE_MODE))

    def _path(self, name: str) -> Path:
        return self.roots.resolve(name if name.lower().endswith((".md", ".markdown", ".txt")) else f"{name}.md")

    def _read(self, path: Path) -> str | None:
        with os_errors_as(StoreError, f"Cannot use {self.roots.name(path)}"):
            content = disk.read(path)
        return (content.text or "") if content else None


@dataclass(frozen=True)
class InDatabase:
    path: Path

    def label(self, name: str) -> str:
        return f"{name} in {self.path}"

    def existing(self, name: str) -> str | None:
        with self._opened() as database:
            row = database.execute("SELECT markdown FROM agent_ls_transcripts WHERE id = ?", (name,)).fetchone()
        return str(row[0]) if row else None

    def find(self, name: str) -> str | None:
        return self.existing(name) if self.path.exists() else None

    def write(self, name: str, text: str) -> None:
        with self._opened() as database:
            database.execute("REPLACE INTO agent_ls_transcripts VALUES (?, datetime('now'), ?)", (name, text))

    @contextmanager
    def _opened(self) -> Iterator["sqlite3.Connection"]:
        import sqlite3

        try:
            make_private_file(self.path)  # SQLite gives its journal the same mode.
            with closing(sqlite3.connect(self.path)) as database, database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS agent_ls_transcripts "
                    "(id TEXT PRIMARY KEY, saved_at TEXT NOT NULL, markdown TEXT NOT NULL)"
                )
                yield database
        except sqlite3.Error as error:
            raise StoreError(f"Cannot use the database {self.path}: {error}.") from error
        except OSError as error:
            raise StoreError(f"Cannot use the database {self.path}: {os_reason(error)}.") from error


def save(store: TranscriptStore, name: str, text: str) -> bool:
    """Replaces a transcript only by one that holds all of it, and says whether it replaced one."""
    text, existing = well_formed(text), store.existing(name)
    if existing is not None and not (existing.strip() and text.startswith(existing)):
        raise UsageError(f"{store.label(name)} exists already, so nothing was saved. Give another name.")
    store.write(name, text)
    return existing is not None


class TranscriptFile:
    """This is the file that `--transcript` names. What cannot be written now is written when that works again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._conversation_id: str | None = None
        self._unwritten = ""
        self._warned = False

    def append(self, conversation_id: str, text: str) -> str | None:
        """Returns a warning, the first time that it fails."""
        if not text:
            return None
        if conversation_id != self._conversation_id:
            self._conversation_id, text = conversation_id, f"\n{title(conversation_id)}{text}"
        self._unwritten += text
        try:
            self._write(well_formed(self._unwritten))
        except OSError as error:
            warned, self._warned = self._warned, True
            return None if warned else f"Cannot write the transcript {self._path}: {os_reason(error)}."
        self._unwritten = ""
        return None

    def _write(self, text: str) -> None:
        start = b""
        if self._path.is_file():
            with self._path.open("rb") as file:
                start = file.read(4)
        found = decoding.detect(start)
        codec = found.codec if found and found.bom else "utf-8"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        # Not blocking, or a pipe that nobody reads would stop the program.
        with open(posix.open_to_append_without_blocking(self._path), "wb") as file:
            disk.append(file.fileno(), (text if start else text.removeprefix("\n")).encode(codec))
