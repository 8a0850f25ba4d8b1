"""Attaches the resources of MCP servers that the user has mentioned, as `@SERVER:URI`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from agent_ls.agent.mentions import ResourceMention
from agent_ls.agent.turn import Turn
from agent_ls.errors import ToolError
from agent_ls.protocol.methods import Attachment, TextAttachment
from agent_ls.sessions.mcp_servers import McpServers

if TYPE_CHECKING:
    from agent_ls.tools.mcp.catalog import Catalog


async def attachments_from(servers: McpServers, turn: Turn, mentions: Sequence[ResourceMention]) -> list[Attachment]:
    """The user is told of each mention that attaches nothing."""
    if not mentions:
        return []
    await servers.prepare(turn, may_ask=True)
    from agent_ls.tools.mcp.tool import read_resource

    attachments: list[Attachment] = []
    for mention in mentions:
        server = servers.by_word[mention.server]
        try:
            content = await read_resource(server, _uri(mention, server.catalog))
        except ToolError as error:
            turn.warn(f"Not attached: {mention.label}. {error.problem}")
            continue
        if content.paragraphs or not content.images:
            attachments.append(TextAttachment(name=mention.label, text=content.text))
        attachments += content.images
    return attachments


def _uri(mention: ResourceMention, catalog: "Catalog") -> str:
    """A listed resource may also be called by its name."""
    if mention.typed in catalog.addresses:  # What looked like the end of the sentence belongs to it.
        return mention.typed
    return next((each.uri for each in catalog.resources if each.name == mention.uri), mention.uri)
