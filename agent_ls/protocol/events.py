"""The events of a conversation. The screen, the model's history and resume are all folds over them."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from agent_ls.protocol.base import (
    AskTopic,
    Decision,
    Detector,
    Mode,
    NoticeKind,
    Phase,
    RunOutcome,
    Scope,
    StopReason,
    ToolKind,
    Wire,
)
from agent_ls.protocol.parts import ImagePart, InstructionsPart, MessagePart
from agent_ls.wording import dollars


class ToolCall(Wire):
    id: str
    name: str
    arguments: dict[str, Any]
    problem: str | None = Field(None, description="Why the call cannot run, if its arguments were unusable.")


class Usage(Wire):
    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0
    cache_write_tokens: int | None = None
    cost: float | None = Field(None, description="In US dollars. Left out if no price is known.")

    @classmethod
    def total(cls, usages: Sequence["Usage"]) -> "Usage | None":
        known = {
            name: [vars(each)[name] for each in usages if vars(each)[name] is not None] for name in cls.model_fields
        }
        return cls(**{name: sum(values) for name, values in known.items() if values}) if usages else None

    def in_words(self) -> str:
        cached = f" ({self.cached_tokens:,} cached)" if self.cached_tokens else ""
        cost = "" if self.cost is None else f" · {dollars(self.cost)}"
        return f"{self.input_tokens:,} in{cached}, {self.output_tokens:,} out{cost}"


class FileDiff(Wire):
    uri: str
    path: str = Field(description="The name that the user and the model know the file by.")
    kind: Literal["edit", "create", "delete", "rename"]
    new_uri: str | None = None
    new_path: str | None = None
    diff: str = Field(description="A unified diff; empty for a rename or a binary file.")


class Copy(Wire):
    """Names a stored copy of a file."""

    digest: str
    mode: int | None = None
    is_link: bool = False
    from_buffer: bool = False


class FileRecord(Wire):
    path: str
    new_path: str | None = None
    before: Copy | None = None
    after: Copy | None = None
    new_folder: str | None = Field(None, description="The outermost folder that had to be made.")
    new_folder_mode: int | None = None
    old_folders: dict[str, int] | None = Field(
        None, description="The earlier mode of each folder that the call emptied or changed."
    )
    stays: bool | None = Field(
        None, description="A new file that may be the only copy of something. No undo removes it."
    )
    ignored: bool | None = Field(None, description="git ignores the file, so it is left out of diffs.")
    unconfirmed: bool | None = Field(None, description="The editor was asked for the change, and has not shown it.")


class Focus(Wire):
    """The user has pointed at this place."""

    path: str
    start_line: int | None = None
    end_line: int | None = None
    attached: bool = Field(True, description="False for the file that merely was active.")


class LineRun(Wire):
    """Lines count from 0, and the end is not included. With an origin, they count as shown only if that was."""

    start: int
    end: int
    old_start: int | None = None
    old_end: int | None = None


class ShownLines(Wire):
    """The model has these lines of a file in full: read, written, or carried over from an earlier text."""

    runs: list[LineRun]
    old_path: str | None = None
    old_digest: str | None = Field(None, description="Names the earlier text, in which the runs have their origins.")


class TurnStarted(Wire):
    type: Literal["turn_started"] = "turn_started"
    text: str = Field(description="What the user typed.")
    command: str | None = Field(None, description="The slash command, if it is one.")
    attachments: list[str] | None = Field(None, description="A label for each attachment.")


class Steered(Wire):
    """A message that was waiting has joined the running turn. Show it as a prompt."""

    type: Literal["steered"] = "steered"
    text: str
    attachments: list[str] | None = Field(None, description="A label for each attachment.")


class UserMessage(Wire):
    """This message is for the model. Screens show `turn_started` instead."""

    type: Literal["user_message"] = "user_message"
    text: str
    parts: list[MessagePart] | None = Field(None, description="What follows the text, such as attachments.")
    context: str | None = Field(None, description="The parts in one text, as the model reads them.")
    focus: list[Focus] | None = None
    seen: dict[str, str] | None = Field(None, description="A digest of each file that it shows, by path.")
    shown_lines: dict[str, ShownLines] | None = Field(None, description="How much of those files it shows.")
    repeats: int | None = Field(None, description="The `seq` of the message that this one asks again.")
    automatic: bool | None = Field(None, description="A workflow has written it, and not the user.")
    steers: bool | None = Field(None, description="It adds to the question that the turn is working on.")
    sent_at: str | None = Field(None, description="In ISO 8601 form.")


class TextDelta(Wire):
    type: Literal["text_delta"] = "text_delta"
    text: str


class ReasoningDelta(Wire):
    type: Literal["reasoning_delta"] = "reasoning_delta"
    text: str


class Replay(Wire):
    """The model that wrote this signed or encrypted reasoning wants it back unchanged."""

    origin: str
    items: list[dict[str, Any]]


class ReplyEnded(Wire):
    """Closes one reply of the model, and lists the calls that it made."""

    type: Literal["reply_ended"] = "reply_ended"
    calls: list[ToolCall] = []
    usage: Usage | None = None
    replay: Replay | None = None
    context_tokens: int | None = Field(None, description="The size of the history, as the model counted it.")


class SideUsage(Wire):
    """A request that is not in the history, such as a subagent's, has used this much."""

    type: Literal["side_usage"] = "side_usage"
    usage: Usage


