"""Extends pygls's JSON-RPC layer, so that custom methods get plain JSON and every request gets an answer."""

import asyncio
import json
import logging
import re
import uuid
from collections.abc import Generator, Iterator
from concurrent.futures import Future
from typing import Any, BinaryIO

from cattrs import Converter
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams, JsonRpcInvalidRequest, JsonRpcParseError
from pygls.lsp.server import LanguageServer
from pygls.protocol import (
    LanguageServerProtocol,
    lsp_method,
)

from agent_ls.protocol.base import PROTOCOL_VERSION
from agent_ls.protocol.limits import MAX_MESSAGE_BYTES, MESSAGE_TOO_LARGE, OVERSIZED_MESSAGE

_log = logging.getLogger(__name__)
# Anywhere in the line: it may follow what is left of a message whose length was wrong.
_LENGTH = re.compile(rb"content-length\s*:\s*(\d{1,9})\s*$", re.IGNORECASE)


class Protocol(LanguageServerProtocol):
    def __init__(self, server: LanguageServer, converter: Converter) -> None:
        super().__init__(server, converter)
        self._is_initialized = False
        self._is_shut_down = False
        self._awaited_answers: dict[str, Future[Any]] = {}
        # We keep the documents ourselves: pygls's copy goes wrong after a form feed or U+2028.
        for method in (types.TEXT_DOCUMENT_DID_OPEN, types.TEXT_DOCUMENT_DID_CHANGE, types.TEXT_DOCUMENT_DID_CLOSE):
            del self.fm.builtin_features[method]

    @lsp_method(types.INITIALIZE)
    def lsp_initialize(self, params: types.InitializeParams) -> Generator[Any, Any, types.InitializeResult]:
        result: types.InitializeResult = yield from super().lsp_initialize(params)
        result.capabilities.experimental = {"agent": {"version": PROTOCOL_VERSION}}
        self._is_initialized = True
        return result

    @lsp_method(types.SHUTDOWN)
    def lsp_shutdown(self, *args: Any) -> Generator[Any, Any, None]:
        yield from super().lsp_shutdown(*args)
        self._is_shut_down = True

    def receive(self, body: bytes) -> None:
        if body == OVERSIZED_MESSAGE:
            self._refuse(None, JsonRpcInvalidRequest(MESSAGE_TOO_LARGE))
            return
        try:
            data = json.loads(body.decode("utf-8", "surrogateescape"))  # Neovim passes on a buffer's invalid bytes.
        except (ValueError, RecursionError):
            problem = "is not valid JSON" if body else "is empty, or lacks a valid Content-Length header"
            self._refuse(None, JsonRpcParseError(f"The message {problem}."))
            return
        if not isinstance(data, dict) or type(data.get("id")) not in (str, int, type(None)):
            self._refuse(None, JsonRpcInvalidRequest("The message is not a JSON-RPC object."))
            return
        known = {key: data[key] for key in ("id", "method", "params", "result", "error") if data.get(key) is not None}
        if objection := self._objection(known):
            self._refuse(known.get("id"), JsonRpcInvalidRequest(objection))
            return
        try:
            self.handle_message(self.structure_message({"jsonrpc": self.VERSION, **known}))
        except Exception:
            _log.exception("Malformed message")
            if "id" in known and "method" in known:
                self._refuse(data["id"], JsonRpcInvalidParams(f"The parameters of {data['method']} are malformed."))
            elif "id" in known:
                self._fail(data["id"], "The answer was malformed.")

    async def request(self, method: str, params: Any) -> Any:
        """Waits for the client's answer, and withdraws the request if the wait is cancelled."""
        request_id = uuid.uuid4().hex
        answer = self._awaited_answers[request_id] = self.send_request(method, params, msg_id=request_id)
        try:
            return await asyncio.wrap_future(answer)
        except asyncio.CancelledError:
            self.notify(types.CANCEL_REQUEST, types.CancelParams(request_id))
            raise
        finally:
            del self._awaited_answers[request_id]

    def fail_open_requests(self) -> None:
        for request_id in self._awaited_answers:
            self._fail(request_id, "The editor has gone.")

    def _fail(self, request_id: str, reason: str) -> None:
        answer = self._awaited_answers.get(request_id)
        if answer and not answer.done():
            answer.set_exception(JsonRpcException(reason, types.LSPErrorCodes.RequestFailed.value))

    def _objection(self, message: dict[str, Any]) -> str | None:
        """Says what is wrong with a message that pygls would leave unanswered, or act on by mistake."""
        if "method" not in message:
            return None if message.keys() & {"id", "error"} else "The message has neither a method nor an id."
        if not isinstance(message["method"], str):
            return "The method must be a string."
        if message["method"] == types.INITIALIZE and self._is_initialized:
            return "initialize may be sent only once."
        return "The server has been shut down." if self._is_shut_down and "id" in message else None

    def _refuse(self, request_id: Any, error: JsonRpcException) -> None:
        """Writes the answer itself, because pygls has no public way to answer a message that it has not handled."""
        answer = {"jsonrpc": self.VERSION, "id": request_id, "error": {"code": error.code, "message": error.message}}
        body = json.dumps(answer)
        if self.writer:
            self.writer.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())


def message_bodies(stream: BinaryIO) -> Iterator[bytes]:
    """A message without a usable length gives an empty body, and reading goes on at the next header."""
    length: int | None = None
    while line := stream.readline():
        if found := _LENGTH.search(line):
            length = int(found[1])
        elif line.startswith(b"{"):
            yield b""
        elif line.strip():
            length = length or 0
        elif length and length > MAX_MESSAGE_BYTES:
            yield OVERSIZED_MESSAGE
            while length and (skipped := stream.read(min(length, 2**20))):
                length -= len(skipped)
            length = None
        elif length is not None:
            yield stream.read(length)
            length = None
