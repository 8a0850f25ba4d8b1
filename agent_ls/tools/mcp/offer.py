"""Keeps the model's tools in step with the servers' catalogs."""

import difflib
import hashlib
import re
from collections.abc import Iterable, Iterator

from mcp import types

from agent_ls.permissions.ledger import Ledger, Rule
from agent_ls.tools.base import Tool
from agent_ls.tools.mcp.server import Server
from agent_ls.tools.mcp.tool import CATEGORY, McpTool, ReadResource

_LONGEST_NAME = 64


class Offer:
    """It changes `tools` and `instructions` in place, and only where the model would see a difference."""

    def __init__(self, tools: dict[str, type[Tool]], instructions: dict[str, str], ledger: Ledger) -> None:
        self._tools, self._instructions, self._ledger = tools, instructions, ledger
        self._names: dict[tuple[str, str], str] = {}
        """A name stays with its server and tool after that has gone, so that no other inherits its grants."""
        self._offered: dict[str, dict[str, types.Tool]] = {}
        """These are each server's tools, by the names that the model knows."""

    def update(self, servers: Iterable[Server]) -> None:
        for server in servers:
            old = self._offered.get(server.name, {})
            new = {self._name_for(server, listing.name): listing for listing in _listings(server)}
            if _as_the_model_sees(new) == _as_the_model_sees(old):
                continue
            for name in old.keys() - new.keys():
                del self._tools[name]
            self._tools.update({name: _tool_for(server, listing, name) for name, listing in new.items()})
            self._offered[server.name] = new
            # The prompt may change only when the tools do.
            if new and server.catalog.instructions:
                self._instructions[server.name] = server.catalog.instructions
            else:
                self._instructions.pop(server.name, None)

    def _name_for(self, server: Server, tool: str) -> str:
        """It is legal for every provider, and the same from run to run, because grants go by it."""
        key = server.name, tool
        if key in self._names:
            return self._names[key]
        wanted = f"{server.name}__{tool}"
        name = re.sub(r"[^\w-]|^(?=[\d-])", "_", wanted, flags=re.ASCII)
        if name != wanted or len(name) > _LONGEST_NAME or name in self._tools or name in self._names.values():
            digest = hashlib.sha256(ascii(key).encode()).hexdigest()[:6]
            name = f"{name[: _LONGEST_NAME - 7]}_{digest}"
        self._names[key] = name
        if tool in server.entry.allow:
            self._ledger.add(Rule(effect="allow", scope="session", tool=name, categories=[CATEGORY]))
        return name


def unknown_names(server: Server) -> Iterator[str]:
    """Gives a warning for each tool that the server's entry names, and that the server does not have."""
    entry, known = server.entry, [ReadResource.listing.name, *(each.name for each in server.catalog.tools)]
    lists = {"allow": entry.allow, "enabled_tools": entry.enabled_tools or [], "disabled_tools": entry.disabled_tools}
    for key, names in lists.items():
        for name in names:
            if name not in known:
                close = difflib.get_close_matches(name.rpartition("__")[2], known, 1)
                hint = f" Did you mean {close[0]}?" if close else ""
                yield f"The MCP server {server.name} has no tool {name}, which its entry names under {key}.{hint}"


def _listings(server: Server) -> list[types.Tool]:
    listings = {each.name: each for each in server.catalog.tools}
    if server.catalog.addresses or server.has_given_links:
        listings.setdefault(ReadResource.listing.name, ReadResource.listing)
    return [each for each in listings.values() if server.entry.offers(each.name)]


def _as_the_model_sees(listings: dict[str, types.Tool]) -> dict[str, object]:
    return {name: (each.description, each.input_schema) for name, each in listings.items()}


def _tool_for(server: Server, listing: types.Tool, name: str) -> type[McpTool]:
    base = ReadResource if listing is ReadResource.listing else McpTool
    fields = {"name": name, "hook_name": f"mcp__{server.name}__{listing.name}", "server": server, "listing": listing}
    return type("ServerTool", (base,), fields | {"__module__": __name__})
