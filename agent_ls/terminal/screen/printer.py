"""Prints events on a real terminal, with the answer rendered as Markdown."""

from rich.text import Text

from agent_ls.protocol.events import Event, Notice, ReplyEnded, Status, TextDelta, ToolOutput, TurnEnded, TurnStarted
from agent_ls.terminal.printer import Printer
from agent_ls.terminal.screen.ink import Ink
from agent_ls.terminal.screen.markdown import MarkdownStream
from agent_ls.terminal.screen.scrollback import Scrollback
from agent_ls.terminal.text import StreamCleaner, Writer, harmless

_LONGEST_PREVIEW = 2000


class ScreenPrinter(Printer):
    def __init__(self, writer: Writer, scrollback: Scrollback, ink: Ink) -> None:
        super().__init__(writer, writer)
        self._scrollback, self._ink = scrollback, ink
        self._markdown = MarkdownStream(ink)
        self._turns_open = 0
        self._line_to_overwrite = False

    def preview(self, most_rows: int) -> list[str]:
        unfinished = harmless(self._scrollback.unfinished)[-_LONGEST_PREVIEW:]
        rows = self._ink.wrapped(Text(unfinished, "dim")) if unfinished else self._markdown.preview(most_rows)
        return rows[-most_rows:]

    def show(self, event: Event) -> None:
        super().show(event)
        self._scrollback.flush()

    def show_question(self, text: str) -> None:
        self._print(["", *self._ink.wrapped(Text(text, "bold"), Text("> ", "bold magenta"), Text("  "))])

    def show_markdown(self, text: str) -> None:
        stream = MarkdownStream(self._ink)
        self._print(stream.feed(harmless(text)) + stream.finish())

    def _print(self, rows: list[str]) -> None:
        if rows:
            self._answer.line("\n".join(rows))

    def _on_turn_started(self, event: TurnStarted) -> None:
        self._turns_open += 1
        if event.text:
            self.show_question(harmless(event.text))

    def _on_text_delta(self, event: TextDelta) -> None:
        self._print(self._markdown.feed(self._clean(event.text)))

    def _on_reply_ended(self, event: ReplyEnded | None) -> None:
        self._print(self._markdown.finish())
        self._clean = StreamCleaner()

    def _on_tool_output(self, event: ToolOutput) -> None:
        """A progress bar goes back to the start of its line, and only its last state is kept."""
        for number, piece in enumerate(event.text.split("\r")):
            self._line_to_overwrite |= number > 0
            if text := self._clean(piece):
                if self._line_to_overwrite and not text.startswith("\n"):
                    self._scrollback.unfinished = ""
                self._line_to_overwrite = False
                self._side.write(text, "dim")

    def _on_status(self, event: Status) -> None:
        """The spinner shows it."""

    def _on_notice(self, event: Notice) -> None:
        if event.level != "info" and self._turns_open < 2:  # It is about the reply, which must come first.
            self._on_reply_ended(None)
        super()._on_notice(event)

    def _on_turn_ended(self, event: TurnEnded) -> None:
        self._turns_open = max(0, self._turns_open - 1)
        if not self._turns_open:  # Otherwise this was a command beside the turn, whose reply goes on.
            self._on_reply_ended(None)
        super()._on_turn_ended(event)
