"""The tools of MCP servers, through the official SDK. That is slow to import, so only configuring one does it."""

import asyncio
import hashlib
import json
import logging
import os
import re
from collections.abc import Container
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, ClassVar, Self

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from agent_ls.errors import ToolError
from agent_ls.ports import ToolSpec
from agent_ls.settings import McpServer
from agent_ls.tools.base import DirectTool, Outcome, ToolContext
from agent_ls.tools.long_output import head_and_tail
from agent_ls.wording import one_line

CATEGORY = "mcp"
START_SECONDS = 20
CANCEL_SECONDS = 5
_LONGEST_NAME = 64


class Connection:
    """One task owns the client from start to end, as the SDK demands."""

    def __init__(self, name: str, server: McpServer, folder: Path) -> None:
        self.name, self.server, self._folder = name, server, folder
        self._ready: asyncio.Future[tuple[Client, list[types.Tool]]] = asyncio.Future()
        self._owner = asyncio.create_task(self._own())

    async def listed(self) -> list[types.Tool]:
        """Raises ToolError."""
        either: list[asyncio.Future[Any]] = [self._ready, self._owner]
        await asyncio.wait(either, timeout=START_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if self._ready.done():
            return self._ready.result()[1]
        reason = self._owner.result() if self._owner.done() else f"no answer within {START_SECONDS} seconds"
        self._owner.cancel()
        raise ToolError(f"The MCP server {self.name} did not start ({reason}), so its tools are not offered.")

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        calling = asyncio.create_task(self._ready.result()[0].call_tool(tool, arguments))
        try:
            await asyncio.wait([calling, self._owner], timeout=self.server.timeout, return_when=asyncio.FIRST_COMPLETED)
            if not calling.done():
                raise ConnectionError(
                    "it has gone" if self._owner.done() else f"no answer within {self.server.timeout:g} seconds"
                )
            return calling.result()
        except Exception as error:
            raise ToolError(f"The MCP server {self.name} failed: {_reason(error)}.") from error
        finally:
            if calling.cancel():  # The SDK tells the server.
                await asyncio.wait([calling], timeout=CANCEL_SECONDS)

    async def close(self) -> None:
        if not self._owner.cancelling():  # A second cancel would stop the SDK from ending the server's process.
            self._owner.cancel()
        await asyncio.wait([self._owner], timeout=2 * CANCEL_SECONDS)

    async def _own(self) -> str:
        """Returns why the connection ended."""
        try:
            async with AsyncExitStack() as stack:
                client = await stack.enter_async_context(Client(await self._transport(stack)))
                self._ready.set_result((client, await _all_tools(client)))
                await asyncio.Future()
        except Exception as error:
            logging.getLogger(__name__).warning("The MCP server %s ended", self.name, exc_info=error)
            return _reason(error)
        return "it ended"

    async def _transport(self, stack: AsyncExitStack) -> Any:
        server = self.server
        if server.url:
            http = httpx2.AsyncClient(headers=server.headers, timeout=httpx2.Timeout(None, connect=10))
            return streamable_http_client(server.url, http_client=await stack.enter_async_context(http))
        program = StdioServerParameters(
            command=server.command or "", args=server.args, env=server.env, cwd=self._folder
        )
        # What it prints must not reach our terminal.
        return stdio_client(program, stack.enter_context(open(os.devnull, "w")))


async def _all_tools(client: Client) -> list[types.Tool]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor is not None:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return one_line(str(error), 200).rstrip(".") or type(error).__name__


class McpTool(DirectTool):
    """Its server checks the arguments. Its own hints, such as "read-only", grant nothing."""

    category = CATEGORY
    connection: ClassVar[Connection]
    listing: ClassVar[types.Tool]

    arguments: dict[str, Any]

    @classmethod
    def spec(cls) -> ToolSpec:
        schema = {key: value for key, value in cls.listing.input_schema.items() if key != "$schema"}
        return ToolSpec(
            cls.name, cls.listing.description or cls.listing.name, {"type": "object", "properties": {}} | schema
        )

    @classmethod
    def parse(cls, arguments: dict[str, Any]) -> Self:
        return cls(arguments=arguments)

    @property
    def subject(self) -> str:
        return json.dumps(self.arguments, ensure_ascii=False)

    async def run(self, context: ToolContext) -> Outcome:
        result = await self.connection.call(self.listing.name, self.arguments)
        parts = (getattr(getattr(part, "resource", part), "text", None) or f"[{part.type}]" for part in result.content)
        text = "\n".join(parts) or json.dumps(result.structured_content or "[No output.]", ensure_ascii=False)
        return Outcome(head_and_tail(text, context.output_limit, context.scratch), result.is_error, one_line(text, 100))


def tool_for(connection: Connection, listing: types.Tool, taken: Container[str]) -> type[McpTool]:
    """Its name is legal for every provider, and the same from run to run, because grants go by it."""
    wanted = f"{connection.name}__{listing.name}"
    name = re.sub(r"[^\w-]|^(?=[\d-])", "_", wanted, flags=re.ASCII)
    if name != wanted or len(name) > _LONGEST_NAME or name in taken:
        digest = hashlib.sha256(ascii((connection.name, listing.name)).encode()).hexdigest()[:6]
        name = f"{name[: _LONGEST_NAME - 7]}_{digest}"
    fields = {"name": name, "hook_name": f"mcp__{wanted}", "connection": connection, "listing": listing}
    return type("ServerTool", (McpTool,), fields | {"__module__": __name__})
