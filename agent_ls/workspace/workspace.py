"""Shows the files as the user sees them: the disk, overlaid with the editor's buffers."""

import asyncio
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from agent_ls.errors import ToolError, os_errors_as
from agent_ls.ports import Buffer, Editor, EditorFiles
from agent_ls.protocol.code import FileEvent
from agent_ls.protocol.parts import ImagePart
from agent_ls.workspace import disk
from agent_ls.workspace.buffers import Buffers
from agent_ls.workspace.disk import Content
from agent_ls.workspace.images import image_part
from agent_ls.workspace.roots import Roots
from agent_ls.workspace.walk import walk


@dataclass(frozen=True)
class Workspace:
    roots: Roots
    buffers: Buffers = field(default_factory=Buffers)
    editor: Editor | None = None
    files: EditorFiles | None = None
    writing: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def read(self, path: Path) -> Content | None:
        """Gives a buffer's text if it is unsaved, and otherwise the disk's bytes, or None if there is no such file."""
        if self.files:
            return await self._read_by_asking(self.files, path)
        if unsaved := self.buffers.unsaved_content(path):
            return unsaved
        saved, opened = await self.read_disk(path), self.buffers.get(path)
        if saved and saved.file and opened and self.buffers.agrees_with_disk(path):
            return Content.of(saved.file.read_as(opened.raw), like=saved)
        return saved

    async def exists(self, path: Path) -> bool:
        """Tells whether there is such a file, saved or not. It is read only to ask an editor about unsaved text."""
        if self.files:
            was_known = self.buffers.get(path) is not None
            with suppress(ToolError):
                await self.read(path)
            if not was_known and not self.buffers.unsaved_content(path):
                self.buffers.closed(path.as_uri())  # Or the text of every file in a folder would be kept.
        return os.path.lexists(path) or self.buffers.unsaved_content(path) is not None

    async def catch_up(self) -> None:
        """An editor that only answers does not say when unsaved text is changed, saved or dropped."""
        for path in self.buffers.unsaved() if self.files else ():
            with suppress(ToolError):
                await self.read(path)

    async def read_disk(self, path: Path) -> Content | None:
        with os_errors_as(ToolError, f"Cannot read {self.roots.name(path)}"):
            return await asyncio.to_thread(_read_and_decode, path)

    async def read_text(self, path: Path) -> tuple[Content, str]:
        """Reads a file that must exist and be text."""
        content = await self.read(path)
        if content is None:
            raise self.roots.missing(path)
        if content.text is None:
            raise ToolError(f"{self.roots.name(path)} is a binary file of {len(content.data):,} bytes.")
        return content, content.text

    async def read_image(self, path: Path) -> ImagePart:
        content = await self.read_disk(path)
        if content is None:
            raise self.roots.missing(path)
        return await asyncio.to_thread(image_part, self.roots.name(path), content.data)

    def tell_of_changes(self, existed: Mapping[Path, bool]) -> None:
        """Tells the editor that these files may have changed on disk. Each comes with whether it was there before."""
        if self.editor:
            exists = os.path.lexists
            events = [FileEvent.of(path.as_uri(), existed=was, exists=exists(path)) for path, was in existed.items()]
            self.editor.tell_of_changes(events)

    def unsaved_error(self, path: Path) -> ToolError:
        return ToolError(
            f"{self.roots.name(path)} has unsaved changes in the editor.", "Ask the user to save it first."
        )

    def scan(self, start: Path | None = None) -> "Scan":
        """Gives a view of the files under `start`, or in all roots."""
        return Scan(self.roots, [start] if start else list(self.roots.folders), self.buffers.unsaved())

    async def _read_by_asking(self, files: EditorFiles, path: Path) -> Content | None:
        """Gives the editor's text only if it is unsaved: otherwise the disk has the same, and the true bytes too."""
        saved = await self.read_disk(path)
        text = await files.read(path) if saved is None or saved.text is not None else None
        # Some editors call a missing file empty, and some read UTF-16 byte by byte.
        if text is None or not (text or saved) or "\0" in text:
            self.buffers.closed(path.as_uri())
            return saved
        self.buffers.update(Buffer(path.as_uri(), text, version=0))
        opened = self.buffers.get(path)
        return opened.content if opened and opened.dirty else await self.read_disk(path)


@dataclass(frozen=True)
class Scan:
    """This view of many files is safe to use in a thread."""

    roots: Roots
    starts: list[Path]
    unsaved: dict[Path, Content]

    def __iter__(self) -> Iterator[Path]:
        return map(Path, self.paths())

    def paths(self, unwanted: Callable[[], set[str]] = set) -> Iterator[str]:
        """Gives the paths as strings, which is several times quicker, and leaves out the unwanted ones."""
        never_saved = [path for path in self.unsaved if self.roots.contains(path) and not path.exists()]
        for start in self.starts:
            yield from [str(start)] if start.is_file() else walk(self.roots, start, unwanted)
            yield from (str(path) for path in never_saved if path.is_relative_to(start))

    def text(self, path: Path) -> str | None:
        """Gives None for a file that is binary, unreadable or a link: a link's target is scanned by itself."""
        try:
            content = self.unsaved.get(path) or disk.read(path)
        except OSError:
            return None
        return content.text if content else None


def _read_and_decode(path: Path) -> Content | None:
    content = disk.read(path)
    if content:
        _ = content.text  # Cached, so that decoding happens off the event loop.
    return content
