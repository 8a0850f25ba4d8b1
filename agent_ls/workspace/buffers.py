"""Keeps track of the files that are open in the editor."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent_ls.ports import Buffer, Splice
from agent_ls.protocol.base import path_from_uri
from agent_ls.workspace import disk
from agent_ls.workspace.disk import Content, Stamp, stamp
from agent_ls.workspace.text import TextFile, normalise, readable, splices_keeping_line_ends


@dataclass
class OpenFile:
    buffer: Buffer
    clean_text: str | None = None
    """This was the buffer's text when it last agreed with the disk."""
    clean_stamp: Stamp = None

    @property
    def dirty(self) -> bool:
        return self.buffer.text != self.clean_text

    @property
    def raw(self) -> str:
        """The text has the editor's line ends, and no byte order mark."""
        return self.buffer.text.removeprefix("\ufeff")

    @property
    def text(self) -> str:
        return readable(self.raw)

    @property
    def content(self) -> Content:
        return Content.of(TextFile.of(self.raw), like=Content(b"", from_buffer=True))

    def splices_to(self, text: str) -> list[Splice]:
        mark = "\ufeff" if self.buffer.text.startswith("\ufeff") else ""
        return splices_keeping_line_ends(self.buffer.text, mark + text)


class Buffers:
    """A front end reports what its editor does here."""

    def __init__(self) -> None:
        self._files: dict[Path, dict[str, OpenFile]] = {}
        """Files are kept by real path and then by URI, because links let one file be open under several names."""
        self._changed = asyncio.Event()
        self.on_save: list[Callable[[Path], None]] = []

    def update(self, buffer: Buffer) -> None:
        """Records that a buffer was opened or changed."""
        if path := _real_path(buffer.uri):
            file = self._files.setdefault(path, {}).setdefault(buffer.uri, OpenFile(buffer))
            file.buffer = buffer
            _notice_agreement(path, file)
            self._changed.set()

    def saved(self, uri: str) -> None:
        if (path := _real_path(uri)) and (file := self._files.get(path, {}).get(uri)):
            file.clean_text, file.clean_stamp = file.buffer.text, stamp(path)
            for listener in self.on_save:
                listener(path)

    def closed(self, uri: str) -> None:
        for files in self._files.values():
            files.pop(uri, None)
        self._files = {path: files for path, files in self._files.items() if files}
        self._changed.set()

    @property
    def paths(self) -> list[Path]:
        return list(self._files)

    def get(self, path: Path) -> OpenFile | None:
        """Returns the file's buffer. Where it has several, one with unsaved work is preferred."""
        files = self._files.get(path, {}).values()
        for file in files:
            _notice_agreement(path, file)
        return max(files, key=lambda file: (file.dirty, file.clean_stamp == stamp(path)), default=None)

    def agrees_with_disk(self, path: Path) -> bool:
        file = self.get(path)
        return bool(file and not file.dirty and file.clean_stamp == stamp(path))

    def is_behind(self, path: Path) -> bool:
        """Tells whether the buffer is clean, and the disk has moved on."""
        file = self.get(path)
        return bool(file and not file.dirty and file.clean_stamp != stamp(path))

    def unsaved_content(self, path: Path) -> Content | None:
        file = self.get(path)
        return file.content if file and file.dirty else None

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


def _notice_agreement(path: Path, file: OpenFile) -> None:
    """Editors do not say when they reload a file, or restore unsaved text, so compare with the disk."""
    now = stamp(path)
    if now is None or now == file.clean_stamp:
        return
    with suppress(OSError):
        content = disk.read(path)
        if content and content.file and _reads_the_same(content.file, file.buffer.text):
            file.clean_text, file.clean_stamp = file.buffer.text, now


def _reads_the_same(on_disk: TextFile, buffer_text: str) -> bool:
    shown = normalise(buffer_text.removeprefix("\ufeff"))
    # Neovim reports an empty file as one line end.
    return on_disk.may_be_shown_as(shown) or (shown == "\n" and not on_disk.text)
