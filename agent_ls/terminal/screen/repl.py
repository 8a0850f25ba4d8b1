"""Joins the service, the scrollback, the live area and the keys."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from prompt_toolkit import Application
from prompt_toolkit.application import in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.input import create_input
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import DummyStyle

from agent_ls import posix
from agent_ls.errors import UsageError, explain
from agent_ls.posix.terminal import handling_signals
from agent_ls.protocol.base import MODES, Delivery, Mode
from agent_ls.protocol.events import CodeBlock, ConversationChanged, TurnEnded
from agent_ls.protocol.methods import (
    ApproveParams,
    ApproveResult,
    AskParams,
    AskResult,
    CompleteParams,
    CompleteResult,
    EventParams,
    ImageAttachment,
    PromptParams,
    WarmUpParams,
)
from agent_ls.settings import Settings
from agent_ls.terminal import clipboard
from agent_ls.terminal.chat import Chat, own_command
from agent_ls.terminal.questions import APPROVAL_PROMPT, Questions
from agent_ls.terminal.running import BlockRunner, chosen_block, typed_block
from agent_ls.terminal.screen.draft import Draft, Submission
from agent_ls.terminal.screen.external_editor import edited
from agent_ls.terminal.screen.formatter import Formatter
from agent_ls.terminal.screen.live_area import FRAME_SECONDS, STYLE, LiveArea
from agent_ls.terminal.screen.panels import Card, Palette, Picker
from agent_ls.terminal.screen.printer import ScreenPrinter
from agent_ls.terminal.screen.scrollback import Scrollback
from agent_ls.terminal.text import Writer, harmless, wants_colour
from agent_ls.terminal.turns import OpenTurn

_KEYS = (
    "Alt+Enter new line · Tab complete · Shift+Tab mode · Ctrl+K palette\n"
    "Ctrl+G run a block · Esc stop the turn · Ctrl+C stop the innermost thing\n"
    "Ctrl+V paste an image · Ctrl+X Ctrl+E edit in $EDITOR · Ctrl+O unfold output\n"
    "During a turn: Enter steer · Tab queue · ↑ take back\n"
)
BELL_AFTER_SECONDS = 10


class ScreenRepl:
    def __init__(self, settings: Settings, stdin: TextIO, stdout: TextIO, history: Path | None) -> None:
        output, colour = Vt100_Output.from_pty(stdout, enable_bell=False), wants_colour(stdout)
        output.enable_cpr = False  # The answers would get mixed into a command's input, and nothing needs them.
        formatter = Formatter(lambda: output.get_size().columns, colour)
        self._scrollback = Scrollback(STYLE if colour else DummyStyle(), output)
        self._writer = Writer(self._scrollback)
        self._printer = ScreenPrinter(self._writer, self._scrollback, formatter)
        self._chat = Chat(settings, self, self._writer, self._printer, "Ctrl+G", _KEYS)
        self._draft = Draft(self._complete, history)
        self.area = LiveArea(self._chat, self._writer, self._printer, self._draft, formatter, output)
        self._app: Application[int] = Application(
            self.area.layout,
            color_depth=ColorDepth.DEPTH_4_BIT if colour else ColorDepth.DEPTH_1_BIT,
            erase_when_done=True,
            min_redraw_interval=0.02,
            input=create_input(stdin),
            output=output,
        )
        self._draft.buffer.on_text_insert += self._warm_up
        self._app.renderer, self._scrollback.app = self._scrollback, self._app
        self._scrollback.parks_cursor = lambda: self.area.needs_no_cursor
        self._app.ttimeoutlen, self._app.timeoutlen = 0.05, 0.02  # Esc alone must not feel slow.
        self._app.key_processor.after_key_press += self.area.notice_key
        self._questions = Questions(self._writer, self.area.read_answer, self._set_mode, self._draft.append)
        self._runner = BlockRunner(stdin, stdout)
        self._begun = asyncio.Event()
        self._first: str | None = None
        self._last_switch: tuple[Mode, OpenTurn] | None = None

    async def run(self, keys: KeyBindings, first: str | None = None) -> int:
        self._first = first
        self._app.key_bindings = keys
        self._scrollback.start_at_bottom()
        with handling_signals(self.interrupt, self._hang_up):
            try:
                return await self._app.run_async(self._start, set_exception_handler=False, handle_sigint=False)
            except (EOFError, OSError):  # The terminal has gone.
                return 130
            finally:
                await self._chat.close()
                with suppress(OSError):
                    self._scrollback.erase()

    # The service's client.

    def event(self, params: EventParams) -> None:
        turn = self._chat.turns.get(params.turn_id)
        if isinstance(params.event, ConversationChanged) and turn and turn.command == "clear":
            self._scrollback.clear()
        if isinstance(params.event, TurnEnded) and turn and not turn.is_silent:
            self._ring_after_a_wait(turn)
        # Drawing takes many times as long as the rest of the work on a token.
        streams = params.event.type in ("text_delta", "reasoning_delta")
        self._scrollback.waits_for_frame = streams and self.area.is_moving
        try:
            self._chat.show(params)
            self._scrollback.flush()
        finally:
            self._scrollback.waits_for_frame = False

    async def approve(self, params: ApproveParams) -> ApproveResult:
        self._ring_after_a_wait(self._chat.running)
        await self.area.wait_for_a_pause()
        return await self._questions.approve(params)

    async def ask(self, params: AskParams) -> AskResult:
        self._ring_after_a_wait(self._chat.running)
        await self.area.wait_for_a_pause()
        self._printer.show_markdown(params.markdown)
        return await self._questions.ask(params.model_copy(update={"markdown": ""}))

    # What keys can do.

    def take_draft(self, delivery: Delivery = "steer") -> None:
        buffer, menu = self._draft.buffer, self._draft.buffer.complete_state
        if menu and menu.current_completion and menu.current_completion.text.startswith("@"):
            buffer.insert_text(" ")
        elif self._draft.in_open_fence:
            buffer.insert_text("\n")
        elif not self.area.question_held:
            if menu and len(menu.completions) == 1 and buffer.text.startswith("/"):
                buffer.go_to_completion(0)
            self._submit(self._draft.take(), delivery)

    def take_answer(self) -> None:
        line = self.area.answer.text
        self.area.answer.reset()
        is_no_answer = self.area.question == APPROVAL_PROMPT and line.startswith("/")
        if is_no_answer or own_command(line, [line]) or self._chat.service.is_command(line):
            if self._chat.service.interrupts(line):
                self._draft.take_back(self._chat.withdraw())
            self._submit(Submission(line), "interrupt")  # It would wait for ever behind the question.
        else:
            self.area.give_answer(line)

    def submit(self, text: str) -> None:
        self._submit(Submission(text))

    def _submit(self, submission: Submission, delivery: Delivery = "steer") -> None:
        text = submission.text
        match own_command(text, submission.pasted):
            case ("/run", number):
                self._choose_block(number)
            case ("!", _) if self._chat.running or submission.attachments:
                self._draft.take_back([PromptParams(session_id="", **vars(submission))])
                self.area.hint("A !command runs between turns, and takes no attachment.")
            case ("!", command):
                self._spawn(self._run_block(typed_block(command), attaches=True))
            case ("/cls", _):
                self._scrollback.clear()
            case (_, _):
                self.leave(0)
            case None if text.strip() and self._begun.is_set():  # At once, so that the very next key can stop it.
                try:
                    self._send(submission, delivery)
                except UsageError as error:
                    self._writer.line(harmless(str(error)), "red")
            case None if text.strip():
                self._spawn(self._send_when_ready(submission))

    def interrupt(self) -> None:
        """Handles Ctrl-C, whether it comes as a key or as a signal."""
        if self._runner.interrupt():
            return
        if self._chat.is_second_interrupt():
            self.leave(130)
        elif self.area.panel:
            self.area.panel = None
        elif self._chat.running:
            self.stop(innermost=True)
        else:
            self._draft.clear()
        self.area.hint("Press Ctrl-C again to save and leave.")

    def stop(self, *, innermost: bool = False) -> None:
        """What was waiting goes back to the draft, because it may count on work that is now not done."""
        if not (innermost and self._chat.has_a_running_call):
            self._draft.take_back(self._chat.withdraw())
        self._chat.stop(innermost=innermost)

    def take_back_the_last(self) -> None:
        if waiting := self._chat.status.waiting:
            self._draft.take_back(self._chat.withdraw(waiting[-1].id))

    def paste_image(self) -> None:
        async def paste() -> None:
            if data := await clipboard.image():
                self._draft.attach(ImageAttachment.of_bytes("clipboard", data))
            else:
                self.area.hint("The clipboard has no image, or wl-paste, xclip or pngpaste is missing.")

        self._spawn(paste())

    def edit_draft(self) -> None:
        self._spawn(self._draft.edit_with(edited))

    def unfold(self) -> None:
        if not self._printer.unfold():
            self.area.hint("No output is folded.")

    def leave(self, status: int) -> None:
        if self._app.is_running and not self._app.is_done:
            self._app.exit(result=status)

    def cycle_mode(self) -> None:
        mode = self._chat.status.chosen_mode or self._chat.status.mode
        if self._last_switch and not self._last_switch[1].ended.done():  # The status does not show it yet.
            mode = self._last_switch[0]
        modes = list(MODES)
        self._set_mode(modes[(modes.index(mode) + 1) % len(modes)])

    def open_palette(self) -> None:
        self.area.panel = Palette(self.area, self.submit, self._chat.service.list_commands().commands)

    def _start(self) -> None:
        self._spawn(self._begin())
        self._spawn(self._animate())

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        async def reporting() -> None:
            try:
                await work
            except Exception as error:
                self._writer.line(harmless(explain(error)), "red")

        self._app.create_background_task(reporting()).add_done_callback(lambda task: work.close())

    async def _begin(self) -> None:
        if (failure := await self._chat.begin()) is not None:
            self.leave(failure)
        else:
            self._begun.set()
            self.submit(self._first or "")

    async def _animate(self) -> None:
        while True:
            await asyncio.sleep(FRAME_SECONDS)
            if self.area.is_moving:
                self._app.invalidate()

    def _ring_after_a_wait(self, turn: OpenTurn | None) -> None:
        """A user who has pressed no key for so long has probably looked away."""
        if turn and time.monotonic() - max(turn.began_at, self.area.last_key_at) > BELL_AFTER_SECONDS:
            self._app.output.write_raw("\a")

    def _send(self, submission: Submission, delivery: Delivery = "steer") -> None:
        self._chat.send_soon(submission.text, submission.attachments, submission.pasted, delivery)

    async def _send_when_ready(self, submission: Submission) -> None:
        self.area.hint("Your message goes out when the model is ready.")
        await self._begun.wait()  # Sending now would interrupt the loading.
        self._send(submission)

    async def _complete(self, text: str) -> CompleteResult:
        return await self._chat.service.complete(CompleteParams(session_id=self._chat.session_id, text=text))

    def _warm_up(self, buffer: Buffer) -> None:
        """Gets the model ready at the first key, since it may have been unloaded while the user was away."""
        if len(buffer.text) == 1 and self._begun.is_set() and not self._chat.running:
            self._chat.service.warm_up(WarmUpParams(session_id=self._chat.session_id))

    def _set_mode(self, mode: Mode) -> None:
        self._last_switch = mode, self._chat.send(f"/mode {mode}", silent=not self._chat.status.chosen_mode)

    def _hang_up(self) -> None:
        self._runner.interrupt(posix.KILL)
        self.leave(130)

    def _choose_block(self, number: str) -> None:
        blocks = self._chat.blocks
        if self._chat.running:
            self.area.hint("Wait for the turn to end before you run a block.")
        elif blocks and not number:
            first_runnable = next((index for index, block in enumerate(blocks) if block.argv), 0)
            self.area.panel = Picker(self.area, self.submit, blocks, first_runnable)
        elif isinstance(chosen := chosen_block(blocks, number), str):
            self.area.hint(chosen)
        else:
            self._spawn(self._run_block(chosen))

    async def _run_block(self, block: CodeBlock, *, attaches: bool = False) -> None:
        async with in_terminal():
            run = await self._runner.run(block, self._chat.status.workspace)
            self._scrollback.count_printed([*block.code.split("\n"), *run.output.splitlines(), run.outcome])
            if attaches:
                self._draft.attach(run.attachment)
            else:
                self.area.panel = Card(self.area, run)
