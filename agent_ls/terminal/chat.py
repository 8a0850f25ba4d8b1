"""Holds what the two REPLs share: one session of the service, and all that is printed about it."""

import os
import shlex
import time
from collections.abc import Sequence

from agent_ls.ports import IN_PROCESS, Client
from agent_ls.protocol.base import Delivery
from agent_ls.protocol.events import CodeBlock, ConversationChanged, Status, TurnEnded, TurnStarted
from agent_ls.protocol.methods import (
    Attachment,
    CancelParams,
    EventParams,
    PromptParams,
    PromptResult,
    SessionParams,
    WithdrawParams,
)
from agent_ls.service import Service
from agent_ls.settings import Settings
from agent_ls.terminal.printer import Printer
from agent_ls.terminal.status import banner
from agent_ls.terminal.text import Writer, harmless
from agent_ls.terminal.turns import OpenTurn
from agent_ls.wording import columns, plural

DOUBLE_INTERRUPT_SECONDS = 2
FENCE = '"""'
OWN_COMMANDS = {
    "/run": "List the last answer's code blocks; /run N runs one.",
    "/cls": "Wipe the screen.",
    "/exit": "Save and leave.",
    "/quit": "Save and leave.",
}
_SHELL_ESCAPE = ("!command", "Run it yourself, and attach its output to your next message.")


def own_command(text: str, pasted: Sequence[str] = ()) -> tuple[str, str] | None:
    """Returns the command and its argument, if the text is a command of the terminal and not of the service."""
    # A pasted log may begin with `!` too, and `![` begins an image in Markdown.
    is_typed = not any(part.startswith("!") for part in pasted)
    if text.startswith("!") and is_typed and text[1:].strip() and not text.startswith("!["):
        return "!", text[1:].strip()
    word, _, argument = text.strip().partition(" ")
    takes_it = word.lower() == "/run" or not argument
    return (word.lower(), argument.strip()) if word.lower() in OWN_COMMANDS and takes_it else None