class CodeBlock(Wire):
    language: str = Field(description="In lower case; empty for a bare fence.")
    code: str = Field(
        description="With LF line ends and none at the end; a shell block also without its prompts and output."
    )
    line: int = Field(description="The line of the reply's text that holds the opening fence, counted from 0.")
    end_line: int = Field(description="The first line after the block.")
    cut_off: bool = Field(False, description="The fence was never closed.")
    argv: list[str] | None = Field(None, description="The program and arguments that run it, if it is runnable.")
    interactive: bool = Field(True, description="False if it must run with no input, and its output be captured.")
    why_not: str | None = Field(None, description="Why it is not runnable.")


class CodeBlocks(Wire):
    """These are the fenced blocks of the reply whose text has just ended. A reply with none has no such event."""

    type: Literal["code_blocks"] = "code_blocks"
    blocks: list[CodeBlock]


class ToolStarted(Wire):
    """A call is running. A question about a further step may still follow."""

    type: Literal["tool_started"] = "tool_started"
    call_id: str
    tool: str
    kind: ToolKind = Field("other", description="What sort of thing the tool does.")
    path: str | None = Field(None, description="The one file that the call is about, as the model named it.")
    arguments: dict[str, Any]
    summary: str
    timeout: float | None = None
    granted_by: list[str] | None = Field(None, description="The standing answers that spared a question.")


class ToolOutput(Wire):
    """A command has printed this. It is not stored."""

    type: Literal["tool_output"] = "tool_output"
    call_id: str
    text: str


class ChangeJournaled(Wire):
    """A file is about to change. This matters only if the process dies before the call's result."""

    type: Literal["change_journaled"] = "change_journaled"
    call_id: str
    file: FileRecord


class ChangesObserved(Wire):
    """The workspace differs from the checkpoint that was taken before a call, such as a command."""

    type: Literal["changes_observed"] = "changes_observed"
    call_id: str | None = Field(None, description="Left out after a crash, and for the work of background jobs.")
    files: list[FileRecord] = Field(description="One with neither `before` nor `after` stands for a folder.")
    during_jobs: bool | None = Field(None, description="Only jobs were running, so the user may have made them.")


class ToolResult(Wire):
    type: Literal["tool_result"] = "tool_result"
    call_id: str
    tool: str
    kind: ToolKind = Field("other", description="What sort of thing the tool does.")
    content: str = Field(description="What the model is told.")
    headline: str = Field("", description="The result in one line, for a screen.")
    is_error: bool = False
    malformed: bool | None = Field(None, description="The tool is unknown or the arguments are wrong, so nothing ran.")
    duration_ms: int = 0
    changes: list[FileDiff] | None = None
    new_errors: list[str] | None = Field(None, description="The errors that the change has brought, a line each.")
    images: list[ImagePart] | None = None
    instructions: list[InstructionsPart] | None = Field(None, description="The model gets these after the content.")
    records: list[FileRecord] | None = None
    seen: dict[str, str] | None = Field(None, description="A digest of each file that it shows, by path.")
    shown_lines: dict[str, ShownLines] | None = Field(None, description="How much of those files it shows.")

    @property
    def only_looked(self) -> bool:
        return self.kind in ("read", "search", "think")


class ToolCancelled(Wire):
    """A call has ended without a result."""

    type: Literal["tool_cancelled"] = "tool_cancelled"
    call_id: str
    tool: str
    kind: ToolKind = Field("other", description="What sort of thing the tool does.")
    summary: str
    source: Literal["denied", "interrupted", "not_run"]
    reason: str = Field(description="What the model is told.")
    headline: str | None = Field(None, description="The reason for a screen, if `source` does not say it all.")
    note: str | None = None
    partial_output: str | None = None


class ApprovalResolved(Wire):
    type: Literal["approval_resolved"] = "approval_resolved"
    approval_id: str
    call_id: str
    decision: Decision
    scope: Scope | None = None
    hunks: list[str] | None = None
    summary: str | None = Field(None, description="What was asked about.")
    duration_ms: int | None = None


class AskResolved(Wire):
    type: Literal["ask_resolved"] = "ask_resolved"
    ask_id: str
    topic: AskTopic | None = Field(None, description="What it was about, if it was asked while planning.")
    markdown: str | None = Field(None, description="What was asked.")
    answer: str | None = None


class PhaseChanged(Wire):
    """A plan, or its run, has entered a phase."""

    type: Literal["phase_changed"] = "phase_changed"
    phase: Phase
    text: str = Field(description="The same in plain words, for a screen.")
    elapsed_ms: int = Field(0, description="Since the turn began.")


