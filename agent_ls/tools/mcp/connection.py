"""One connection to a server, from its start to its end."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

import httpx2
from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from agent_ls import __version__
from agent_ls.settings import McpServer
from agent_ls.tools.mcp.catalog import LISTINGS, Catalog
from agent_ls.tools.mcp.changes import Changes
from agent_ls.tools.mcp.failures import innermost, reason
from agent_ls.tools.mcp.transport import Kind, Transport

T = TypeVar("T")
Request = Callable[[Client], Awaitable[T]]

CANCEL_SECONDS = 5
_CLOSE_SECONDS = 8


class Way(NamedTuple):
    """This is one way to speak to a server."""

    kind: Kind
    mode: str
    """With "auto" the newer protocol is tried first, and with "legacy" it is not."""

    @classmethod
    def first_for(cls, entry: McpServer) -> "Way":
        if entry.command:
            return cls("stdio", "auto")
        return cls("sse", "legacy") if entry.type == "sse" else cls("http", "auto")


class Connection:
    """One task owns the client from start to end, as the SDK demands."""

    def __init__(self, entry: McpServer, way: Way, auth: httpx2.Auth | None) -> None:
        self.way, self._entry = way, entry
        self.transport = Transport(entry, way.kind, auth)
        self.changes = Changes()
        self.error: BaseException | None = None
        """It did not start, or has ended, because of this."""
        self._ready: asyncio.Future[tuple[Client, Catalog]] = asyncio.Future()
        self._owner = asyncio.create_task(self._own())

    @property
    def is_alive(self) -> bool:
        has_ended = self._owner.done() or self.transport.ended.is_set() or self.transport.has_lost_its_session
        return self._ready.done() and not has_ended

    @property
    def older_way(self) -> Way | None:
        """Gives another way to try, if the start has failed as it does with an older server."""
        if self.way == ("stdio", "auto") and isinstance(self.error, ConnectionClosedError):
            return Way("stdio", "legacy")  # Some programs end when the first request is not `initialize`.
        if self.way.kind == "http" and self._entry.type is None and self.transport.refusal in (400, 404, 405):
            return Way("sse", "legacy")
        return None

    async def started(self) -> Catalog | None:
        """Gives nothing if the start has failed."""
        seconds = self._entry.start_timeout
        either: list[asyncio.Future[Any]] = [self._ready, self._owner]
        await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if self._ready.done():
            return self._ready.result()[1]
        self.error = self.error or _no_answer(seconds)
        await self.close()
        return None

    async def request(self, send: Request[T], seconds: float) -> T:
        self.transport.refusal = None
        sending = asyncio.ensure_future(send(self._ready.result()[0]))
        try:
            either: list[asyncio.Future[Any]] = [sending, self._owner]
            await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if not sending.done():
                closed = ConnectionClosedError(types.CONNECTION_CLOSED, "Connection closed")
                raise closed if self._owner.done() else _no_answer(seconds)
            return sending.result()
        except SessionNotFoundError:
            self.transport.has_lost_its_session = True
            raise
        finally:
            if sending.cancel():  # The SDK tells the server.
                await asyncio.wait([sending], timeout=CANCEL_SECONDS)

    async def close(self) -> None:
        # A cancel that arrives while the SDK is ending the server's process would stop it from doing so.
        if not (self._ready.done() or self.transport.ended.is_set()):
            self._owner.cancel()
        self.transport.ended.set()
        await asyncio.wait([self._owner], timeout=_CLOSE_SECONDS)
        self._owner.cancel()

    async def _own(self) -> None:
        client = Client(
            self.transport.open(),
            mode=self.way.mode,
            message_handler=self.changes.hear,
            client_info=types.Implementation(name="agent-ls", version=__version__),
            cache=None,
            validate_tool_results=False,  # A call that has had its effect must not count as failed.
        )
        try:
            async with client:
                try:
                    await self.changes.subscribe(client)
                    self.changes.take()
                    self._ready.set_result((client, await Catalog().updated(client, LISTINGS)))
                    await self.transport.ended.wait()
                finally:
                    self.changes.unsubscribe()
        except Exception as error:
            self.error = self.error or innermost(error)
            logging.getLogger(__name__).warning("A connection to an MCP server ended: %s", reason(self.error))


def _no_answer(seconds: float) -> TimeoutError:
    return TimeoutError(f"no answer within {seconds:g} seconds")
