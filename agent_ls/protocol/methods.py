"""The parameters and results of the `agent/*` methods."""

import base64
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field

from agent_ls.protocol.base import Decision, Delivery, Mode, Scope, ToolKind, Wire
from agent_ls.protocol.code import (
    CodeParams,
    CodeResult,
    DiagnosticsParams,
    DiagnosticsResult,
    FilesChangedParams,
    Range,
)
from agent_ls.protocol.events import ChangedFile, Entry, FileDiff, Status
from agent_ls.protocol.limits import MAX_IMAGE_BYTES


class Empty(Wire):
    pass


class SessionParams(Wire):
    session_id: str


class EventParams(Entry):
    session_id: str


class FileAttachment(Wire):
    type: Literal["file"] = "file"
    uri: str = Field(description="A file URI, or a path in the workspace.")


class SelectionAttachment(Wire):
    type: Literal["selection"] = "selection"
    uri: str
    text: str
    start_line: int = Field(ge=1)
    end_line: int = Field(ge=1)


class OutputAttachment(Wire):
    type: Literal["output"] = "output"
    command: str
    text: str
    placeholder: str | None = Field(None, description="The part of the prompt that it replaces; else it follows.")


class TextAttachment(Wire):
    """This text is no file of the workspace. It may be an issue, a page, or a resource of an MCP server."""

    type: Literal["text"] = "text"
    name: str
    text: str


class CursorAttachment(Wire):
    """This is the active file. Only its name and the line are sent to the model."""

    type: Literal["cursor"] = "cursor"
    uri: str
    line: int = Field(1, ge=1)


class ImageAttachment(Wire):
    """This image was pasted or dropped. One in the workspace can be a file attachment instead."""

    type: Literal["image"] = "image"
    name: str = "image"
    data: str = Field(description="The bytes of a PNG, JPEG, GIF, WebP, BMP or TIFF file, in base64.")

    @classmethod
    def of_bytes(cls, name: str, data: bytes) -> Self:
        return cls(name=name, data=base64.b64encode(data).decode())

    @classmethod
    def of_file(cls, path: Path) -> Self:
        """Raises OSError. It reads just enough of a larger file than is allowed for that to be refused."""
        with path.open("rb") as file:
            return cls.of_bytes(path.name, file.read(MAX_IMAGE_BYTES + 1))


Attachment = Annotated[
    FileAttachment | ImageAttachment | SelectionAttachment | OutputAttachment | TextAttachment | CursorAttachment,
    Field(discriminator="type"),
]


class PromptParams(SessionParams):
    text: str
    attachments: list[Attachment] | None = None
    pasted: list[str] | None = Field(
        None, description="The parts of the text that the user did not type. An `@path` in them attaches nothing."
    )
    delivery: Delivery = Field("interrupt", description="What becomes of it while a turn is running.")


class PromptResult(Wire):
    turn_id: str = Field(description="For a message that waits to steer, this is the running turn.")
    waiting_id: str | None = Field(
        None, description="The message waits under this id. If it becomes a turn of its own, that has the same id."
    )
    attachments_unused: bool | None = Field(
        None, description="It is a command that puts no question, so the attachments should wait for the next one."
    )


class WithdrawParams(SessionParams):
    id: str | None = Field(None, description="Left out to take back every waiting message.")


class Withdrawn(Wire):
    messages: list[PromptParams] = Field(description="They are as they were sent. One that was due is not among them.")


class RewriteParams(SessionParams):
    uri: str
    range: Range = Field(description="As in LSP, and in the agreed position encoding. An empty one inserts.")
    instruction: str


class WarmUpParams(SessionParams):
    uri: str | None = Field(None, description="With `range`: the user has begun to type the instruction for a rewrite.")
    range: Range | None = None


class UseModelParams(SessionParams):
    name: str


class ReviewParams(SessionParams):
    turn_id: str


class ReviewedFile(ChangedFile):
    old_text: str | None = Field(
        None, description="The text before the turn. Left out if the file was new, is binary, or has only moved."
    )


class ReviewResult(Wire):
    files: list[ReviewedFile]


class TakeBackParams(ReviewParams):
    uri: str


class FindFilesParams(SessionParams):
    names: list[str] = Field(max_length=1000)


class FoundFiles(Wire):
    files: list[list[str]] = Field(description="For each name, the URIs of the files that it may mean.")


class CancelParams(SessionParams):
    scope: Literal["turn", "tool"] = "turn"


class HunkView(Wire):
    """A hunk is one run of changed lines. Lines count from 1; an insertion goes before `oldStart`."""

    id: str
    old_start: int
    old_lines: int
    new_start: int
    new_lines: int
    diff: str = Field(description="This hunk alone, with context, in unified form.")


