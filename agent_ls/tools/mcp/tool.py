"""A server's tools, as the loop knows tools."""

import asyncio
import base64
import json
from contextlib import suppress
from typing import Any, ClassVar, Self

from mcp import types

from agent_ls.cancelling import to_the_end, was_cancelled
from agent_ls.errors import ToolError
from agent_ls.ports import ToolSpec
from agent_ls.protocol.methods import ImageAttachment
from agent_ls.protocol.parts import ImagePart
from agent_ls.tools.base import DirectTool, Outcome, ToolContext
from agent_ls.tools.long_output import head_and_tail
from agent_ls.tools.mcp.content import Content
from agent_ls.tools.mcp.server import Server
from agent_ls.wording import one_line
from agent_ls.workspace.images import image_part
from agent_ls.workspace.secrets import mask_all_known

CATEGORY = "mcp"
_RESTARTED = "[The MCP server was restarted before this call, so it may have forgotten earlier ones.]"


class McpTool(DirectTool):
    """Its server checks the arguments. Its own hints, such as "read-only", grant nothing."""

    category = CATEGORY
    server: ClassVar[Server]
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
        server = self.server
        result = await server.request(lambda client: client.call_tool(self.listing.name, self.arguments))
        content = Content.of_result(result)
        server.has_given_links |= any(isinstance(block, types.ResourceLink) for block in result.content)
        if server.has_forgotten:
            server.has_forgotten = False
            content.paragraphs.insert(0, _RESTARTED)
        # The call has been made, so its result is told even if the user cancels now.
        outcome = await to_the_end(asyncio.to_thread(_outcome, content, context, result.is_error))
        if not was_cancelled():
            with suppress(asyncio.CancelledError):
                await server.refresh(after_a_call=True)
        return outcome


class ReadResource(McpTool):
    """We add this tool to a server that has resources, so that the model can follow a link to one."""

    is_extra = True
    listing = types.Tool(
        name="read_resource",
        description="Read one of this server's resources. Without a uri, list them.",
        input_schema={"type": "object", "properties": {"uri": {"type": "string"}}},
    )

    async def run(self, context: ToolContext) -> Outcome:
        if uri := self.arguments.get("uri"):
            content = await read_resource(self.server, str(uri))
        else:
            content = Content(
                [f"{uri}: {one_line(about, 200)}" for uri, about in self.server.catalog.addresses.items()]
            )
        return await asyncio.to_thread(_outcome, content, context, False)


async def read_resource(server: Server, uri: str) -> Content:
    result = await server.request(lambda client: client.read_resource(uri), is_harmless=True)
    return Content.of_resource(result.contents)


def _outcome(content: Content, context: ToolContext, is_error: bool) -> Outcome:
    """It blocks."""
    paragraphs, images = list(content.paragraphs), []
    for attachment in content.images:
        try:
            images.append(_image(attachment, context))
            paragraphs.append(images[-1].as_text())
        except ToolError as error:
            paragraphs.append(f"[Left out: {error.problem}]")
    # Half a secret would not be recognised, so masking comes before any cut.
    text = mask_all_known("\n".join(paragraphs)) or "[No output.]"
    shown = head_and_tail(text, context.output_limit, context.scratch)
    return Outcome(shown, is_error, one_line(text, 100), images=images or None)


def _image(attachment: ImageAttachment, context: ToolContext) -> ImagePart:
    if context.why_blind:
        raise ToolError(f"{attachment.name}, because {context.why_blind}")
    try:
        return image_part(attachment.name, base64.b64decode(attachment.data))
    except ValueError as error:
        raise ToolError(f"{attachment.name} is not in base64.") from error
