"""Prints a conversation's items on a real terminal, with the answer rendered as Markdown."""

from rich.text import Text

from agent_ls.protocol.events import Status
from agent_ls.terminal.printer import Printer
from agent_ls.terminal.screen.folding import Fold
from agent_ls.terminal.screen.formatter import Formatter
from agent_ls.terminal.screen.markdown import LONGEST_PREVIEW, MarkdownStream
from agent_ls.terminal.screen.scrollback import Scrollback
from agent_ls.terminal.text import Writer, harmless
from agent_ls.terminal.transcript import Item


class ScreenPrinter(Printer):
    _ON_SCREEN_ALREADY = ("ask_resolved",)

    def __init__(self, writer: Writer, scrollback: Scrollback, formatter: Formatter) -> None:
        super().__init__(writer, writer)
        self._scrollback, self._formatter = scrollback, formatter
        self._markdown = MarkdownStream(formatter)
        self._replying_turn_id: str | None = None
        self._overwrites_line = False
        self._fold = Fold()
        self._last_folded: Fold | None = None

    def unfold(self) -> bool:
        """Prints all of the latest output that was folded, and says whether there is one."""
        fold = self._fold if self._fold.is_folded else self._last_folded
        if fold:
            self._print_lines(list(fold.lines))
        return fold is not None

    def preview(self, most_rows: int) -> list[str]:
        if held_back := self._fold.held_back():
            return [self._formatter.row(Text(line[-LONGEST_PREVIEW:], "dim")) for line in held_back[-most_rows:]]
        unfinished = harmless(self._scrollback.unfinished)[-LONGEST_PREVIEW:]
        rows = self._formatter.wrapped(Text(unfinished, "dim")) if unfinished else self._markdown.preview(most_rows)
        return rows[-most_rows:]

    def show_markdown(self, text: str) -> None:
        stream = MarkdownStream(self._formatter)
        self._print_rows(stream.feed(harmless(text)) + stream.finish())

    def _print_rows(self, rows: list[str]) -> None:
        if rows:
            self._answer.line("\n".join(rows))

    def _print_prompt(self, text: str) -> None:
        self._print_rows(["", *self._formatter.wrapped(Text(text, "bold"), Text("> ", "bold magenta"), Text("  "))])

    def _print_reply(self, item: Item) -> None:
        self._replying_turn_id = item.turn_id
        self._print_rows(self._markdown.feed(self._clean(item.take_text())))

    def _end_reply(self) -> None:
        self._print_rows(self._markdown.finish())
        super()._end_reply()

    def _print_output(self, text: str) -> None:
        """A progress bar goes back to the start of its line, and only its last state is kept."""
        for number, piece in enumerate(text.split("\r")):
            if number > 0:
                self._overwrites_line = True
            if cleaned := self._clean(piece):
                if self._overwrites_line and not cleaned.startswith("\n"):
                    self._fold.unfinished = ""
                self._overwrites_line = False
                self._print_lines(self._fold.feed(cleaned))

    def _end_output(self) -> None:
        self._print_lines(self._fold.held_back())
        if self._fold.is_folded:
            self._last_folded = self._fold
        self._fold = Fold()

    def _print_lines(self, lines: list[str]) -> None:
        if lines:
            self._side.line("\n".join(lines), "dim")

    def _print_notice(self, item: Item) -> None:
        if item.level != "info" and item.turn_id == self._replying_turn_id:
            self._end_reply()  # The notice is about the reply, which must come first.
        super()._print_notice(item)

    def _show_wait(self, status: Status) -> None:
        """The spinner shows every wait, so nothing is printed."""
