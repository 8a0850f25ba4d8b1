"""The line-based REPL. It uses no cursor control, so it works on pipes too."""

import asyncio
import signal
import time
from contextlib import suppress
from typing import TextIO

from agent_ls import __version__
from agent_ls.ports import IN_PROCESS, NobodyToAsk
from agent_ls.protocol.events import ConversationChanged, Status, TurnStarted
from agent_ls.protocol.methods import (
    ApproveParams,
    ApproveResult,
    AskParams,
    AskResult,
    CancelParams,
    EventParams,
    PromptParams,
    PromptResult,
    SessionParams,
    Snapshot,
)
from agent_ls.service import Service
from agent_ls.settings import Settings
from agent_ls.terminal.lines import LineReader, decode_input
from agent_ls.terminal.printer import Printer
from agent_ls.terminal.questions import Questions
from agent_ls.terminal.text import Writer, harmless
from agent_ls.terminal.turns import TurnTracker

DOUBLE_INTERRUPT_SECONDS = 2
_FENCE = '"""'


class PlainRepl:
    def __init__(self, settings: Settings, stdin: TextIO, stdout: TextIO) -> None:
        self._writer = Writer(stdout)
        self._reader = LineReader(stdin, self._writer)
        self._printer = Printer(self._writer, self._writer)
        self._questions = Questions(self._writer, self._reader.read, lambda: self._send("/mode auto"))
        self._turns = TurnTracker()
        self._service = Service(settings, self)
        self._session_id = ""
        self._interrupted_at = -float("inf")

    def event(self, params: EventParams) -> None:
        if isinstance(params.event, ConversationChanged):
            snapshot = self._service.load_session(SessionParams(session_id=params.event.conversation_id))
            self._session_id = snapshot.session_id
            self._replay(snapshot)
        self._printer.show(params.event)
        self._turns.notice(params)

    async def approve(self, params: ApproveParams) -> ApproveResult:
        self._set_aside_typing()
        try:
            return await self._questions.approve(params)
        except NobodyToAsk:
            if not self._reader.is_terminal:
                raise
            return ApproveResult(decision="deny")

    async def ask(self, params: AskParams) -> AskResult:
        self._set_aside_typing()
        return await self._questions.ask(params)

    async def run(self) -> int:
        try:
            snapshot = self._service.new_session()
            self._session_id = snapshot.session_id
            loop = asyncio.get_running_loop()
            conversing = asyncio.create_task(self._converse(snapshot))
            loop.add_signal_handler(signal.SIGINT, self._interrupt, conversing)
            for number in (signal.SIGTERM, signal.SIGHUP):
                loop.add_signal_handler(number, conversing.cancel)
            status = 130
            with suppress(asyncio.CancelledError):
                status = await conversing
            stored_id = self._service.stored_id(SessionParams(session_id=self._session_id))
        finally:
            await self._service.close()
        if stored_id:
            self._writer.line(f"Saved. Continue with: agent-ls --resume {stored_id}", "dim")
        return status

    async def _converse(self, snapshot: Snapshot) -> int:
        ended = await self._turns.run(lambda: self._service.prepare(snapshot))
        status = self._turns.status or snapshot.status
        # A server may come up later, but a local model that failed to load will fail again.
        if ended.stop_reason != "end_turn" and status.location in (None, IN_PROCESS):
            return 130 if ended.stop_reason == "cancelled" else 1 if status.location else 2
        self._greet(status)
        self._replay(snapshot)
        while (text := await self._read_message()) is not None and text.strip().lower() not in ("/exit", "/quit"):
            if text.strip():
                await self._turns.run(lambda: self._send(text))
        return 0

    def _send(self, text: str) -> PromptResult:
        return self._service.prompt(PromptParams(session_id=self._session_id, text=text))

    async def _read_message(self) -> str | None:
        line = await self._reader.read("> ")
        if line is None or line.strip() != _FENCE:
            return line
        lines: list[str] = []
        while (line := await self._reader.read("… ")) is not None:
            if line.strip() == _FENCE:
                return "\n".join(lines)
            lines.append(line)
        return None

    def _greet(self, status: Status) -> None:
        where = "in-process" if status.location == IN_PROCESS else f"at {status.location}"
        self._writer.line(
            harmless(f"agent-ls {__version__} · {status.model or 'model'} {where} · {status.mode} mode"), "bold"
        )
        self._writer.line(harmless(f"{status.workspace} · /help lists the commands, /exit leaves"), "dim")

    def _replay(self, snapshot: Snapshot) -> None:
        for entry in snapshot.events:
            if isinstance(entry.event, TurnStarted) and entry.event.text:
                self._writer.line(harmless(f"> {entry.event.text}"), "bold")
            self._printer.show(entry.event)

    def _set_aside_typing(self) -> None:
        if typed := harmless(decode_input(self._reader.set_aside_typing())).strip():
            self._writer.at_line_start = False
            self._writer.line(f"Not sent, because it was typed before this question: {typed}", "yellow")

    def _interrupt(self, conversing: asyncio.Task[int]) -> None:
        """Ctrl-C stops the innermost thing: the tool, else the turn. Twice, it leaves."""
        before, self._interrupted_at = self._interrupted_at, time.monotonic()
        self._writer.at_line_start &= not self._reader.is_terminal
        if self._interrupted_at - before < DOUBLE_INTERRUPT_SECONDS:
            conversing.cancel()
            return
        self._writer.line("Press Ctrl-C again to leave.", "dim")
        if self._turns.busy:
            scope = "tool" if self._turns.tool_running else "turn"
            self._service.cancel(CancelParams(session_id=self._session_id, scope=scope))
        else:
            self._writer.write("> ", "bold")
