"""Fills in what earlier releases did not store in a conversation."""

from agent_ls.protocol.base import ToolKind
from agent_ls.protocol.events import Entry, ToolCancelled, ToolResult, ToolStarted

_KINDS_BY_TOOL: dict[str, ToolKind] = {
    "read_file": "read",
    "grep": "search",
    "list_files": "search",
    "edit_file": "edit",
    "write_file": "edit",
    "apply_patch": "edit",
    "rename": "move",
    "delete": "delete",
    "run_command": "execute",
    "run_check": "execute",
    "hand_over": "execute",
    "http_fetch": "fetch",
}
"""These are the tools from before calls had kinds. A new tool does not belong here."""


def upgraded(entry: Entry) -> Entry:
    event = entry.event
    if isinstance(event, ToolStarted | ToolResult | ToolCancelled) and "kind" not in event.model_fields_set:
        with_kind = event.model_copy(update={"kind": _KINDS_BY_TOOL.get(event.tool, "other")})
        return entry.model_copy(update={"event": with_kind})
    return entry
