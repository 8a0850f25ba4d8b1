"""Prints events as plain lines. It only ever appends."""

from agent_ls.protocol.events import (
    ApprovalResolved,
    Event,
    Notice,
    PhaseChanged,
    ReasoningDelta,
    ReplyEnded,
    Status,
    TextDelta,
    ToolCancelled,
    ToolOutput,
    ToolResult,
    ToolStarted,
    TurnEnded,
    TurnStarted,
    UserMessage,
)
from agent_ls.terminal.text import StreamCleaner, Writer, harmless, revealed

_NOTICE_STYLES = {"info": None, "warning": "yellow", "error": "red"}

_LONG_WAITS = ("Building", "Downloading", "Converting", "Quantising", "Loading", "Summarising")


class Printer:
    """The answer goes to one writer and all else to another, which may be the same."""

    def __init__(self, answer: Writer, side: Writer) -> None:
        self._answer, self._side = answer, side
        self._clean = StreamCleaner()
        self._in_command = False
        self._reasoning = False
        self._already_shown: set[str] = set()
        """The calls whose diff or output is on the screen."""
        self._progress: tuple[str | None, int] = (None, 0)

    def show(self, event: Event) -> None:
        if self._reasoning and not isinstance(event, ReasoningDelta | Status):
            self._side.end_line()
            self._reasoning = False
        if handler := getattr(self, f"_on_{event.type}", None):
            handler(event)

    def show_question(self, text: str) -> None:
        self._answer.line(f"> {text}", "user")

    def _line(self, text: str, style: str | None = None) -> None:
        if self._answer.is_terminal:  # In a pipe, a warning in the middle of the answer must not break its line.
            self._answer.end_line()
        self._side.line(harmless(text), style)

    def _on_turn_started(self, event: TurnStarted) -> None:
        self._in_command = event.command is not None

    def _on_text_delta(self, event: TextDelta) -> None:
        self._answer.write(self._clean(event.text))

    def _on_reasoning_delta(self, event: ReasoningDelta) -> None:
        self._reasoning = True
        self._side.write(self._clean(event.text), "dim")

    def _on_reply_ended(self, event: ReplyEnded) -> None:
        self._answer.end_line()
        self._clean = StreamCleaner()

    def _on_approval_resolved(self, event: ApprovalResolved) -> None:
        self._already_shown.add(event.call_id)

    def _on_tool_started(self, event: ToolStarted) -> None:
        self._line(f"● {revealed(event.summary)}", "cyan")

    def _on_tool_output(self, event: ToolOutput) -> None:
        self._side.write(self._clean(event.text.replace("\r\n", "\n").replace("\r", "\n")), "dim")

    def _on_tool_result(self, event: ToolResult) -> None:
        for change in () if event.call_id in self._already_shown else event.changes or ():
            self._side.diff(change.diff)
        self._line(f"  {event.headline}", "red" if event.is_error else "dim")
        for error in event.new_errors or ():
            self._line(f"  {error}", "red")

    def _on_tool_cancelled(self, event: ToolCancelled) -> None:
        self._line(f"✗ {revealed(event.summary)}: {event.reason}", "yellow")

    def _on_notice(self, event: Notice) -> None:
        if event.syntax == "diff":
            self._answer.diff(event.text)
        elif self._in_command and event.level == "info":
            self._answer.line(harmless(event.text))
        else:
            self._line(event.text, _NOTICE_STYLES[event.level])

    def _on_phase_changed(self, event: PhaseChanged) -> None:
        self._line(f"◆ {event.text}", "yellow" if event.phase == "blocked" else "bold")

    def _on_user_message(self, event: UserMessage) -> None:
        self._in_command = False  # From here on, the model's words are the answer.

    def _on_status(self, event: Status) -> None:
        """A line for each tenth of a download. Short waits are not worth one."""
        progress = (event.activity, int(10 * (event.progress or 0)))
        if event.activity and event.activity.startswith(_LONG_WAITS) and progress != self._progress:
            self._line(f"{event.activity}…" + (f" {10 * progress[1]}%" if progress[1] else ""), "dim")
        self._progress = progress

    def _on_turn_ended(self, event: TurnEnded) -> None:
        self._answer.end_line()
        if event.stop_reason == "cancelled":
            self._line("Stopped.", "yellow")
        elif event.stop_reason == "refusal":
            self._line("The model refused.", "yellow")
