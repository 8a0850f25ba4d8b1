"""Keeps a server's picture of the files in step with ours. Changes are observed, whoever has made them."""

import os
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from agent_ls.code.files import Files
from agent_ls.protocol.code import Document, FileEvent

MAX_OPEN_FILES = 300

Stamps = dict[str, tuple[int, int, int]]


def take_stamps(paths: Iterable[str]) -> Stamps:
    stamps = {}
    for path in paths:
        try:
            status = os.stat(path)
        except OSError:
            continue
        stamps[path] = status.st_mtime_ns, status.st_size, status.st_ino
    return stamps


class SharedFiles:
    def __init__(self, notify: Callable[[str, Any], None], stamps: Stamps) -> None:
        self._notify = notify
        self._stamps = stamps
        self._open: dict[str, Document] = {}
        """The one that was used last comes last."""
        self._unsaved: dict[str, Document] = {}
        self._next_version = count(1)
        self.versions: dict[str, int] = {}

    def catch_up(self, files: Files, stamps: Stamps, family: str) -> None:
        changed = [path for path in {*stamps, *self._stamps} if stamps.get(path) != self._stamps.get(path)]
        events = [
            FileEvent.of(Path(path).as_uri(), existed=path in self._stamps, exists=path in stamps) for path in changed
        ]
        documents = (files.document(path) for path in files.unsaved if files.family(path) == family)
        unsaved = {document.uri: document for document in documents}
        is_as_before = not changed and unsaved == self._unsaved
        self._stamps, self._unsaved = stamps, unsaved
        if is_as_before:
            return
        # Not every server checks an open file again when another one changes.
        for uri in list(self._open):
            self._close(uri)
        if events:
            self._notify("workspace/didChangeWatchedFiles", {"changes": [event.to_wire() for event in events]})
        self.share(list(unsaved.values()))

    def share(self, documents: Sequence[Document]) -> list[Document]:
        """Opens these files in the server, and returns those that are new to it."""
        new = []
        for document in documents:
            uri = document.uri
            if self._open.get(uri, document) != document:
                self._close(uri)
            if self._open.pop(uri, None) is None:
                self.versions[uri] = next(self._next_version)
                item = document.to_wire() | {"version": self.versions[uri]}
                self._notify("textDocument/didOpen", {"textDocument": item})
                new.append(document)
            self._open[uri] = document
        for uri in list(self._open)[:-MAX_OPEN_FILES]:
            if uri not in self._unsaved:
                self._close(uri)
        return new

    def _close(self, uri: str) -> None:
        del self._open[uri], self.versions[uri]
        self._notify("textDocument/didClose", {"textDocument": {"uri": uri}})
