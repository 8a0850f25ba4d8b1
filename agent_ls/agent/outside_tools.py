"""Starts the user's MCP servers when their tools are first needed."""

import asyncio
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from agent_ls.errors import explain
from agent_ls.permissions.ledger import Rule
from agent_ls.ports import Progress

if TYPE_CHECKING:
    from agent_ls.agent.runtime import Runtime
    from agent_ls.tools.mcp import Connection


class OutsideTools:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._connections: list[Connection] = []
        self._starting: asyncio.Task[None] | None = None
        self._problems: list[str] = []

    async def ready(self, report: Callable[[Progress | None], None], warn: Callable[[str], None]) -> None:
        if self._runtime.settings.mcp_servers and not (self._starting and self._starting.done()):
            self._starting = self._starting or asyncio.create_task(self._start())
            report(Progress("Starting MCP servers"))
            await asyncio.shield(self._starting)
            report(None)
        while self._problems:
            warn(self._problems.pop(0))

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
        await asyncio.gather(*(connection.close() for connection in self._connections))

    async def _start(self) -> None:
        await asyncio.to_thread(import_module, "agent_ls.tools.mcp")
        from agent_ls.tools import mcp

        runtime = self._runtime
        for name, server in runtime.settings.mcp_servers.items():
            if server.url and runtime.settings.offline:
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
                runtime.add_tool(tool := mcp.tool_for(connection, listing, runtime.tools))
                if listing.name in connection.server.allow:
                    runtime.gate.ledger.add(
                        Rule(effect="allow", scope="session", tool=tool.name, categories=[mcp.CATEGORY])
                    )
