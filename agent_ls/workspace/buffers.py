"""The files that are open in the editor."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from agent_ls.ports import Buffer
from agent_ls.protocol.base import path_from_uri
from agent_ls.workspace import disk, encoding
from agent_ls.workspace.disk import Content
from agent_ls.workspace.text import TextFile, normalise

_Stamp = tuple[int, int, int] | None


@dataclass
class OpenFile:
    buffer: Buffer
    clean_text: str | None = None
    """The buffer's text when it last agreed with the disk."""
    clean_stamp: _Stamp = None

    @property
    def dirty(self) -> bool:
        return self.buffer.text != self.clean_text

    @property
    def content(self) -> Content:
        file = TextFile.of(self.buffer.text.removeprefix("\ufeff"))
        return Content.of(file, like=Content(b"", from_buffer=True))


class Buffers:
    """A front end reports what its editor does here."""

    def __init__(self) -> None:
        self._files: dict[Path, dict[str, OpenFile]] = {}
        """By real path and then by URI, because links let one file be open under several names."""
        self._changed = asyncio.Event()

    def update(self, buffer: Buffer) -> None:
        """A buffer was opened or changed."""
        if path := _real_path(buffer.uri):
            file = self._files.setdefault(path, {}).setdefault(buffer.uri, OpenFile(buffer))
            file.buffer = buffer
            _notice_agreement(path, file)
            self._changed.set()

    def saved(self, uri: str) -> None:
        if (path := _real_path(uri)) and (file := self._files.get(path, {}).get(uri)):
            file.clean_text, file.clean_stamp = file.buffer.text, _stamp(path)

    def closed(self, uri: str) -> None:
        for files in self._files.values():
            files.pop(uri, None)
        self._files = {path: files for path, files in self._files.items() if files}
        self._changed.set()

    def assume(self, buffer: Buffer, text: str) -> None:
        """For an editor that confirmed an edit and has not reported it. Its next report overrides this."""
        self.update(replace(buffer, text=text))

    def get(self, path: Path) -> OpenFile | None:
        """Of several buffers, one with unsaved work."""
        files = self._files.get(path, {}).values()
        for file in files:
            _notice_agreement(path, file)
        return max(files, key=lambda file: (file.dirty, file.clean_stamp == _stamp(path)), default=None)

    def agrees_with_disk(self, path: Path) -> bool:
        file = self.get(path)
        return bool(file and not file.dirty and file.clean_stamp == _stamp(path))

    def leading(self, path: Path) -> Content | None:
        """The buffer's content, unless the disk outranks it: it is clean, and the disk has moved on."""
        file = self.get(path)
        return file.content if file and (file.dirty or self.agrees_with_disk(path)) else None

    def unsaved(self) -> dict[Path, Content]:
        return {path: file.content for path in list(self._files) if (file := self.get(path)) and file.dirty}

    async def wait_until(self, condition: Callable[[], bool], seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    self._changed.clear()
                    await self._changed.wait()
        return condition()


def _real_path(uri: str) -> Path | None:
    path = path_from_uri(uri)
    return Path(os.path.realpath(path)) if path else None


def _stamp(path: Path) -> _Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def _notice_agreement(path: Path, file: OpenFile) -> None:
    """Editors do not say when they reload a file, or restore unsaved text, so compare with the disk."""
    stamp = _stamp(path)
    if stamp is None or stamp == file.clean_stamp:
        return
    with suppress(OSError):
        content = disk.read(path)
        if content and content.file and _reads_the_same(content.file, file.buffer.text):
            file.clean_text, file.clean_stamp = file.buffer.text, stamp


def _reads_the_same(on_disk: TextFile, buffer_text: str) -> bool:
    ours, theirs = on_disk.text, normalise(buffer_text.removeprefix("\ufeff"))
    # Neovim reports an empty file as one line end.
    if ours == theirs or (ours, theirs) == ("", "\n"):
        return True
    if (on_disk.codec.startswith("utf") and "\ufffd" not in ours) or ours.count("\n") != theirs.count("\n"):
        return False
    return any(normalise(reading) == theirs for reading in encoding.readings(on_disk.body))
