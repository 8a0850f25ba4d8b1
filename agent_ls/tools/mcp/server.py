"""One of the user's servers. It is started again when it has died, and no call that it may have got is repeated."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from mcp.client.oauth import AuthorizationRequiredError
from mcp.shared.exceptions import SessionNotFoundError

from agent_ls.errors import ToolError, UsageError
from agent_ls.settings import McpServer
from agent_ls.tools.mcp.account import Account, uses_oauth
from agent_ls.tools.mcp.catalog import Catalog
from agent_ls.tools.mcp.connection import Connection, Request, Way
from agent_ls.tools.mcp.failures import last_words, may_have_had_an_effect, reason
from agent_ls.tools.mcp.token_store import TokenStore

T = TypeVar("T")

MAX_RESTARTS = 3
_LISTING_SECONDS = 10
_NOTIFICATION_SECONDS = 0.05


@dataclass(frozen=True)
class Owner:
    """This is what a server needs from whoever keeps it."""

    usable: Callable[[McpServer], McpServer]
    """This fills in an entry's variables, or raises UsageError with a clause that says why it cannot be used."""
    token_store: Callable[[str], TokenStore]
    take_stock: Callable[[], None]
    """This is called when a catalog may have changed."""


class Server:
    def __init__(self, name: str, entry: McpServer, owner: Owner) -> None:
        self.name, self.entry, self._owner = name, entry, owner
        self.catalog = Catalog()
        """It outlives a connection, so that a restart does not change the model's prompt."""
        self.account: Account | None = None
        self.problem: str | None = None
        """This sentence says why the latest start has failed."""
        self.needs_sign_in = False
        self.has_started = False
        self.has_given_links = False
        self.has_forgotten = False
        """It has been started again since its latest result."""
        self.restarts = 0
        """These are the restarts since the latest answer, or since the user's latest message."""
        self._connection: Connection | None = None
        self._way: Way | None = None
        self._starting: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        return self._connection is not None and self._connection.is_alive

    @property
    def why_it_stopped(self) -> str:
        connection = self._connection
        return reason(connection.error, connection.transport) if connection else "it was stopped"

    @property
    def sign_in_needed(self) -> str:
        return f"The MCP server {self.name} needs you to sign in, which /mcp login {self.name} does."

    async def start(self) -> None:
        """Ends the present connection, and opens another. A failure is left in `problem`."""
        if self._starting is None or self._starting.done():
            self._starting = asyncio.create_task(self._start())
        await asyncio.shield(self._starting)

    async def request(self, send: Request[T], *, is_harmless: bool = False, seconds: float | None = None) -> T:
        """Raises ToolError. A harmless request changes nothing, so it may be sent twice."""
        may_repeat = True
        while True:
            connection = await self._connected()
            try:
                answer = await connection.request(send, seconds or self.entry.timeout)
            except Exception as error:
                is_safe = is_harmless or isinstance(error, SessionNotFoundError)
                if connection.is_alive or not (is_safe and may_repeat):
                    raise await self._failure(connection, error, is_harmless) from error
                may_repeat = False
            else:
                self.restarts = 0
                return answer

    async def refresh(self, *, after_a_call: bool = False) -> None:
        """Fetches the lists that have changed. If that fails, the old ones stay until the next try."""
        connection = self._connection
        if connection is None or not connection.is_alive:
            return
        if after_a_call:  # A notification may travel apart from the result, and arrive just after it.
            await connection.changes.expect(_NOTIFICATION_SECONDS)
        changed = connection.changes.take()
        try:
            if changed:
                self.catalog = await connection.request(
                    lambda client: self.catalog.updated(client, changed), _LISTING_SECONDS
                )
                changed = set()
        except Exception as error:
            logging.getLogger(__name__).warning("The MCP server %s did not list anew: %s", self.name, reason(error))
        finally:
            if changed:
                connection.changes.add(*changed)
        self._owner.take_stock()

    async def sign_out(self) -> bool:
        """Says whether the tokens were also revoked."""
        await self.close()
        self.catalog, self.has_given_links = Catalog(), False
        self.needs_sign_in, self.problem = True, self.sign_in_needed
        self._owner.take_stock()
        return self.account is not None and await self.account.sign_out()

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
        if self._connection:
            await self._connection.close()

    async def _connected(self) -> Connection:
        if not self.is_running:
            if self.restarts >= MAX_RESTARTS:
                raise ToolError(
                    f"The MCP server {self.name} was restarted {MAX_RESTARTS} times in vain, so it is left alone now.",
                    "Do not call its tools again in this turn.",
                )
            self.restarts += 1
            await self.start()
        if self.problem or self._connection is None:
            raise ToolError(self.problem or f"The MCP server {self.name} is not running.")
        return self._connection

    async def _start(self) -> None:
        if self._connection:
            await self._connection.close()
        try:
            entry = self._owner.usable(self.entry)
            if entry.url and uses_oauth(entry) and self.account is None:
                self.account = Account(entry, self._owner.token_store(entry.url))
        except (UsageError, ValueError) as error:
            self.problem = f"The MCP server {self.name} is not used: {reason(error)}."
            return
        self.needs_sign_in = False
        self.problem = await self._connect(entry)
        self._owner.take_stock()

    async def _connect(self, entry: McpServer) -> str | None:
        """Gives the problem, if there is one."""
        way: Way | None = self._way or Way.first_for(entry)
        problem = None
        while way:
            connection = self._connection = Connection(entry, way, self.account.auth if self.account else None)
            if catalog := await connection.started():
                self.catalog, self._way = catalog, way
                self.has_forgotten, self.has_started = self.has_started, True
                return None
            if isinstance(connection.error, AuthorizationRequiredError):
                return self._challenged(connection.error)
            why = reason(connection.error, connection.transport)
            problem = problem or f"The MCP server {self.name} did not start ({why}).{last_words(connection.transport)}"
            way = connection.older_way
        return problem

    async def _failure(self, connection: Connection, error: Exception, is_harmless: bool) -> ToolError:
        if isinstance(error, AuthorizationRequiredError):
            return ToolError(self._challenged(error), "Only the user can do that.")
        problem = f"The MCP server {self.name} failed: {reason(error, connection.transport)}."
        advice = ""
        if not is_harmless and may_have_had_an_effect(error, connection.transport):
            problem += " The call may have had an effect, so it was not repeated."
            advice = "Find out what it did before you make it again."
        if not connection.is_alive:
            await connection.close()  # Only then has all that it printed arrived.
            problem += f" It is started again for the next call.{last_words(connection.transport)}"
        return ToolError(problem, advice)

    def _challenged(self, error: AuthorizationRequiredError) -> str:
        self.needs_sign_in = True
        if self.account:
            self.account.challenge = error.challenge
        return self.sign_in_needed
