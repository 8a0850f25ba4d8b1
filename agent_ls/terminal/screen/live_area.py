"""Draws the rows at the bottom: the unfinished line, the spinner, a panel or the input, and the status."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import Protocol

from prompt_toolkit.application import get_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI, StyleAndTextTuples, to_formatted_text
from prompt_toolkit.layout import (
    AnyContainer,
    BufferControl,
    CompletionsMenu,
    ConditionalContainer,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.output import Output
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar
from rich.cells import cell_len
from rich.text import Text

from agent_ls.terminal.chat import Chat
from agent_ls.terminal.screen.draft import Draft
from agent_ls.terminal.screen.formatter import Formatter
from agent_ls.terminal.screen.printer import ScreenPrinter
from agent_ls.terminal.status import spinner_text, status_lines
from agent_ls.terminal.text import Writer, harmless
from agent_ls.wording import one_line

STYLE = Style.from_dict(
    {
        "prompt": "bold ansimagenta",
        "question": "bold ansiyellow",
        "chip": "ansicyan",
        "completion-menu.completion.current": "bold ansicyan",
        "completion-menu.meta": "ansibrightblack",
    }
)
HINT_SECONDS = 2
FRAME_SECONDS = 0.1
PAUSE_SECONDS = 1.5
_UNREAD_KEYS_SECONDS = 0.05
_WHEN = {"steer": "↳ at the next step: ", "queue": "↳ after this turn: "}
_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Panel(Protocol):
    def rows(self, height: int, width: int) -> list[Text]: ...

    def press(self, key: str) -> None:
        """Handles a key, which is a character or prompt_toolkit's name for a key."""


