"""Prints a conversation's items as plain lines. It only ever appends."""

from collections import deque

from agent_ls.protocol.events import (
    ApprovalResolved,
    Entry,
    Notice,
    PhaseChanged,
    Status,
    ToolCancelled,
    ToolResult,
    ToolStarted,
)
from agent_ls.protocol.log import bare_commands
from agent_ls.terminal.text import StreamCleaner, Writer, harmless, revealed
from agent_ls.terminal.transcript import Item, Transcript

_LEVEL_STYLES = {"warning": "yellow", "error": "red"}


class Printer:
    """The answer goes to one writer and all else to another, which may be the same."""

    _ON_SCREEN_ALREADY: tuple[str, ...] = ("turn_started", "ask_resolved")
    """What the user types is printed again only when a conversation is resumed."""

    def __init__(self, answer: Writer, side: Writer) -> None:
        self.transcript = Transcript()
        self._answer, self._side = answer, side
        self._clean = StreamCleaner()
        self._unfinished_calls = deque[Item]()
        self._announced_call: Item | None = None
        self._approved_call_ids: set[str] = set()
        self._progress: tuple[str | None, int] = (None, 0)

    def show(self, entry: Entry) -> None:
        event = entry.event
        if isinstance(event, Status):
            self._show_wait(event)
        elif isinstance(event, ApprovalResolved):
            self._note_approval(event.call_id)
        for item in self.transcript.add(entry):
            if event.type not in self._ON_SCREEN_ALREADY:
                self._print(item)

    def replay(self, entries: list[Entry]) -> None:
        """Prints a stored conversation, without its bare commands and without what has been taken back."""
        self.transcript, commands = Transcript(), bare_commands(entries)
        for entry in entries:
            self.transcript.add(entry)
        for item in self.transcript.items:
            if not item.is_taken_back and item.turn_id not in commands:
                self._print(item)

    def _print(self, item: Item) -> None:
        match item.kind:
            case "prompt":
                self._print_prompt(harmless(item.take_text()))
            case "reply":
                self._print_reply(item)
                if not item.is_open:
                    self._end_reply()
            case "reasoning":
                self._side.write(self._clean(item.take_text()), "dim")
                if not item.is_open:
                    self._side.end_line()
            case "tool":
                self._print_calls(item)
            case "notice":
                self._print_notice(item)
            case "ending":
                self._line(item.take_text(), "yellow")

    def _line(self, text: str, style: str | None = None) -> None:
        if self._answer.is_terminal:  # In a pipe, a warning in the middle of the answer must not break its line.
            self._answer.end_line()
        self._side.line(harmless(text), style)

    def _print_prompt(self, text: str) -> None:
        self._answer.line(f"> {text}", "user")

    def _print_reply(self, item: Item) -> None:
        self._answer.write(self._clean(item.take_text()))

    def _end_reply(self) -> None:
        self._answer.end_line()
        self._clean = StreamCleaner()

    def _note_approval(self, call_id: str) -> None:
        self._approved_call_ids.add(call_id)
        started = self._announced_call.event if self._announced_call else None
        if isinstance(started, ToolStarted) and started.call_id != call_id:
            self._announced_call = None  # A question about another call is now below its line, so that comes again.

    def _print_calls(self, changed: Item) -> None:
        """Calls that run together are printed one after another, so that each result is under its own call."""
        if changed not in self._unfinished_calls:
            self._unfinished_calls.append(changed)
        while self._unfinished_calls:
            call = self._unfinished_calls[0]
            if call is not self._announced_call and not isinstance(call.event, ToolCancelled):
                self._line(f"● {revealed(call.summary)}", "cyan")
                self._announced_call = call
            self._print_output(call.take_text())
            if call.is_open:
                return
            self._end_output()
            self._unfinished_calls.popleft()
            if isinstance(call.outcome, ToolResult):
                self._print_result(call.outcome)
            elif call.outcome:
                self._line(f"✗ {revealed(call.outcome.summary)}: {call.outcome.reason}", "yellow")
            if call.outcome:  # A model may use the id again.
                self._approved_call_ids.discard(call.outcome.call_id)

    def _print_output(self, text: str) -> None:
        self._side.write(self._clean(text.replace("\r\n", "\n").replace("\r", "\n")), "dim")

    def _end_output(self) -> None:
        """The call whose output was being printed is over."""

    def _print_result(self, result: ToolResult) -> None:
        if result.call_id not in self._approved_call_ids:  # Otherwise the question has shown the diffs.
            for change in result.changes or ():
                self._side.diff(change.diff)
        self._line(f"  {result.headline}", "red" if result.is_error else "dim")
        for error in result.new_errors or ():
            self._line(f"  {error}", "red")

    def _print_notice(self, item: Item) -> None:
        event, text = item.event, item.take_text()
        if isinstance(event, Notice) and event.syntax == "diff":
            self._answer.diff(text)
        elif isinstance(event, Notice) and event.kind == "answer":
            self._answer.line(harmless(text))
        else:
            usual_style = "bold" if isinstance(event, PhaseChanged) else None
            self._line(text, _LEVEL_STYLES.get(item.level, usual_style))

    def _show_wait(self, status: Status) -> None:
        """Prints a line for each tenth of a long wait, such as a download."""
        tenths = int(10 * (status.progress or 0))
        if status.activity_is_long and (status.activity, tenths) != self._progress:
            self._line(f"{status.activity}… {10 * tenths}%" if tenths else f"{status.activity}…", "dim")
        self._progress = status.activity, tenths
