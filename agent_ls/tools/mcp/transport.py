"""Carries one connection's messages, over stdio, HTTP or SSE, and observes what the SDK does not report."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Literal, Self

import httpx2
from mcp import StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client

from agent_ls.errors import UsageError, os_reason
from agent_ls.http_client import http_client
from agent_ls.settings import McpServer
from agent_ls.tools.mcp.stderr import Stderr

Kind = Literal["stdio", "http", "sse"]

_MAX_EVENT_BYTES = 64 * 2**20
"""The SDK's own limit is too low for a screenshot."""


class Transport:
    def __init__(self, entry: McpServer, kind: Kind, auth: httpx2.Auth | None) -> None:
        self.kind = kind
        self.ended = asyncio.Event()
        self.stderr = Stderr()
        self.refusal: int | None = None
        """This is the HTTP status with which the latest message was refused, if it was."""
        self.has_lost_its_session = False
        self._entry, self._auth = entry, auth

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        async with AsyncExitStack() as stack:
            reading, writing = await (self._start_program if self.kind == "stdio" else self._connect)(stack)
            yield _Watched(reading, self.ended), writing

    async def _start_program(self, stack: AsyncExitStack) -> Any:
        entry = self._entry
        if not os.path.isdir(entry.cwd or ""):
            raise UsageError(f"there is no folder {entry.cwd}")
        program = StdioServerParameters(command=entry.command or "", args=entry.args, env=entry.env, cwd=entry.cwd)
        stderr = await stack.enter_async_context(self.stderr.pipe())
        try:
            return await stack.enter_async_context(stdio_client(program, stderr))
        except OSError as error:
            raise UsageError(f"cannot run {entry.command} in {entry.cwd}: {os_reason(error)}") from error

    async def _connect(self, stack: AsyncExitStack) -> Any:
        url = self._entry.url or ""
        http = http_client(
            url,
            headers=self._entry.headers,
            auth=self._auth,
            timeout=httpx2.Timeout(None, connect=10),
            event_hooks={"response": [self._observe]},
        )
        if self.kind == "sse":
            streams = sse_client(url, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=_MAX_EVENT_BYTES)
        else:
            await stack.enter_async_context(http)
            streams = streamable_http_client(
                url, http_client=http, max_sse_event_size=_MAX_EVENT_BYTES, keep_open_on_network_error=True
            )
        return await stack.enter_async_context(streams)

    async def _observe(self, response: httpx2.Response) -> None:
        request, status = response.request, response.status_code
        if request.method != "POST":
            return
        self.refusal = status if response.is_error else None
        # The specification asks for 404, but many servers answer 400 to a session that they do not know.
        if status in (400, 404) and MCP_SESSION_ID in request.headers and not await _blames_the_request(response):
            self.has_lost_its_session = True
        is_left_to_oauth = self._auth is not None and status in (401, 403, 404)
        if self.kind == "sse" and response.is_error and not is_left_to_oauth:
            self.ended.set()  # The SDK sends nothing more, and would leave the request waiting.


async def _blames_the_request(response: httpx2.Response) -> bool:
    with suppress(ValueError):
        return types.JSONRPCError.model_validate_json(await response.aread()).error.code in (
            types.METHOD_NOT_FOUND,
            types.INVALID_PARAMS,
        )
    return False


class _Watched:
    """The SDK notices that a server has gone only when it sends a request. We must know before we send one."""

    def __init__(self, stream: Any, ended: asyncio.Event) -> None:
        self._stream, self._ended = stream, ended

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        try:
            return await anext(self._stream)
        except Exception:
            self._ended.set()
            raise

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stream.aclose()