@dataclass
class LiveArea:
    chat: Chat
    writer: Writer
    printer: ScreenPrinter
    draft: Draft
    formatter: Formatter
    output: Output
    panel: Panel | None = None
    question: str | None = None
    """This is the prompt of the question that is waiting for an answer."""
    question_held: bool = False
    """A question waits for a pause in the user's typing."""
    answer: Buffer = field(default_factory=lambda: Buffer(multiline=False))
    _answered: asyncio.Future[str] | None = None
    last_key_at: float = 0
    _hint: str = ""
    _hinted_at: float = 0

    def __post_init__(self) -> None:
        self.layout = self._lay_out()

    def hint(self, text: str) -> None:
        self._hint, self._hinted_at = harmless(text), time.monotonic()
        get_app().invalidate()

    @property
    def is_moving(self) -> bool:
        return bool(self._hint or (self.chat.running and self.question is None))

    @property
    def needs_no_cursor(self) -> bool:
        is_typing = self.question is not None or self.draft.buffer.text
        return self.panel is not None or (self.chat.running is not None and not is_typing)

    def notice_key(self, sender: object) -> None:
        self.last_key_at = time.monotonic()

    async def wait_for_a_pause(self) -> None:
        """Holds a question back, so that keys meant for the next message never answer it."""
        self.last_key_at = time.monotonic()  # They may have paused in the middle of a sentence.
        self.question_held = bool(self.draft.buffer.text or self.panel)
        try:
            await asyncio.sleep(_UNREAD_KEYS_SECONDS)
            while self.panel or (self.draft.buffer.text and time.monotonic() - self.last_key_at < PAUSE_SECONDS):
                self.question_held = True
                await asyncio.sleep(_UNREAD_KEYS_SECONDS)
        finally:
            self.question_held = False

    async def read_answer(self, prompt: str) -> str:
        self.draft.buffer.cancel_completion()
        self.question, self._answered = prompt, asyncio.Future()
        self.layout.focus(self.answer)
        get_app().invalidate()
        try:
            line = await self._answered
        finally:
            self.draft.append(self.answer.text)  # What was typed but not sent.
            self.answer.reset()
            self.question = None
            self.layout.focus(self.draft.buffer)
        self.writer.line(self.writer.styled(prompt, "bold") + harmless(line))
        return line

    def give_answer(self, line: str) -> None:
        if self._answered and not self._answered.done():
            self._answered.set_result(line)

    def _lay_out(self) -> Layout:
        asking, search = Condition(lambda: self.question is not None), SearchToolbar(ignore_case=True)
        control = BufferControl(
            self.draft.buffer, [self.draft], search_buffer_control=search.control, preview_search=True
        )
        composer = self._input(control, "prompt", lambda: "" if self.panel else "> ")
        composer.always_hide_cursor = Condition(lambda: self.needs_no_cursor)
        answer = self._input(BufferControl(self.answer), "question", lambda: self.question or "")
        rows: list[AnyContainer] = [
            self._text(lambda: self.printer.preview(self._share(4))),
            Window(height=Dimension(min=0, preferred=1)),
            self._text(self._activity),
            ConditionalContainer(composer, ~asking),
            ConditionalContainer(answer, asking),
            search,
            CompletionsMenu(max_height=6),
            self._text(self._status),
        ]
        return Layout(HSplit(rows, window_too_small=Window()), composer)

    def _share(self, part: int) -> int:
        """Returns a share of the height. The live area must be lower than the screen, or its top would scroll away."""
        return max(1, min(self.output.get_size().rows // part, 14))

    def _input(self, control: BufferControl, style: str, prompt: Callable[[], str]) -> Window:
        return Window(
            control,
            wrap_lines=True,
            dont_extend_height=True,
            height=lambda: Dimension(min=1, max=1 if self.panel else self._share(3)),
            get_line_prefix=lambda line, wrap: [(f"class:{style}", "  " if line or wrap else prompt())],
        )

    def _text(self, make_rows: Callable[[], list[str]]) -> Window:
        control = FormattedTextControl(lambda: _fragments("\n".join(make_rows())))
        # The control keeps its text for one rendering, so that the rows are made once.
        return Window(control, height=lambda: _height_of(control), dont_extend_height=True)

    def _activity(self) -> list[str]:
        turn, rows = self.chat.running, []
        if self.panel:
            room = max(1, self.output.get_size().rows - 3)
            rows = self.panel.rows(max(self._share(2), 4), self.formatter.width)[:room]
        elif self.question is not None and self.draft.buffer.text:
            rows = [Text(f"Your draft is kept: {one_line(harmless(self.draft.shown), 200)}", "dim")]
        if self.question_held:
            rows.append(Text("A question is waiting. It appears when you pause.", "yellow"))
        elif turn and self.question is None:
            frame = _FRAMES[int(time.monotonic() / FRAME_SECONDS) % len(_FRAMES)]
            doing = spinner_text(turn, self.printer.transcript.started_calls(turn.id), self.chat.status)
            rows.insert(0, Text.assemble((f"{frame} ", "cyan"), (doing, "dim")))
            rows[1:1] = self._other_calls(turn.id)
        if not self.panel:
            rows += self._waiting()
        return [self.formatter.row(row) for row in rows]

    def _other_calls(self, turn_id: str) -> list[Text]:
        """Calls that run together are printed one after another, so the later ones show their progress here."""
        calls = [call for call in self.printer.transcript.started_calls(turn_id) if call.is_open]
        rows = []
        for call in calls[1 : 1 + self._share(6)]:
            latest = call.text[-500:].rstrip().rpartition("\n")[2]
            rows.append(
                Text.assemble((f"● {one_line(harmless(call.summary), 50)}  ", "cyan"), (harmless(latest), "dim"))
            )
        return rows

    def _waiting(self) -> list[Text]:
        waiting = self.chat.status.waiting or []
        rows = [
            Text.assemble((_WHEN[each.delivery], "dim"), harmless(each.text)) for each in waiting[-self._share(6) :]
        ]
        earlier = f"{len(waiting) - len(rows)} more · " if len(waiting) > len(rows) else ""
        return [*rows, Text(f"  {earlier}↑ takes the last back", "dim")] if rows else []

    def _status(self) -> list[str]:
        if time.monotonic() - self._hinted_at > HINT_SECONDS:
            self._hint = ""
        forms = status_lines(self.chat.status)
        status = Text(next((form for form in forms if cell_len(form) < self.formatter.width), forms[-1]), "dim")
        status.highlight_regex(r"(?<![^ ])(?:edits|auto)(?= ·)", "not dim yellow")
        rows = [Text(self._hint, "yellow"), status] if self._hint else [status]
        return [self.formatter.row(row) for row in rows]


@lru_cache(maxsize=16)
def _fragments(text: str) -> StyleAndTextTuples:
    """Joins the fragments of one style. `ANSI` makes one for each character, which makes drawing slow."""
    runs = groupby(to_formatted_text(ANSI(text)), lambda fragment: fragment[0])
    return [(style, "".join(fragment[1] for fragment in run)) for style, run in runs]


def _height_of(control: FormattedTextControl) -> int:
    content = control.create_content(1, None)
    return content.line_count if content.line_count > 1 or any(text for _, text, *_ in content.get_line(0)) else 0
