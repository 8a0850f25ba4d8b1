"""Holds what the two REPLs share: one session of the service, and all that is printed about it."""

import os
import shlex
import time
from collections.abc import Sequence

from agent_ls.ports import IN_PROCESS, Client
from agent_ls.protocol.events import CodeBlock, ConversationChanged, Status, TurnEnded
from agent_ls.protocol.methods import Attachment, CancelParams, EventParams, PromptParams, SessionParams
from agent_ls.service import Service
from agent_ls.settings import Settings
from agent_ls.terminal.printer import Printer
from agent_ls.terminal.status import banner
from agent_ls.terminal.text import Writer, harmless
from agent_ls.terminal.turns import OpenTurn, TurnTracker
from agent_ls.wording import columns, plural

DOUBLE_INTERRUPT_SECONDS = 2
FENCE = '"""'
OWN_COMMANDS = {
    "/run": "List the last answer's code blocks; /run N runs one.",
    "/cls": "Wipe the screen.",
    "/exit": "Save and leave.",
    "/quit": "Save and leave.",
}


def own_command(text: str) -> tuple[str, str] | None:
    """Returns the command and its argument, if the text is a command of the terminal and not of the service."""
    word, _, argument = text.strip().partition(" ")
    takes_it = word.lower() == "/run" or not argument
    return (word.lower(), argument.strip()) if word.lower() in OWN_COMMANDS and takes_it else None


class Chat:
    def __init__(self, settings: Settings, client: Client, writer: Writer, printer: Printer, how_to_run: str) -> None:
        self.service = Service(settings, client)
        self.turns = TurnTracker()
        self._writer, self._printer, self._how_to_run = writer, printer, how_to_run
        self._opening = self.service.new_session()
        self.session_id = self._opening.session_id
        self._silent: set[str | None] = set()
        self._interrupted_at = -float("inf")

    @property
    def status(self) -> Status:
        return self.turns.status or self._opening.status

    @property
    def blocks(self) -> list[CodeBlock]:
        """Returns the code blocks of the newest turn that has any."""
        for item in reversed(self._printer.transcript.items):
            if item.blocks and not item.is_taken_back:
                return self._blocks_of(item.turn_id)
        return []

    async def begin(self) -> int | None:
        """Gets the model ready, and greets. Returns an exit code if there is no going on."""
        ended = await self.turns.follow(self.service.prepare(self._opening)).wait()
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
        turn = self.turns.follow(self.service.prompt(params))
        if silent:
            self._silent.add(turn.id)
        return turn

    def stop(self, *, innermost: bool = False) -> None:
        """Stops the turn, or with `innermost` only its running tool if it has one."""
        only_tool = innermost and self.turns.running and self.turns.running.running_calls
        self.service.cancel(CancelParams(session_id=self.session_id, scope="tool" if only_tool else "turn"))

    def is_second_interrupt(self) -> bool:
        before, self._interrupted_at = self._interrupted_at, time.monotonic()
        return self._interrupted_at - before < DOUBLE_INTERRUPT_SECONDS

    def show(self, params: EventParams) -> None:
        event, turn = params.event, self.turns.open.get(params.turn_id)
        self.turns.track(params)
        if isinstance(event, ConversationChanged):
            snapshot = self.service.load_session(SessionParams(session_id=event.conversation_id))
            self.session_id = snapshot.session_id
            self._printer.replay(snapshot.events)
        elif params.turn_id not in self._silent:
            self._printer.show(params)
            if isinstance(event, TurnEnded) and turn:
                self._close_turn(turn, event)

    def _close_turn(self, turn: OpenTurn, ended: TurnEnded) -> None:
        if turn.command == "help":
            self._writer.line(f"\nIn this terminal:\n{columns(list(OWN_COMMANDS.items()))}")
        if turn.command not in (None, "retry") and not turn.asked_the_model:
            return
        if ended.stop_reason == "cancelled" and any(not other.has_started for other in self.turns.open.values()):
            self._writer.line("Interrupted by your next message.", "yellow")
        self._writer.line(f"{(ended.duration_ms or 0) / 1000:.1f}s · {plural(turn.calls, 'tool call')}", "dim")
        if runnable := [block for block in self._blocks_of(turn.id) if block.argv]:
            remark = " (the last is cut off)" if runnable[-1].cut_off else ""
            self._writer.line(
                f"▶ {plural(len(runnable), 'runnable code block')}{remark} — {self._how_to_run} to run", "green"
            )

    def _blocks_of(self, turn_id: str | None) -> list[CodeBlock]:
        items = [item for item in self._printer.transcript.items if item.turn_id == turn_id]
        return [block for item in items if not item.is_taken_back for block in item.blocks]
