"""Lists what a server has: its tools, prompts and resources."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError

Listing = Literal["tools", "prompts", "resources"]
LISTINGS: tuple[Listing, ...] = ("tools", "prompts", "resources")

MAX_ITEMS = 2000
_MAX_PAGES = 200
_SECONDS_FOR_AN_EXTRA = 5


@dataclass(frozen=True)
class Catalog:
    tools: list[types.Tool] = field(default_factory=list)
    prompts: list[types.Prompt] = field(default_factory=list)
    resources: list[types.Resource] = field(default_factory=list)
    templates: list[types.ResourceTemplate] = field(default_factory=list)
    instructions: str = ""

    @property
    def addresses(self) -> dict[str, str]:
        """Gives the URI of each resource and template, with a few words about it."""
        fixed = {each.uri: each.description or each.title or each.name for each in self.resources}
        return fixed | {each.uri_template: each.description or each.title or each.name for each in self.templates}

    async def updated(self, client: Client, listings: Collection[Listing]) -> "Catalog":
        capabilities, jobs = client.server_capabilities, dict[str, Awaitable[list[Any]]]()
        tools = await _tools(client) if "tools" in listings else self.tools
        if "prompts" in listings and capabilities.prompts:
            jobs["prompts"] = _extra(client.list_prompts, "prompts", self.prompts)
        if "resources" in listings and capabilities.resources:
            jobs["resources"] = _extra(client.list_resources, "resources", self.resources)
            jobs["templates"] = _extra(client.list_resource_templates, "resource_templates", self.templates)
        extras: dict[str, Any] = dict(zip(jobs, await asyncio.gather(*jobs.values()), strict=True))
        return replace(self, tools=tools, instructions=(client.instructions or "").strip(), **extras)


async def _tools(client: Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    try:
        await _collect(tools, client.list_tools, "tools")
    except MCPError as error:
        # Some servers have tools and do not declare them, so all are asked.
        if client.server_capabilities.tools or isinstance(error, ConnectionClosedError):
            raise
    return list({each.name: each for each in tools}.values())


async def _extra(page_of: Callable[..., Awaitable[Any]], key: str, earlier: list[Any]) -> list[Any]:
    """A slow or broken list must not cost the server its tools. The earlier one stays, or else what has come."""
    items: list[Any] = []
    try:
        await asyncio.wait_for(_collect(items, page_of, key), _SECONDS_FOR_AN_EXTRA)
    except Exception as error:
        logging.getLogger(__name__).warning("An MCP server did not list its %s: %r", key, error)
        return earlier or items
    return items


async def _collect(items: list[Any], page_of: Callable[..., Awaitable[Any]], key: str) -> None:
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await page_of(cursor=cursor)
        items += getattr(page, key)[: MAX_ITEMS - len(items)]
        if page.next_cursor in (None, cursor) or len(items) == MAX_ITEMS:
            return
        cursor = page.next_cursor