class Chat:
    def __init__(
        self, settings: Settings, client: Client, writer: Writer, printer: Printer, how_to_run: str, keys: str = ""
    ) -> None:
        self.service = Service(settings, client)
        self.turns: dict[str | None, OpenTurn] = {}
        self._writer, self._printer, self._how_to_run, self._keys = writer, printer, how_to_run, keys
        self._opening = self.service.new_session()
        self.session_id, self.status = self._opening.session_id, self._opening.status
        self._interrupted_at = -float("inf")

    @property
    def running(self) -> OpenTurn | None:
        """Returns the oldest open turn. A later one is an immediate command, or waits for this one to stop."""
        return next(iter(self.turns.values()), None)

    @property
    def has_a_running_call(self) -> bool:
        calls = self._printer.transcript.started_calls(self.running.id) if self.running else []
        return any(call.is_open for call in calls)

    @property
    def blocks(self) -> list[CodeBlock]:
        """Returns the code blocks of the newest turn that has any."""
        for item in reversed(self._printer.transcript.items):
            if item.blocks and not item.is_taken_back:
                return self._printer.transcript.blocks(item.turn_id)
        return []

    async def begin(self) -> int | None:
        """Gets the model ready, and greets. Returns an exit code if there is no going on."""
        ended = await self._follow(self.service.prepare(self._opening)).wait()
        # A server may come up later, but a local model that failed to load will fail again.
        if ended.stop_reason != "end_turn" and self.status.location in (None, IN_PROCESS):
            if ended.stop_reason == "cancelled":
                return 130
            return 1 if self.status.location else 2
        title, place = banner(self.status)
        self._writer.line(title, "bold")
        self._writer.line(f"{place}\n/help lists the commands, /exit leaves.", "dim")
        self._printer.replay(self._opening.events)
        return None

    async def close(self) -> None:
        stored_id = self.service.stored_id(SessionParams(session_id=self.session_id))
        await self.service.close()
        if stored_id:
            root = "" if self.status.workspace == os.getcwd() else f" --root {shlex.quote(self.status.workspace)}"
            self._writer.line(harmless(f"Saved. Continue with: agent-ls --resume {stored_id}{root}"), "dim")

    def send(
        self, text: str, attachments: Sequence[Attachment] = (), *, pasted: Sequence[str] = (), silent: bool = False
    ) -> OpenTurn:
        params = PromptParams(session_id=self.session_id, text=text, attachments=list(attachments), pasted=list(pasted))
        return self._follow(self.service.prompt(params), silent=silent)

    def send_soon(
        self, text: str, attachments: Sequence[Attachment], pasted: Sequence[str], delivery: Delivery
    ) -> None:
        """During a turn, the message waits."""
        params = PromptParams(
            session_id=self.session_id, text=text, attachments=list(attachments), pasted=list(pasted), delivery=delivery
        )
        prompted = self.service.prompt(params)
        if prompted.waiting_id is None:
            self._follow(prompted)

    def withdraw(self, waiting_id: str | None = None) -> list[PromptParams]:
        return self.service.withdraw(WithdrawParams(session_id=self.session_id, id=waiting_id)).messages

    def stop(self, *, innermost: bool = False) -> None:
        """Stops the turn, or with `innermost` only its running tool if it has one."""
        only_tool = innermost and self.has_a_running_call
        self.service.cancel(CancelParams(session_id=self.session_id, scope="tool" if only_tool else "turn"))

    def is_second_interrupt(self) -> bool:
        before, self._interrupted_at = self._interrupted_at, time.monotonic()
        return self._interrupted_at - before < DOUBLE_INTERRUPT_SECONDS

    def show(self, params: EventParams) -> None:
        event, turn = params.event, self.turns.get(params.turn_id)
        if isinstance(event, TurnStarted) and params.turn_id and not turn:  # It has been waiting.
            turn = self._follow(PromptResult(turn_id=params.turn_id))
        if turn:
            turn.track(event)
        if isinstance(event, Status):
            self.status = event
        if isinstance(event, ConversationChanged):
            snapshot = self.service.load_session(SessionParams(session_id=event.conversation_id))
            self.session_id = snapshot.session_id
            self._printer.replay(snapshot.events)
        elif not (turn and turn.is_silent):
            self._printer.show(params)
        if turn and isinstance(event, TurnEnded):
            del self.turns[turn.id]
            self._close_turn(turn, event)

    def _follow(self, prompted: PromptResult, *, silent: bool = False) -> OpenTurn:
        turn = self.turns[prompted.turn_id] = OpenTurn(prompted.turn_id, is_silent=silent)
        return turn

    def _close_turn(self, turn: OpenTurn, ended: TurnEnded) -> None:
        if turn.command == "help":
            self._writer.line(f"\nIn this terminal:\n{columns([*OWN_COMMANDS.items(), _SHELL_ESCAPE])}")
            self._writer.write(self._keys, "dim")
        if turn.command not in (None, "retry") and not turn.asked_the_model:
            return
        if ended.stop_reason == "cancelled" and any(not other.has_started for other in self.turns.values()):
            self._writer.line("Interrupted by your next message.", "yellow")
        calls = self._printer.transcript.started_calls(turn.id)
        facts = [f"{(ended.duration_ms or 0) / 1000:.1f}s", plural(len(calls), "tool call")]
        self._writer.line(" · ".join([*facts, *([ended.usage.in_words()] if ended.usage else [])]), "dim")
        if runnable := [block for block in self._printer.transcript.blocks(turn.id) if block.argv]:
            remark = " (the last is cut off)" if runnable[-1].cut_off else ""
            self._writer.line(
                f"▶ {plural(len(runnable), 'runnable code block')}{remark} — {self._how_to_run} to run", "green"
            )
