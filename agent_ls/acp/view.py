"""Folds a session's events into the protocol's updates."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from acp import schema

from agent_ls.acp import content
from agent_ls.acp.folders import Folders
from agent_ls.protocol.events import (
    Event,
    Notice,
    PhaseChanged,
    ReasoningDelta,
    ReplyEnded,
    Status,
    Steered,
    TextDelta,
    ToolCancelled,
    ToolOutput,
    ToolResult,
    ToolStarted,
    TurnStarted,
)
from agent_ls.protocol.log import standing
from agent_ls.protocol.methods import ApproveParams, Snapshot
from agent_ls.screen_text import screen_text
from agent_ls.wording import fenced

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.UsageUpdate
)
Send = Callable[[Update], None]

QUIET_SECONDS = 2.0
_LIVE_OUTPUT_CHARACTERS = 4000
_PREFIXES = {"info": "", "warning": "Warning: ", "error": "Error: "}


def new_row_id() -> str:
    """Makes up an id. A model's own ids may come again after an undo, and an editor would overwrite the older row."""
    return secrets.token_hex(6)


@dataclass
class _Row:
    id: str
    output: str = ""


class View:
    def __init__(self, send: Send, folders: Folders, status: Status) -> None:
        self._send, self._folders = send, folders
        self.mode = status.mode
        self._usage: tuple[int, int] | None = None
        self._wait = _Wait(send)
        self._rows: dict[str, _Row] = {}
        """These rows belong to the calls that have no outcome yet."""
        self._gap = ""
        """This must come before the next paragraph, because an editor joins all chunks that follow one another."""
        self._in_reply = False

    def replay(self, snapshot: Snapshot) -> None:
        for entry in standing(snapshot.events):
            if isinstance(started := entry.event, TurnStarted | Steered) and (started.text or started.attachments):
                text = started.text or ", ".join(started.attachments or ())
                self._send(schema.UserMessageChunk(content=content.text_block(text)))
                self.start_message()
            self.show(entry.event)
        self.show(snapshot.status)

    def show(self, event: Event) -> None:
        match event:
            case TextDelta():
                self._say(event.text if self._in_reply else self._gap + event.text)
                self._in_reply = True
            case ReasoningDelta():
                self._send(schema.AgentThoughtChunk(content=content.text_block(event.text)))
            case ReplyEnded():
                self._in_reply = False
            case Notice():
                self.say(content.verbatim(_PREFIXES[event.level] + event.text, event.syntax or ""))
            case Status():
                self._show_status(event)
            case ToolStarted() | ToolOutput() | ToolResult() | ToolCancelled():
                self._show_call(event)
            case PhaseChanged():
                self.say(content.verbatim(event.text))

    def start_message(self) -> None:
        self._gap, self._in_reply = "", False

    def say(self, markdown: str) -> None:
        """Sends the text as a paragraph of its own."""
        self._say(self._gap + markdown)
        self._in_reply = False

    def propose(self, params: ApproveParams) -> schema.ToolCallUpdate:
        """Shows the call as waiting, and gives the same for the request: editors draw the one or the other."""
        fields = content.heading(params, self._folders)
        fields |= {"status": "pending", "content": content.proposal(params, self._folders)}
        return schema.ToolCallUpdate(tool_call_id=self._update_row(params.call_id, **fields), **fields)

    def _say(self, markdown: str) -> None:
        self._send(schema.AgentMessageChunk(content=content.text_block(markdown)))
        self._gap = "\n\n"

    def _show_status(self, status: Status) -> None:
        if status.mode != self.mode:
            self.mode = status.mode
            self._send(schema.CurrentModeUpdate(current_mode_id=status.mode))
        if status.context_window and (usage := (status.context_tokens, status.context_window)) != self._usage:
            self._usage = usage
            spent = status.usage.cost if status.usage else None
            cost = None if spent is None else schema.Cost(amount=spent, currency="USD")
            self._send(schema.UsageUpdate(used=usage[0], size=usage[1], cost=cost))
        self._wait.show(status.activity, status.progress)

    def _show_call(self, event: ToolStarted | ToolOutput | ToolResult | ToolCancelled) -> None:
        row = self._rows.get(event.call_id)
        if isinstance(event, ToolStarted):
            self._update_row(event.call_id, status="in_progress", **content.heading(event, self._folders))
        elif not isinstance(event, ToolOutput):
            fields = {} if row else content.heading(event, self._folders)
            status = "completed" if isinstance(event, ToolResult) and not event.is_error else "failed"
            self._update_row(event.call_id, status=status, content=content.outcome(event, self._folders), **fields)
            del self._rows[event.call_id]
        elif row:
            row.output = (row.output + event.text)[-_LIVE_OUTPUT_CHARACTERS:]  # Each update replaces the last.
            self._update_row(event.call_id, content=[content.paragraph(fenced(screen_text(row.output)))])

    def _update_row(self, call_id: str, **fields: Any) -> str:
        form = schema.ToolCallProgress if call_id in self._rows else schema.ToolCallStart
        row = self._rows.setdefault(call_id, _Row(new_row_id()))
        self._send(form(tool_call_id=row.id, **fields))
        return row.id


class _Wait:
    """The protocol has no progress bar, so a long wait, such as a download, is shown as a call."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._activity: str | None = None
        self._title = ""
        self._timer: asyncio.TimerHandle | None = None
        self._row_id: str | None = None

    def show(self, activity: str | None, fraction: float | None) -> None:
        if activity != self._activity:
            self._end()
            self._activity = activity
            self._timer = asyncio.get_running_loop().call_later(QUIET_SECONDS, self._begin) if activity else None
        title = content.title(f"{activity}" + ("" if fraction is None else f" ({fraction:.0%})"))
        if self._row_id and title != self._title:
            self._send(schema.ToolCallProgress(tool_call_id=self._row_id, title=title))
        self._title = title

    def _begin(self) -> None:
        self._row_id = new_row_id()
        self._send(schema.ToolCallStart(tool_call_id=self._row_id, title=self._title, status="in_progress"))

    def _end(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._row_id:
            title = content.title(self._activity or "")
            self._send(schema.ToolCallProgress(tool_call_id=self._row_id, title=title, status="completed"))
        self._row_id = None