class ProposedFile(FileDiff):
    hunks: list[HunkView]
    old_text: str | None = Field(None, description="The whole text, with LF line ends and very long lines shortened.")
    new_text: str | None = None


class ApprovalOption(Wire):
    decision: Decision
    scope: Scope = "call"
    label: str = Field(description="Says exactly what this answer would remember.")


class PermissionRequest(Wire):
    """The model asks ahead. `reason` and `fallback` are its words; `action` is the server's."""

    action: str
    reason: str
    fallback: str
    scope: Scope = Field(description="What an answer without a scope grants.")


class ApproveParams(SessionParams):
    approval_id: str
    turn_id: str | None = None
    call_id: str
    tool: str
    kind: ToolKind = Field("other", description="What sort of thing the tool does.")
    path: str | None = Field(None, description="The one file that the call is about, as the model named it.")
    arguments: dict[str, Any]
    categories: list[str]
    purpose: str | None = Field(None, description="The categories in plain words, for a screen.")
    summary: str
    question: str | None = Field(None, description="While a plan runs: what is asked, in plain words.")
    warnings: list[str] | None = None
    changes: list[ProposedFile] | None = None
    request: PermissionRequest | None = None
    modes: list[Mode] | None = Field(None, description="The further modes in which this would not be asked.")
    options: list[ApprovalOption]


class ApproveResult(Wire):
    decision: Decision
    scope: Scope | None = None
    note: str | None = None
    hunks: list[str] | None = Field(None, description="The accepted hunks; all of them if left out.")


class AskParams(SessionParams):
    ask_id: str
    markdown: str
    choices: list[str] | None = None


class AskResult(Wire):
    text: str | None = Field(None, description="Left out to cancel.")


class UrisParams(Wire):
    uris: list[str]


class SaveResult(Wire):
    saved: list[str] = []


class CompleteParams(SessionParams):
    text: str = Field(description="The draft, up to the cursor.")


class Completion(Wire):
    text: str
    description: str = ""


class CompleteResult(Wire):
    replaces: str = Field("", description="The end of the draft that an item takes the place of.")
    items: list[Completion] = []


class CommandInfo(Wire):
    name: str
    aliases: list[str]
    argument: str | None = None
    help: str
    immediate: bool = Field(description="It runs beside a turn, without stopping it.")


class CommandList(Wire):
    commands: list[CommandInfo]


class Snapshot(SessionParams):
    """A snapshot holds all that a client needs to draw a conversation."""

    events: list[Entry]
    status: Status
    running_turn_id: str | None = None
    pending_approvals: list[ApproveParams] = []
    pending_asks: list[AskParams] = []


class SessionInfo(SessionParams):
    title: str
    updated_at: str


class SessionList(Wire):
    sessions: list[SessionInfo]


class Method(NamedTuple):
    direction: Literal["toServer", "toClient"]
    params: type[Wire]
    result: type[Wire] | None


METHODS = {
    "agent/session/new": Method("toServer", Empty, Snapshot),
    "agent/session/load": Method("toServer", SessionParams, Snapshot),
    "agent/session/list": Method("toServer", Empty, SessionList),
    "agent/prompt": Method("toServer", PromptParams, PromptResult),
    "agent/withdraw": Method("toServer", WithdrawParams, Withdrawn),
    "agent/cancel": Method("toServer", CancelParams, Empty),
    "agent/rewrite": Method("toServer", RewriteParams, PromptResult),
    "agent/review": Method("toServer", ReviewParams, ReviewResult),
    "agent/takeBack": Method("toServer", TakeBackParams, PromptResult),
    "agent/warmUp": Method("toServer", WarmUpParams, Empty),
    "agent/useModel": Method("toServer", UseModelParams, Status),
    "agent/findFiles": Method("toServer", FindFilesParams, FoundFiles),
    "agent/commands": Method("toServer", Empty, CommandList),
    "agent/complete": Method("toServer", CompleteParams, CompleteResult),
    "agent/event": Method("toClient", EventParams, None),
    "agent/approve": Method("toClient", ApproveParams, ApproveResult),
    "agent/ask": Method("toClient", AskParams, AskResult),
    "agent/save": Method("toClient", UrisParams, SaveResult),
    "agent/diagnostics": Method("toClient", DiagnosticsParams, DiagnosticsResult),
    "agent/code": Method("toClient", CodeParams, CodeResult),
    "agent/filesChanged": Method("toClient", FilesChangedParams, None),
}
