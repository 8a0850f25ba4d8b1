"""A pytest-lsp client that behaves like an editor: it holds buffers, applies edits and reports them."""

import asyncio
import re
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest_lsp
from lsprotocol import types

from agent_ls.protocol.converter import converter
from tests.support.user import DENY, User

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2)}


def _path(uri):
    return Path(unquote(urlsplit(uri).path))


class Editor(User):
    def __init__(self, encoding="utf-16"):
        super().__init__()
        self.encoding = encoding
        self.texts, self.versions = {}, {}
        self.edits, self.saves, self.messages, self.progress = [], [], [], []
        self.before_edit = self.on_save = None
        self.lies_about_stale_edits = False
        self.reports_edits = True
        self.client = pytest_lsp.LanguageClient(converter_factory=converter)
        handlers = {
            "agent/event": self.envelopes.append,
            "agent/save": self._save,
            "agent/diagnostics": self._diagnostics,
            types.WORKSPACE_APPLY_EDIT: self._apply_edit,
            types.WINDOW_WORK_DONE_PROGRESS_CREATE: lambda params: None,
            types.PROGRESS: lambda params: self.progress.append(params.value),
        }
        for method, handler in handlers.items():
            self.client.feature(method)(lambda params, handler=handler: handler(params))

        @self.client.feature("agent/approve")
        async def approve(params):
            return await self.answer(self.approvals, params, DENY)

        @self.client.feature("agent/ask")
        async def ask(params):
            return await self.answer(self.asks, params, {})

        @self.client.feature(types.WINDOW_SHOW_MESSAGE_REQUEST)
        async def show_message(params):
            return await self.answer(self.messages, params, None)

    async def start(self, folders, flags, *, plugin=True, options=None):
        await self.client.start_io(sys.executable, "-m", "agent_ls", "--stdio", *flags)
        self.takes_document_changes = plugin
        operations = types.WorkspaceEditClientCapabilities(resource_operations=["rename", "delete"] if plugin else [])
        capabilities = types.ClientCapabilities(
            experimental={"agent": {}} if plugin else None,
            general=types.GeneralClientCapabilities(position_encodings=[self.encoding]),
            window=types.WindowClientCapabilities(work_done_progress=True),
            workspace=types.WorkspaceClientCapabilities(apply_edit=True, workspace_edit=operations),
        )
        self.initialized = await self.client.initialize_session(
            types.InitializeParams(
                capabilities,
                workspace_folders=[types.WorkspaceFolder(folder.as_uri(), folder.name) for folder in folders],
                initialization_options=options,
            )
        )
        self.session_id = (await self.request("agent/session/new"))["sessionId"]

    @property
    def process(self):
        return self.client._server

    async def close(self):
        self.process.stdin.close()
        await asyncio.wait_for(self.process.wait(), 20)
        await self.client.stop()

    async def request(self, method, params=None):
        return await asyncio.wait_for(self.client.protocol.send_request_async(method, params), 20)

    async def send(self, text, **more):
        return (await self.request("agent/prompt", {"sessionId": self.session_id, "text": text, **more}))["turnId"]

    async def cancel(self, scope="turn"):
        await self.request("agent/cancel", {"sessionId": self.session_id, "scope": scope})

    async def load(self, session_id=None):
        return await self.request("agent/session/load", {"sessionId": session_id or self.session_id})

    def open(self, path, text=None):
        self.texts[path], self.versions[path] = path.read_bytes().decode() if text is None else text, 1
        item = types.TextDocumentItem(path.as_uri(), "text", 1, self.texts[path])
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def type(self, path, text):
        self.texts[path] = text
        self.report(path, types.TextDocumentContentChangeWholeDocument(text))

    def save(self, path):
        path.write_bytes(self.texts[path].encode())
        document = types.TextDocumentIdentifier(path.as_uri())
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(document))

    def report(self, path, change):
        self.versions[path] += 1
        document = types.VersionedTextDocumentIdentifier(self.versions[path], path.as_uri())
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    def _diagnostics(self, params):
        """Each line that holds ERROR or WARNING has such a diagnostic."""
        found = [
            {"uri": uri, "range": {"start": {"line": number}}, "severity": severity, "message": line}
            for uri in params["uris"]
            for number, line in enumerate(self.texts[_path(uri)].split("\n"))
            for severity, word in enumerate(("ERROR", "WARNING"), 1)
            if word in line
        ]
        return {"diagnostics": found}

    def _save(self, params):
        for path in map(_path, params["uris"]):
            if self.on_save:
                self.type(path, self.on_save(self.texts[path]))
            self.saves.append(path)
            path.write_bytes(self.texts[path].encode())
        return {"saved": params["uris"]}

    def _apply_edit(self, params):
        if self.takes_document_changes:
            (change,) = params.edit.document_changes
        else:
            ((uri, edits),) = params.edit.changes.items()
            change = types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri=uri), edits)
        self.edits.append(change)
        if isinstance(change, types.RenameFile):
            _path(change.old_uri).rename(_path(change.new_uri))
            self.open(_path(change.new_uri), self.texts.pop(_path(change.old_uri)))
        elif isinstance(change, types.DeleteFile):
            _path(change.uri).unlink()
        else:
            path, hook, self.before_edit = _path(change.text_document.uri), self.before_edit, None
            if hook:
                hook()
            if change.text_document.version not in (None, self.versions[path]):
                return types.ApplyWorkspaceEditResult(self.lies_about_stale_edits)
            text = self.texts[path]
            for edit in reversed(change.edits):
                start, end = (self._offset(self.texts[path], at) for at in (edit.range.start, edit.range.end))
                text = text[:start] + edit.new_text + text[end:]
            self.texts[path] = text
            if self.reports_edits:  # Like the real editors, after the reply.
                asyncio.get_running_loop().call_later(0.02, self.type, path, text)
        return types.ApplyWorkspaceEditResult(True)

    def _offset(self, text, position):
        start = [0, *(match.end() for match in re.finditer(r"\r\n|\r|\n", text))][position.line]
        codec, size = _CODECS[self.encoding]
        return start + len(text[start:].encode(codec)[: position.character * size].decode(codec))
