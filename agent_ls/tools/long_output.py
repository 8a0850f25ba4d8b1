"""Keeps long output whole, in files that the model can page with `read_file` and search with `grep`."""

import hashlib
import secrets
from contextlib import suppress
from pathlib import Path

from agent_ls.store.scratch import Scratch
from agent_ls.wording import shortened
from agent_ls.workspace.secrets import mask_all_known

FOLDER = "output"
MAX_BYTES = 50 * 2**20
MAX_BYTES_IN_ALL = 10 * MAX_BYTES


class OutputFile:
    """A full disk costs only the file: the model still gets the start and the end."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._path = scratch.path / FOLDER / f"{secrets.token_hex(4)}.txt"
        self._digest = hashlib.sha256()
        self._size = 0
        self._has_failed = False

    def add(self, data: bytes) -> None:
        data = data[: MAX_BYTES - self._size]
        if self._has_failed or not data:
            return
        self._size += len(data)
        self._digest.update(data)
        try:
            self._scratch.folder(FOLDER)
            with self._path.open("ab") as file:
                file.write(data)
        except OSError:
            self._has_failed = True

    def keep(self) -> str:
        """Gives a line that tells the model of the file. The same output gets the same name, so a repeat shows."""
        if self._has_failed:
            return ""
        try:
            path = self._path.replace(self._path.with_stem(self._digest.hexdigest()[:8]))
        except OSError:
            return ""
        _make_room(path.parent)
        what = "All of it is" if self._size < MAX_BYTES else f"Its first {MAX_BYTES >> 20} MB are"
        return f"\n[{what} in {path}, for read_file and grep.]"


def head_and_tail(text: str, limit: int, scratch: Scratch) -> str:
    """Gives a short text as it is."""
    if len(text) <= limit:
        return text
    text = mask_all_known(text)  # Afterwards, a secret that the cut goes through would not be recognised.
    file = OutputFile(scratch)
    file.add(text.encode("utf-8", "replace"))
    note = file.keep()
    return shortened(text, max(limit - len(note), limit // 2), note)


def _make_room(folder: Path) -> None:
    with suppress(OSError):
        room = MAX_BYTES_IN_ALL
        for path in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime_ns):
            room -= path.stat().st_size
            if room < 0:
                path.unlink()
