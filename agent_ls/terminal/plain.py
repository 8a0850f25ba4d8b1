"""Runs the line-based REPL. It uses no cursor control, so it works on pipes too."""

import asyncio
from contextlib import suppress
from typing import TextIO

from agent_ls.ports import NobodyToAsk
from agent_ls.posix.terminal import handling_signals
from agent_ls.protocol.methods import ApproveParams, ApproveResult, AskParams, AskResult, EventParams, OutputAttachment
from agent_ls.settings import Settings
from agent_ls.terminal.chat import FENCE, Chat, own_command
from agent_ls.terminal.lines import LineReader, decode_input
from agent_ls.terminal.printer import Printer
from agent_ls.terminal.questions import Questions
from agent_ls.terminal.running import BlockRunner, block_title, chosen_block, typed_block
from agent_ls.terminal.status import status_lines
from agent_ls.terminal.text import Writer, harmless


class PlainRepl:
    def __init__(self, settings: Settings, stdin: TextIO, stdout: TextIO) -> None:
        writer = self._writer = Writer(stdout)
        self._reader = LineReader(stdin, writer)
        self._runner = BlockRunner(stdin, stdout)
        self._chat = Chat(settings, self, writer, Printer(writer, writer), "/run")
        self._questions = Questions(writer, self._reader.read, lambda mode: self._chat.send(f"/mode {mode}"))
        self._shown_status = ""
        self._held_back: str | None = None
        """A command that is typed at a question cancels the question, and waits here to be the next message."""
        self._offered: OutputAttachment | None = None
        """The user may attach this output of the block that has just run."""
        self._attached: list[OutputAttachment] = []

    def event(self, params: EventParams) -> None:
        self._chat.show(params)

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
        answer = await self._questions.ask(params)
        if answer.text and (own_command(answer.text, [answer.text]) or self._chat.service.is_command(answer.text)):
            self._held_back = answer.text
            return AskResult()
        return answer

    async def run(self, first: str | None = None) -> int:
        self._held_back = first
        conversing, status = asyncio.create_task(self._converse()), 130
        with handling_signals(lambda: self._interrupt(conversing), conversing.cancel):
            try:
                await asyncio.wait([conversing])
                with suppress(asyncio.CancelledError):
                    status = conversing.result()
            finally:
                conversing.cancel()
                await self._chat.close()
        return status

    async def _converse(self) -> int:
        if (failure := await self._chat.begin()) is not None:
            return failure
        while (text := await self._read_message()) is not None:
            offered, self._offered = self._offered, None
            if offered and text.strip().lower() in ("a", "d", "q"):
                self._attach(offered, wanted=text.strip().lower() == "a")
            elif not (command := own_command(text, [text] if "\n" in text else ())):
                await self._send(text)
            elif command[0] == "/run":
                await self._run_block(command[1])
            elif command[0] == "!":
                run = await self._runner.run(typed_block(command[1]), self._chat.status.workspace)
                self._attach(run.attachment, wanted=True)
            elif command[0] == "/cls":
                self._writer.line("Plain mode does not wipe the screen.", "dim")
            else:
                break
        return 0

    async def _send(self, text: str) -> None:
        if text.strip():
            turn = self._chat.send(text, self._attached)
            await turn.wait()
            if turn.asked_the_model:
                self._attached = []

    async def _read_message(self) -> str | None:
        if held_back := self._held_back:
            self._held_back = None
            return held_back
        if (status := status_lines(self._chat.status)[0]) != self._shown_status:
            self._writer.line(status, "dim")
            self._shown_status = status
        line = await self._reader.read("> ")
        if line is None or line.strip() != FENCE:
            return line
        lines: list[str] = []
        while (line := await self._reader.read("… ")) is not None:
            if line.strip() == FENCE:
                return "\n".join(lines)
            lines.append(line)
        return None

    async def _run_block(self, number: str) -> None:
        blocks = self._chat.blocks
        if blocks and not number:
            for each, block in enumerate(blocks, 1):
                first_line, facts = block_title(block)
                self._writer.line(f"{each}  {first_line}  ({facts}{'' if block.argv else ' · not runnable'})")
            self._writer.line("/run N runs one.", "dim")
        elif isinstance(chosen := chosen_block(blocks, number), str):
            self._writer.line(chosen, "yellow")
        else:
            self._offered = (await self._runner.run(chosen, self._chat.status.workspace)).attachment
            self._writer.line("Type a to attach this output to your next message. Anything else discards it.", "dim")

    def _attach(self, output: OutputAttachment, *, wanted: bool) -> None:
        if wanted:
            self._attached.append(output)
            self._writer.line(f"{output.placeholder} goes with your next message.")

    def _set_aside_typing(self) -> None:
        if typed := harmless(decode_input(self._reader.set_aside_typing())).strip():
            self._writer.at_line_start = False
            self._writer.line(f"Not sent, because it was typed before this question: {typed}", "yellow")

    def _interrupt(self, conversing: asyncio.Task[int]) -> None:
        """Ctrl-C stops the innermost thing: a block, else the tool, else the turn. Twice, it leaves."""
        if self._runner.interrupt():
            return
        if self._reader.is_terminal:  # It has echoed ^C.
            self._writer.at_line_start = False
        if self._chat.is_second_interrupt():
            conversing.cancel()
            return
        self._writer.line("Press Ctrl-C again to leave.", "dim")
        if self._chat.running:
            self._chat.stop(innermost=True)
        else:
            self._writer.write("> ", "bold")
