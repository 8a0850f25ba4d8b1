"""The project's files as one question sees them, with the user's unsaved changes."""

import asyncio
import os
import re
import threading
from collections.abc import Iterable, Iterator, KeysView
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from agent_ls.code.index import Index
from agent_ls.code.languages import Language, language_of
from agent_ls.code.outline import Definition, enclosing
from agent_ls.code.spellings import Role
from agent_ls.errors import ToolError
from agent_ls.protocol.base import path_from_uri
from agent_ls.protocol.code import Document, Position
from agent_ls.protocol.columns import column_at, length_in_units
from agent_ls.workspace.roots import looks_secret
from agent_ls.workspace.skim import skim
from agent_ls.workspace.workspace import Workspace


class Place(NamedTuple):
    """Lines and columns count from 0, and columns count characters."""

    path: Path
    line: int
    column: int


class Symbol(NamedTuple):
    name: str
    place: Place
    """It is defined here."""
    use: Place | None = None
    """It was found by way of this use."""

    @property
    def in_the_project(self) -> Place:
        """A server is asked about a library's symbol at a use, because it may not take the library's files."""
        return self.use or self.place


class Files:
    """Each file is read once, so that all places refer to one text. Methods that are not async may block."""

    def __init__(self, workspace: Workspace, index: Index) -> None:
        self.workspace, self.roots = workspace, workspace.roots
        self._index = index
        self._scan = workspace.scan()
        self._texts = {path: content.text or "" for path, content in self._scan.unsaved.items()}
        self._lines: dict[Path, list[str]] = {}
        self._by_place: dict[Path, dict[tuple[int, int], Definition]] = {}
        self._mentions: dict[str, list[Path]] = {}
        self.abandoned = threading.Event()
        """This is set when nobody waits for the answer any longer."""

    @cached_property
    def paths(self) -> KeysView[str]:
        """These are the files that grep would search. They are strings, which is several times quicker."""
        return dict.fromkeys(path for path in self._scan.paths() if not looks_secret(path)).keys()

    def is_ours(self, path: Path) -> bool:
        return str(path) in self.paths

    @property
    def unsaved(self) -> list[Path]:
        return [path for path in self._scan.unsaved if self.roots.contains(path)]

    def text(self, path: Path) -> str:
        """It is empty for a file that cannot be read as text."""
        if path not in self._texts:
            self._texts[path] = skim(str(path)) or ""
        return self._texts[path]

    def lines(self, path: Path) -> list[str]:
        if path not in self._lines:
            self._lines[path] = self.text(path).split("\n")
        return self._lines[path]

    def language(self, path: Path) -> Language | None:
        return language_of(path) if path.suffix else language_of(path, self.text(path))

    def family(self, path: Path) -> str:
        language = self.language(path)
        return language.family if language else path.suffix

    def definitions(self, path: Path) -> list[Definition]:
        return self._index.definitions(path, self.text(path))

    def defining(self, paths: Iterable[Path], name: str) -> list[Place]:
        """Gives the places at which these files define the name."""
        return [
            Place(path, definition.line, definition.column)
            for path in self.until_abandoned(paths)
            for definition in self.definitions(path)
            if definition.name == name
        ]

    def definition_at(self, place: Place) -> Definition | None:
        if place.path not in self._by_place:
            self._by_place[place.path] = {(each.line, each.column): each for each in self.definitions(place.path)}
        return self._by_place[place.path].get(place[1:])

    def around(self, place: Place) -> Definition | None:
        return enclosing(self.definitions(place.path), place.line)

    def spellings(self, paths: Iterable[Path], name: str) -> dict[Place, Role]:
        found = {}
        for path in self.until_abandoned(paths):
            for line, column, role in self._index.spellings(path, self.text(path), name):
                found[Place(path, line, column)] = role
        return found

    def spells(self, place: Place, name: str) -> bool:
        lines = self.lines(place.path)
        word = re.compile(rf"{re.escape(name)}(?!\w)")
        return 0 <= place.line < len(lines) and word.match(lines[place.line], place.column) is not None

    async def mentioning(self, name: str) -> list[Path]:
        """Gives the files whose text holds the name, in any role."""
        if name not in self._mentions:
            self._mentions[name] = await asyncio.to_thread(self._read_mentions, name)
            await self.read_as_the_editor_does(self._mentions[name])
        return self._mentions[name]

    async def read_as_the_editor_does(self, paths: Iterable[Path]) -> None:
        """An editor may know a file's encoding better, and one that only answers may have unsaved text."""
        workspace = self.workspace
        for path in paths:
            if (workspace.files or workspace.buffers.get(path)) and path not in self._lines:
                with suppress(ToolError):
                    self._texts[path] = (await workspace.read_text(path))[1]

    def until_abandoned(self, paths: Iterable[Path]) -> Iterator[Path]:
        for path in paths:
            if self.abandoned.is_set():
                raise ToolError("The question was withdrawn.")
            yield path

    def name(self, place: Place) -> str:
        return f"{self.roots.name(place.path)}:{place.line + 1}"

    def document(self, path: Path) -> Document:
        language = self.language(path)
        return Document(uri=self.uri(path), language_id=language.id if language else "", text=self.text(path))

    def uri(self, path: Path) -> str:
        """An editor knows a file by the name under which it was opened."""
        opened = self.workspace.buffers.get(path)
        return opened.buffer.uri if opened else path.as_uri()

    def position(self, place: Place) -> Position:
        before = self.lines(place.path)[place.line][: place.column]
        return Position(line=place.line, character=length_in_units(before, "utf-16"))

    def place(self, path: Path, position: Position, encoding: str) -> Place:
        lines = self.lines(path)
        line = lines[position.line] if 0 <= position.line < len(lines) else ""
        return Place(path, position.line, column_at(line, position.character, encoding))

    def _read_mentions(self, name: str) -> list[Path]:
        found = []
        for path in self.until_abandoned(map(Path, self.paths)):
            text = self._texts.get(path)
            if text is None:
                text = skim(str(path)) or ""
            if name in text:  # The other texts are not kept.
                self._texts[path] = text
                found.append(path)
        return found


def real_path(uri: str) -> Path | None:
    path = path_from_uri(uri)
    return Path(os.path.realpath(path)) if path and "\0" not in str(path) else None
