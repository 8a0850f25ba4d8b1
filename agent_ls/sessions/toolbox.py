"""The tools that the model is offered: the built-in ones, a program's own, and those of the user's MCP servers."""

import asyncio
import re
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from agent_ls.agent.turn import Turn
from agent_ls.errors import UsageError, explain
from agent_ls.permissions.ledger import Ledger, Rule
from agent_ls.ports import Model, Progress
from agent_ls.settings import Settings
from agent_ls.tools import offered, toolset
from agent_ls.tools.base import Tool

if TYPE_CHECKING:
    from agent_ls.tools.mcp import Connection


class Toolbox:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self.tools = toolset(
            changing=not settings.no_fs_write,
            shell=settings.allow_shell,
            fetch=settings.allow_fetch,
            extra=settings.tool,
        )
        self._settings, self._ledger = settings, ledger
        self._connections: list[Connection] = []
        self._starting: asyncio.Task[None] | None = None
        self._problems: list[str] = []

    @property
    def has_shell(self) -> bool:
        return any(tool.call_kind == "execute" for tool in self.tools.values())

    def offered_to(self, model: Model | None) -> Mapping[str, type[Tool]]:
        return offered(self.tools, model, self._settings.tool)

    def add(self, tool: type[Tool]) -> None:
        name = getattr(tool, "name", "")
        is_taken = name in self.tools and not self.tools[name].is_extra  # A program may have its own `diagnostics`.
        if not re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII) or is_taken:
            raise UsageError(f"A tool needs a name of its own, of letters, digits, _ and -, unlike {name!r}.")
        self.tools[name] = tool

    async def start_servers(self, turn: Turn) -> None:
        """Starts the MCP servers the first time that their tools are needed."""
        if self._settings.mcp_servers and not (self._starting and self._starting.done()):
            self._starting = self._starting or asyncio.create_task(self._start())
            turn.report(Progress("Starting MCP servers"))
            await asyncio.shield(self._starting)
            turn.report(None)
        while self._problems:
            turn.warn(self._problems.pop(0))

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
        await asyncio.gather(*(connection.close() for connection in self._connections))

    async def _start(self) -> None:
        await asyncio.to_thread(import_module, "agent_ls.tools.mcp")
        from agent_ls.tools import mcp

        for name, server in self._settings.mcp_servers.items():
            if server.url and self._settings.offline:
                self._problems.append(f"The MCP server {name} is not used, because of --offline.")
            elif not server.disabled:
                # Not in the workspace, where `python -m` or `npx` would find the project's own code first.
                self._connections.append(mcp.Connection(name, server, Path.home()))
        listings = await asyncio.gather(*(each.listed() for each in self._connections), return_exceptions=True)
        for connection, listed in zip(self._connections, listings, strict=True):
            if isinstance(listed, BaseException):
                self._problems.append(explain(listed))
                continue
            for listing in {each.name: each for each in listed}.values():
                tool = mcp.tool_for(connection, listing, self.tools)
                self.add(tool)
                if listing.name in connection.server.allow:
                    self._ledger.add(Rule(effect="allow", scope="session", tool=tool.name, categories=[mcp.CATEGORY]))
