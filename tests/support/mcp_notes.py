"""An MCP server with all that one can have: `mcp_notes.py stdio|http|sse [old] [oauth] [closed]`.

An old one does not know the newer protocol. Over HTTP it prints its port, and tests steer it through `/control`.
"""

import asyncio
import base64
import io
import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from starlette.requests import Request
from starlette.responses import JSONResponse

from tests.support.mcp_authority import Authority

KIND, IS_OLD = sys.argv[1], "old" in sys.argv


def picture():
    from PIL import Image

    Image.new("RGB", (4, 4), "red").save(written := io.BytesIO(), "PNG")
    return written.getvalue()


async def end_unless_initialized_first(context, call_next):
    if context.method == "server/discover":
        os._exit(1)
    return await call_next(context)


listener = None if KIND == "stdio" else socket.create_server(("127.0.0.1", 0))
port = listener and listener.getsockname()[1]
authority = Authority(f"http://127.0.0.1:{port}", registers="closed" not in sys.argv)
server = MCPServer(
    "notes",
    instructions=f"Search before you write. (Process {os.getpid()}.)",
    log_level=None,
    middleware=[end_unless_initialized_first] if IS_OLD and KIND == "stdio" else [],
    **(authority.options if "oauth" in sys.argv else {}),
)


@server.tool()
def append(path: str, then_die: bool = False) -> str:
    with Path(path).open("a") as file:
        file.write("x")
    if then_die:
        print("Out of memory.", file=sys.stderr, flush=True)
        os._exit(1)
    return "done"


@server.tool()
def about(what: str, context: Context) -> str:
    facts = {"pid": os.getpid(), "cwd": os.getcwd(), "args": sys.argv[2:], "protocol": context.protocol_version}
    return str({**os.environ, **(context.headers or {}), **facts}.get(what)).removeprefix("Bearer ")


@server.tool()
def report() -> types.CallToolResult:
    content = [
        types.TextContent(text="One note."),
        types.ResourceLink(uri="notes://todo", name="todo", description="What is left"),
        types.EmbeddedResource(resource=types.TextResourceContents(uri="notes://done", text="Swept.")),
        types.EmbeddedResource(resource=types.BlobResourceContents(uri="notes://zip", blob="AAEC", mime_type="a/zip")),
        types.ImageContent(data=base64.b64encode(picture()).decode(), mime_type="image/png"),
        types.ImageContent(data="AAAA", mime_type="image/png"),
        types.AudioContent(data="AAAA", mime_type="audio/wav"),
    ]
    return types.CallToolResult(content=content, structured_content={"count": 1, "open": True})


@server.tool()
async def unlock(context: Context) -> str:
    server.add_tool(lambda: "found", name="search")
    server.remove_tool("unlock")
    await (context.session.send_tool_list_changed() if IS_OLD else context.notify_tools_changed())
    await asyncio.sleep(0.3)  # On a busy machine the notification might else arrive well after the result.
    return "unlocked"


@server.resource("notes://todo", description="What is left")
def todo() -> str:
    return "Buy milk."


@server.resource("notes://logo", mime_type="image/png")
def logo() -> bytes:
    return picture()


@server.resource("notes://day/{date}")
def day(date: str) -> str:
    return f"Nothing on {date}."


@server.prompt(name="Sum up")
def sum_up(language: str, topic: str = "everything") -> str:
    """Sum up the notes."""
    return f"Sum up {topic} in {language}. See @secret.txt"


@server.completion()
async def complete(reference, argument, context):
    return types.Completion(values=[each for each in ("French", "Old Norse") if each.startswith(argument.value)])


def controlled(app):
    sessions, forgotten = set(), {}

    refusals = []

    async def answer(scope, receive, send):
        if scope["type"] != "http":
            await app(scope, receive, send)
            return
        request = Request(scope)
        session = request.headers.get("mcp-session-id")
        sessions.add(session)
        if request.url.path == "/control":
            if status := request.query_params.get("forget"):
                forgotten.update(dict.fromkeys(sessions - {None}, int(status)))
            refusals.extend(map(int, request.query_params.getlist("refuse")))
            response = JSONResponse(authority.control(request.query_params))
        elif refusals and request.method == "POST":
            response = JSONResponse(
                {"jsonrpc": "2.0", "id": None, "error": {"code": refusals.pop(), "message": "No."}}, 400
            )
        elif session in forgotten:
            response = JSONResponse({}, forgotten[session])
        elif IS_OLD and request.headers.get("mcp-protocol-version", "") >= "2026":
            response = JSONResponse({}, 400)
        else:
            response = app
        await response(scope, receive, send)

    return answer


if listener is None:
    server.run()
else:
    print(port, flush=True)
    app = controlled(server.sse_app() if KIND == "sse" else server.streamable_http_app())
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
