"""One running language server. It answers the same two questions as an editor does for its own servers."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent_ls import __version__
from agent_ls.code.files import Files, real_path
from agent_ls.code.servers import answers
from agent_ls.code.servers.catalog import OVERDUE_SECONDS, Program
from agent_ls.code.servers.connection import Connection, Refused
from agent_ls.code.servers.shared_files import SharedFiles, take_stamps
from agent_ls.code.sources.base import NoAnswer
from agent_ls.protocol.code import CodeParams, CodeResult, Diagnostic, DiagnosticsParams, DiagnosticsResult, Document
from agent_ls.workspace.roots import Roots

_POLL_SECONDS = 0.02
_TSSERVER_REQUEST = "typescript.tsserverRequest"
_IGNORED = (
    *("client/unregisterCapability", "workspace/diagnostic/refresh", "telemetry/event", "$/typescriptVersion"),
    *("window/logMessage", "window/showMessage", "window/showMessageRequest", "window/workDoneProgress/create"),
)
_CAPABILITIES = {
    "general": {"positionEncodings": ["utf-16"]},
    "window": {"workDoneProgress": True},
    "workspace": {
        "configuration": True,
        "workspaceEdit": {"documentChanges": True},
        "didChangeWatchedFiles": {"dynamicRegistration": True},
    },
    "textDocument": {
        "definition": {"linkSupport": True},
        "diagnostic": {"dynamicRegistration": True},
        "publishDiagnostics": {"versionSupport": True},
    },
    "experimental": {"serverStatusNotification": True},
}


class Server:
    _connection: Connection
    _files: SharedFiles

    def __init__(self, program: Program, roots: Roots) -> None:
        self.program, self._roots = program, roots
        self._capabilities: dict[str, Any] = {}
        self._work: set[Any] = set()
        """The server has reported this work, such as indexing, and not its end."""
        self._published: dict[Path | None, Any] = {}

    async def start(self, files: Files, environment: Mapping[str, str]) -> None:
        """Raises `NoAnswer`. Whatever happens, `close` must follow."""
        stamps = await asyncio.to_thread(lambda: take_stamps(files.paths))
        roots = self._roots
        self._connection = await Connection.open(self.program.command, roots.primary, environment, self._handlers())
        self._files = SharedFiles(self._connection.notify, stamps)
        params = {
            "processId": os.getpid(),
            "clientInfo": {"name": "agent-ls", "version": __version__},
            "rootUri": roots.primary.as_uri(),
            "workspaceFolders": [{"uri": folder.as_uri(), "name": folder.name} for folder in roots.folders],
            "capabilities": _CAPABILITIES,
            "initializationOptions": self.program.options,
        }
        self._capabilities = _section(await self._connection.request("initialize", params), "capabilities") or {}
        self._connection.notify("initialized", {})

    @property
    def has_ended(self) -> bool:
        return self._connection.has_ended

    async def close(self) -> None:
        if hasattr(self, "_connection"):
            await self._connection.close()

    async def catch_up(self, files: Files) -> None:
        """Tells it what has changed. One that is stuck on an old question gives way soon."""
        if overdue := self._connection.overdue:
            _, pending = await asyncio.wait(overdue, timeout=OVERDUE_SECONDS)
            if pending:
                raise NoAnswer("is still busy with an earlier question")
        self._files.catch_up(files, await asyncio.to_thread(lambda: take_stamps(files.paths)), self.program.family)

    async def ask_about_code(self, params: CodeParams) -> CodeResult | None:
        await self._load(params.documents)
        document = {"uri": params.documents[0].uri}
        asked = [{"textDocument": document, "position": position.to_wire()} for position in params.positions]
        try:
            return CodeResult(answers=[await self._ask(params, at) for at in asked])
        except Refused as error:
            if params.question == "rename":
                return CodeResult(refusal=error.reason)
            raise

    async def diagnostics(self, params: DiagnosticsParams) -> DiagnosticsResult | None:
        """Gives what it has for the files that it has got through in time. `documents` must hold them all."""
        found, checked = list[Diagnostic](), list[str]()
        with suppress(TimeoutError):
            async with asyncio.timeout(params.wait_ms / 1000):
                await self._load(params.documents[:1] if params.documents else ())  # By then it has registered.
                self._files.share(params.documents or ())
                for document in params.documents or ():
                    found += await self._diagnostics_of(document.uri)
                    checked.append(document.uri)
        return DiagnosticsResult(diagnostics=found, checked=checked)

    async def _ask(self, params: CodeParams, at: dict[str, Any]) -> list[Any]:
        request = self._connection.request
        if params.question == "rename":
            return answers.text_edits(await request("textDocument/rename", at | {"newName": params.new_name}))
        if params.question == "references":
            with_declarations = at | {"context": {"includeDeclaration": True}}
            return answers.locations(await request("textDocument/references", with_declarations))
        with suppress(Refused):  # Some servers call a place without a symbol an error.
            return answers.locations(await request("textDocument/definition", at))
        return []

    async def _load(self, documents: Sequence[Document]) -> None:
        """Opening a file has no answer. But a server answers a question about the file only once it has read it."""
        for document in self._files.share(documents):
            at_its_start = {"textDocument": {"uri": document.uri}, "position": {"line": 0, "character": 0}}
            with suppress(Refused):
                await self._connection.request("textDocument/hover", at_its_start)
        await self._until(lambda: not self._work)

    async def _diagnostics_of(self, uri: str) -> list[Diagnostic]:
        request = self._connection.request
        if "diagnosticProvider" in self._capabilities:
            await self._until(lambda: not self._work)
            pulled = await request("textDocument/diagnostic", {"textDocument": {"uri": uri}})
            return answers.pulled_diagnostics(uri, pulled)
        if _TSSERVER_REQUEST in (_section(self._capabilities, "executeCommandProvider.commands") or ()):
            # What this server publishes has no version, comes in parts, and is left out if it is the same again.
            found = []
            for kind in ("syntacticDiagnosticsSync", "semanticDiagnosticsSync"):
                command = {"command": _TSSERVER_REQUEST, "arguments": [kind, {"file": uri}]}
                found += answers.tsserver_diagnostics(uri, await request("workspace/executeCommand", command))
            return found
        path, version = real_path(uri), self._files.versions.get(uri)
        await self._until(lambda: _section(self._published.get(path), "version") == version and not self._work)
        return answers.diagnostics(uri, _section(self._published.get(path), "diagnostics"))

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if self.has_ended:
                raise NoAnswer("has stopped")
            await asyncio.sleep(_POLL_SECONDS)

    def _handlers(self) -> dict[str, Callable[[Any], Any]]:
        return dict.fromkeys(_IGNORED, lambda params: None) | {
            "client/registerCapability": self._register,
            "workspace/configuration": self._configuration,
            "textDocument/publishDiagnostics": self._note_diagnostics,
            "$/progress": lambda params: self._note_work(params["token"], params["value"]["kind"] != "end"),
            "experimental/serverStatus": lambda params: self._note_work("status", not params["quiescent"]),
        }

    def _register(self, params: Any) -> None:
        if any(each["method"] == "textDocument/diagnostic" for each in params["registrations"]):
            self._capabilities["diagnosticProvider"] = {}

    def _configuration(self, params: Any) -> list[Any]:
        return [_section(self.program.settings, item.get("section") or "") for item in params["items"]]

    def _note_diagnostics(self, params: Any) -> None:
        if params.get("version") is not None:  # Without one it is about a file that we have not opened.
            self._published[real_path(params["uri"])] = params

    def _note_work(self, token: Any, is_going_on: bool) -> None:
        if is_going_on:
            self._work.add(token)
        else:
            self._work.discard(token)


def _section(value: Any, dotted_name: str) -> Any:
    for key in filter(None, dotted_name.split(".")):
        value = value.get(key) if isinstance(value, dict) else None
    return value
