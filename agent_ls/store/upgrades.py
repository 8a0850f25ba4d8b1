"""Fills in what earlier releases did not store in a conversation."""

from typing import Any

from agent_ls.protocol.base import AskTopic, ToolKind
from agent_ls.protocol.events import AskResolved, Entry, Event, ToolCancelled, ToolResult, ToolStarted, UserMessage
from agent_ls.protocol.parts import AttachmentsPart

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

_TOPICS_BY_OPENING: dict[str, AskTopic] = {
    "**Plan:**": "plan",
    "1. ": "clarification",
    "I am having trouble making a plan.": "goal",
}


def upgraded(entry: Entry) -> Entry:
    fields = _missing_fields(entry.event)
    return entry.model_copy(update={"event": entry.event.model_copy(update=fields)}) if fields else entry


def _missing_fields(event: Event) -> dict[str, Any]:
    match event:
        case ToolStarted() | ToolResult() | ToolCancelled() if "kind" not in event.model_fields_set:
            return {"kind": _KINDS_BY_TOOL.get(event.tool, "other")}
        case UserMessage(context=str(context), parts=None):
            return {"parts": [AttachmentsPart(text=context)]}
        case AskResolved(markdown=str(question), topic=None):
            for opening, topic in _TOPICS_BY_OPENING.items():
                if question.startswith(opening):
                    return {"topic": topic}
    return {}
