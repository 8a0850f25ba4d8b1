"""Serves the service over the Language Server Protocol, on standard input and output."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lsprotocol import types
from pydantic import ValidationError
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from agent_ls import __version__
from agent_ls.errors import UsageError, explain, validation_problems
from agent_ls.lsp import actions
from agent_ls.lsp.client import LspClient
from agent_ls.lsp.positions import after_change
from agent_ls.lsp.transport import Protocol, message_bodies
from agent_ls.ports import Buffer
from agent_ls.posix.stdio import Stdio
from agent_ls.protocol.base import Wire
from agent_ls.protocol.converter import converter
from agent_ls.protocol.methods import METHODS, CancelParams, Empty, PromptParams, RewriteParams, Snapshot
from agent_ls.service import Service
from agent_ls.settings import load_settings

_WATCH_SECONDS = 1


@contextmanager
def _errors_as_replies() -> Iterator[None]:
    """Turns errors into replies that a user can read, where pygls would send a traceback."""
    try:
        yield
    except JsonRpcException:
        raise
    except UsageError as error:
        raise JsonRpcInvalidParams(str(error)) from error
    except Exception as error:
        raise JsonRpcException(explain(error), types.LSPErrorCodes.RequestFailed.value) from error


class Server:
    _client: LspClient

    def __init__(self, flags: Mapping[str, Any]) -> None:
        self._flags = flags
        self._language_server = LanguageServer(
            "agent-ls", __version__, converter_factory=converter, protocol_cls=Protocol
        )
        assert isinstance(self._language_server.protocol, Protocol)
        self._protocol = self._language_server.protocol
        self._started: Service | None = None
        self._buffers: dict[str, Buffer] = {}
        self._session_id: str | None = None
        """Code actions run in the session that the client opened last."""
        self._register()

    async def serve(self) -> int:
        stdio = Stdio(message_bodies)
        self._protocol.set_writer(stdio)
        try:
            while (body := await stdio.received.get()) is not None:
                self._protocol.receive(body)
        except SystemExit as leaving:  # pygls's way to obey `exit`.
            return 1 if leaving.code else 0
        finally:
            self._protocol.fail_open_requests()
            if self._started:
                await self._started.close()
                self._client.close()
        return 0

    @property
    def _service(self) -> Service:
        if self._started is None:
            raise JsonRpcException("Send initialize first.", types.ErrorCodes.ServerNotInitialized.value)
        return self._started

    @property
    def _encoding(self) -> str:
        return types.PositionEncodingKind(self._language_server.workspace.position_encoding or "utf-16").value

    def _register(self) -> None:
        """Handlers are synchronous where they can be, so that no event can overtake their answers."""
        feature, answering = self._language_server.feature, _errors_as_replies()
        standard: dict[str, Callable[[Any], Any]] = {
            types.INITIALIZE: self._initialize,
            types.TEXT_DOCUMENT_DID_OPEN: self._did_open,
            types.TEXT_DOCUMENT_DID_CHANGE: self._did_change,
            types.TEXT_DOCUMENT_DID_SAVE: lambda params: self._service.buffers.saved(params.text_document.uri),
            types.TEXT_DOCUMENT_DID_CLOSE: self._did_close,
            types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: lambda _: self._service.set_folders(
                self._workspace_folders()
            ),
        }
        custom: dict[str, Callable[[Any], Wire | None]] = {
            "agent/session/new": lambda _: self._opened(self._service.new_session()),
            "agent/session/load": lambda params: self._opened(self._service.load_session(params)),
            "agent/session/list": lambda _: self._service.list_sessions(),
            "agent/warmUp": lambda params: self._service.warm_up(params, self._encoding),
            "agent/rewrite": lambda params: self._service.rewrite(params, self._encoding),
            "agent/takeBack": lambda params: self._service.take_back(params),
            "agent/commands": lambda _: self._service.list_commands(),
            "agent/prompt": lambda params: self._service.prompt(params),
            "agent/withdraw": lambda params: self._service.withdraw(params),
            "agent/cancel": lambda params: self._service.cancel(params),
        }
        awaited: dict[str, Callable[[Any], Awaitable[Wire]]] = {
            "agent/complete": lambda params: self._service.complete(params),
            "agent/findFiles": lambda params: self._service.find_files(params),
            "agent/review": lambda params: self._service.review(params),
            "agent/useModel": lambda params: self._service.use_model(params),
        }
        for method, slow_handler in awaited.items():
            feature(method)(_typed_and_awaited(method, slow_handler))
        for method, handler in standard.items():
            feature(method)(answering(handler))
        for method, handler in custom.items():
            feature(method)(answering(_typed(method, handler)))
        options = types.CodeActionOptions(code_action_kinds=actions.KINDS)
        feature(types.TEXT_DOCUMENT_CODE_ACTION, options)(answering(self._code_actions))

        @self._language_server.command(actions.START)
        def start(*arguments: Any) -> None:
            with _errors_as_replies():
                self._start_turn(arguments)

        @self._language_server.command(actions.STOP)
        def stop(*arguments: Any) -> None:
            if self._session_id:
                self._service.cancel(CancelParams(session_id=self._session_id))

    def _initialize(self, params: types.InitializeParams) -> None:
        options = params.initialization_options or {}
        if not isinstance(options, dict):
            raise UsageError("initializationOptions must be an object.")
        client = self._client = LspClient(self._protocol, params.capabilities, self._encoding)
        settings = load_settings(self._flags, options)
        self._started = Service(settings, client, self._workspace_folders(), client)
        if params.process_id == os.getppid():  # Any other id may be one from outside our container.
            _leave_with(os.getppid())

    def _opened(self, snapshot: Snapshot) -> Snapshot:
        self._session_id = snapshot.session_id
        return snapshot

    def _code_actions(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        buffer = self._buffers.get(params.text_document.uri)
        return actions.code_actions(params, buffer, can_stop=bool(self._client.unwatched_turns))

    def _start_turn(self, arguments: Sequence[Any]) -> None:
        try:
            request = actions.TurnRequest.model_validate(arguments[0] if arguments else None)
            attachments = request.attachments(self._buffers.get(request.uri))
        except ValidationError as error:
            raise UsageError(f"Wrong argument for {actions.START} ({validation_problems(error)}).") from error
        session_id = self._session_id or self._opened(self._service.new_session()).session_id
        if request.rewrites:
            rewrite = RewriteParams(
                session_id=session_id, uri=request.uri, range=request.range, instruction=request.text
            )
            # An editor without a plugin may be unable to ask, so here the mode decides.
            started = self._service.rewrite(rewrite, always_asks=False)
        else:  # The user has not typed the text.
            started = self._service.prompt(
                PromptParams(session_id=session_id, text=request.text, attachments=attachments, pasted=[request.text])
            )
        if not self._client.has_plugin:
            self._client.unwatched_turns.add(started.turn_id)

    def _workspace_folders(self) -> list[Path]:
        workspace = self._language_server.workspace
        paths = [to_fs_path(uri) for uri in workspace.folders] or [workspace.root_path]
        return [Path(path) for path in paths if path]

    def _did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        document = params.text_document
        self._update(Buffer(document.uri, document.text, document.version))

    def _did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        if buffer := self._buffers.get(params.text_document.uri):
            text = buffer.text
            for change in params.content_changes:
                text = after_change(text, change, self._encoding)
            self._update(Buffer(buffer.uri, text, params.text_document.version))

    def _did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        self._buffers.pop(params.text_document.uri, None)
        self._service.buffers.closed(params.text_document.uri)

    def _update(self, buffer: Buffer) -> None:
        self._buffers[buffer.uri] = buffer
        self._service.buffers.update(buffer)


def _leave_with(parent: int) -> None:
    """Our input does not end with the editor if another of its children has inherited the pipe."""
    if os.getppid() == parent:
        asyncio.get_running_loop().call_later(_WATCH_SECONDS, _leave_with, parent)
    else:
        signal.raise_signal(signal.SIGTERM)


def _parsed(method: str, params: Any) -> Any:
    try:
        return METHODS[method].params.model_validate(params or {})
    except ValidationError as error:
        raise UsageError(f"Wrong parameters for {method} ({validation_problems(error)}).") from error


def _typed(method: str, handler: Callable[[Any], Wire | None]) -> Callable[[Any], dict[str, Any]]:
    return lambda params: (handler(_parsed(method, params)) or Empty()).to_wire()


def _typed_and_awaited(method: str, handler: Callable[[Any], Awaitable[Wire]]) -> Callable[[Any], Any]:
    async def answer(params: Any) -> dict[str, Any]:
        with _errors_as_replies():
            return (await handler(_parsed(method, params))).to_wire()

    return answer