class RunEnded(Wire):
    """A plan or a brief has run."""

    type: Literal["run_ended"] = "run_ended"
    project: str
    outcome: RunOutcome
    steps: int | None = Field(None, description="The model's replies. Left out if another program did the work.")
    brief: str = Field(description="What was run, in the stored form of a brief.")


class Compacted(Wire):
    """The model's history becomes the summary, if there is one, and then the kept messages."""

    type: Literal["compacted"] = "compacted"
    summary: str | None = None
    keep: list[int] = Field([], description="The last `seq` of each question or reply that stays.")
    result_limit: int | None = Field(None, description="Kept results are cut to this many characters.")
    usage: Usage | None = None


class Rewound(Wire):
    """All messages and calls from `toSeq` up to this event are taken back."""

    type: Literal["rewound"] = "rewound"
    to_seq: int
    reason: Literal["undo", "retry"] = Field(description="Only `undo` takes the file changes back too.")


class FilesRestored(Wire):
    """The changes to these files or folders from `fromSeq` on are taken back. The messages stay."""

    type: Literal["files_restored"] = "files_restored"
    paths: list[str]
    from_seq: int


class Redone(Wire):
    """An undo no longer counts. `conversation_changed` follows, and snapshots leave that undo's event out."""

    type: Literal["redone"] = "redone"
    undo_seq: int = Field(description="The `seq` of its `rewound` or `files_restored`.")
    is_of_a_turn: bool = Field(description="False if that undo took back only some files.")


class ConversationChanged(Wire):
    """The session holds another conversation, or a turn again. Load it, and draw the snapshot. It is not stored."""

    type: Literal["conversation_changed"] = "conversation_changed"
    conversation_id: str


class WaitingMessage(Wire):
    id: str
    text: str = Field(description="Its start, on one line.")
    delivery: Literal["steer", "queue"]


class Status(Wire):
    """This is the whole status line. It is not stored."""

    type: Literal["status"] = "status"
    conversation_id: str
    workspace: str
    mode: Mode
    chosen_mode: Mode | None = Field(None, description="While a plan runs in manual mode: the mode that follows it.")
    model: str | None = None
    location: str | None = Field(None, description="`in-process`, or the host that receives the code.")
    switched_model: str | None = Field(None, description="After `/model`: what gives that model in `agent/useModel`.")
    tool_count: int
    context_tokens: int
    context_estimated: bool
    context_window: int | None = None
    activity: str | None = Field(None, description="What the user is waiting for, such as a download.")
    activity_is_long: bool | None = Field(None, description="The wait may be long enough to deserve a line in a log.")
    progress: float | None = Field(None, description="How far that activity is, from 0 to 1.")
    tokens_per_second: float | None = Field(None, description="How fast a local model is writing, while it is.")
    waiting: list[WaitingMessage] | None = Field(None, description="The messages that wait, the oldest first.")
    usage: Usage | None = Field(None, description="What the whole conversation has used.")


class Notice(Wire):
    """A notice is plain text from agent-ls itself, such as a warning or the answer to a command."""

    type: Literal["notice"] = "notice"
    kind: NoticeKind = Field(
        "remark",
        description="`answer` is what a slash command shows. `retry` says that a request is sent again, `compaction` "
        "that the model's history is shorter now, and `recovery` that a crash or a storage fault was dealt with.",
    )
    level: Literal["info", "warning", "error"] = "info"
    text: str
    syntax: Literal["diff"] | None = None
    detector: Detector | None = Field(None, description="What it reports about the model, if that is its reason.")


class ChangedFile(Wire):
    uri: str = Field(description="After a rename, this is the new place.")
    path: str
    kind: Literal["edit", "create", "delete", "rename"]
    old_path: str | None = None
    added: int = Field(description="A number of lines.")
    removed: int


class TurnChanges(Wire):
    """A turn has changed these files, with its own tools or with commands. A command's ignored files are left out."""

    files: list[ChangedFile] = Field(description="At most 200.")
    text: str = Field(description="The same in plain words, for a screen.")


class TurnEnded(Wire):
    type: Literal["turn_ended"] = "turn_ended"
    stop_reason: StopReason
    error: str | None = None
    duration_ms: int | None = None
    changes: TurnChanges | None = None
    usage: Usage | None = None


Event = Annotated[
    TurnStarted
    | Steered
    | UserMessage
    | SideUsage
    | TextDelta
    | ReasoningDelta
    | CodeBlocks
    | ReplyEnded
    | ToolStarted
    | ToolOutput
    | ChangeJournaled
    | ChangesObserved
    | ToolResult
    | ToolCancelled
    | ApprovalResolved
    | AskResolved
    | PhaseChanged
    | RunEnded
    | Compacted
    | Rewound
    | FilesRestored
    | Redone
    | ConversationChanged
    | Status
    | Notice
    | TurnEnded,
    Field(discriminator="type"),
]


class Entry(Wire):
    """An entry is an event with its place in the conversation."""

    seq: int
    turn_id: str | None = None
    event: Event
