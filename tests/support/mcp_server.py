"""An MCP server on the official SDK. With a port as its argument it speaks HTTP, and otherwise stdio."""

import asyncio
import os
import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.types import ListToolsResult, ToolAnnotations


class Paged(MCPServer):
    async def _handle_list_tools(self, context, params):
        tools, position = await self.list_tools(), int((params and params.cursor) or 0)
        return ListToolsResult(
            tools=[tools[position]], next_cursor=str(position + 1) if tools[position + 1 :] else None
        )


server = Paged("test")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool(name="env.get")
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
async def wait(folder: str) -> str:
    Path(folder, "started").touch()
    try:
        await asyncio.sleep(600)
    finally:
        Path(folder, "stopped").touch()


@server.tool()
def crash() -> str:
    os._exit(1)


if __name__ == "__main__":
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
