"""Clears up after a process that died in the middle of changing a file."""

import json
import os
from contextlib import closing, suppress
from pathlib import Path

from agent_ls.errors import StoreError
from agent_ls.protocol.events import FileRecord
from agent_ls.store.copies import UNDER_WAY, Copies
from agent_ls.store.sessions import SessionStore
from agent_ls.workspace import disk


def recover(store: SessionStore) -> list[str]:
    """Covers all of this workspace's conversations, because the user may never resume the one concerned.

    Returns what to tell the user.
    """
    warnings = []
    for note in store.folder.glob(f"*{UNDER_WAY}"):
        with suppress(OSError, StoreError), closing(store.log_file(note.stem)) as log:
            if store.belongs_here(note.stem):
                log.lock()  # Fails while the note's writer lives.
                with suppress(ValueError):  # A torn note was written between two files, when nothing was under way.
                    record = FileRecord.model_validate(json.loads(note.read_bytes()))
                    _mend(record, Copies(store, note.stem))
                    warnings.append(
                        f"agent-ls ended while it was changing {os.path.relpath(record.path, store.root)}. No file "
                        f"is half written. To take that turn back, give /undo in conversation {note.stem}."
                    )
                note.unlink()
    return warnings


def _mend(record: FileRecord, copies: Copies) -> None:
    path = Path(record.new_path or record.path)
    disk.temporary_for(path).unlink(missing_ok=True)
    if disk.is_written_in_place(path) and (old := copies.load(record.before)) and (new := copies.load(record.after)):
        disk.restore_if_torn(path, old.data, new.data)
