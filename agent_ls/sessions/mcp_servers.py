"""The user's MCP servers. They start when they are first needed, and only then is the SDK imported."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from agent_ls.agent.turn import Turn
from agent_ls.errors import UsageError
from agent_ls.permissions.ledger import Ledger
from agent_ls.ports import NobodyToAsk, Progress
from agent_ls.settings import McpServer, Settings
from agent_ls.settings.mcp_variables import filled_in, named_values
from agent_ls.store.home import Home
from agent_ls.tools.base import Tool
from agent_ls.workspace.secrets import Secrets

if TYPE_CHECKING:
    from agent_ls.tools.mcp.offer import Offer
    from agent_ls.tools.mcp.server import Server


def as_a_word(name: str) -> str:
    """Gives a server's or a prompt's name as it is typed in a command or a mention."""
    return re.sub(r"[^\w.-]+|^(?=[.-])", "_", name.lower())


@dataclass
class McpServers:
    settings: Settings
    home: Home
    secrets: Secrets
    ledger: Ledger
    tools: dict[str, type[Tool]]
    """The servers' tools are put into this."""
    workspace: Callable[[], Path]
    instructions: dict[str, str] = field(default_factory=dict)
    by_word: dict[str, "Server"] = field(default_factory=dict)
    """It is empty until the servers have been started."""
    _offer: "Offer | None" = None
    _starting: asyncio.Task[None] | None = None
    _said: set[str] = field(default_factory=set)
    _asked: set[str] = field(default_factory=set)
    """The user knows that these servers need a sign-in, and is not asked again."""

    def __post_init__(self) -> None:
        self.words: dict[str, str] = {}
        """It leads from the word for each server that is switched on to its name."""
        for name, entry in self.settings.mcp_servers.items():
            self._learn_secrets(entry)
            if not entry.disabled:
                word = as_a_word(name)
                while word in self.words:
                    word += "_"
                self.words[word] = name
                with suppress(UsageError):  # Its start says what is wrong.
                    self._usable(entry)

    async def start(self) -> None:
        """Starts the servers once, and later fetches the lists that have changed. It tells the user nothing."""
        if self.words:
            self._starting = self._starting or asyncio.create_task(self._start())
            await asyncio.shield(self._starting)
            await asyncio.gather(*(server.refresh() for server in self.by_word.values()))

    async def start_for(self, turn: Turn) -> None:
        """Does the same, and shows that the user is waiting for it."""
        if not self.words or (self._starting and self._starting.done()):
            return await self.start()
        turn.report(Progress("Starting MCP servers"))
        try:
            await self.start()
        finally:
            turn.report(None)

    async def prepare(self, turn: Turn, *, may_ask: bool) -> None:
        """Also offers to sign in, and warns once of each server that cannot be used."""
        await self.start_for(turn)
        for server in self.by_word.values():
            server.restarts = 0
            if server.needs_sign_in and may_ask and server.name not in self._asked:
                self._asked.add(server.name)
                await self._offer_to_sign_in(server, turn)
            else:
                self.warn_of(server, turn)

    def warn_of(self, server: "Server", turn: Turn) -> None:
        from agent_ls.tools.mcp.offer import unknown_names

        for warning in [server.problem] if server.problem else unknown_names(server):
            if warning not in self._said:
                self._said.add(warning)
                turn.warn(warning)

    async def sign_in(self, server: "Server", turn: Turn) -> None:
        """Raises UsageError. The server is started anew afterwards, since a session may belong to one account."""
        if server.account is None:
            raise UsageError(server.problem or f"The MCP server {server.name} has no sign-in: it does not use OAuth.")

        def show(url: str) -> None:
            turn.say(f"Sign in to {server.name} in your browser. If none has opened, go to {url}")
            turn.report(Progress(f"Waiting for you to sign in to {server.name}"))

        try:
            await server.account.sign_in(show)
        except UsageError as error:
            raise UsageError(f"You are not signed in to {server.name}: {error}.") from error
        finally:
            turn.report(None)
        self._asked.discard(server.name)
        await server.start()

    async def sign_out(self, server: "Server") -> bool:
        """Says whether the tokens were also revoked."""
        self._asked.add(server.name)
        self._said.add(server.sign_in_needed)
        return await server.sign_out()

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
        await asyncio.gather(*(server.close() for server in self.by_word.values()))

    async def _offer_to_sign_in(self, server: "Server", turn: Turn) -> None:
        try:
            question = f"The MCP server {server.name} needs you to sign in. Do that now, in your browser?"
            if (await turn.ask(question, ["yes", "no"]) or "").lower() in ("y", "yes"):
                await self.sign_in(server, turn)
        except UsageError as error:
            turn.warn(str(error))
        except NobodyToAsk:
            how = "" if self.settings.no_save else f' Run agent-ls --prompt "/mcp login {server.name}" once.'
            turn.warn(f"The MCP server {server.name} needs you to sign in, and there is nobody to ask.{how}")
            self._said.add(server.sign_in_needed)
        self.warn_of(server, turn)

    async def _start(self) -> None:
        await asyncio.to_thread(import_module, "agent_ls.tools.mcp.offer")
        from agent_ls.tools.mcp.offer import Offer
        from agent_ls.tools.mcp.server import Owner, Server
        from agent_ls.tools.mcp.token_store import TokenStore

        place = None if self.settings.no_save else self.home.mcp_tokens
        owner = Owner(self._usable, lambda url: TokenStore(place, url, self.secrets), self._take_stock)
        entries = self.settings.mcp_servers
        self.by_word = {word: Server(name, entries[name], owner) for word, name in self.words.items()}
        await asyncio.gather(*(server.start() for server in self.by_word.values()))
        # Only now, so that the tools' names and order do not depend on which server was quickest.
        self._offer = Offer(self.tools, self.instructions, self.ledger)
        self._take_stock()

    def _take_stock(self) -> None:
        if self._offer:
            self._offer.update(self.by_word.values())

    def _usable(self, entry: McpServer) -> McpServer:
        if entry.url and self.settings.offline:
            raise UsageError("--offline forbids it")
        entry = filled_in(entry, self.workspace())
        self._learn_secrets(entry)
        return entry

    def _learn_secrets(self, entry: McpServer) -> None:
        for name, value in named_values(entry):
            if "${" not in value:
                self.secrets.learn_environment({name: value})
