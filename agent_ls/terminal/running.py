"""Runs a code block for the user: outside any sandbox, and on their own terminal if there is one."""

import asyncio
import codecs
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TextIO

from agent_ls import posix
from agent_ls.posix.terminal import start_on_terminal
from agent_ls.protocol.events import CodeBlock
from agent_ls.protocol.methods import OutputAttachment
from agent_ls.screen_text import screen_text
from agent_ls.terminal.text import StreamCleaner, Writer, harmless, revealed
from agent_ls.wording import byte_size, one_line, plural

MAX_CAPTURE_BYTES = 2_000_000
_NOT_FOUND = 127
_MAX_BUFFERED_READS = 64


@dataclass
class Run:
    command: str
    captured: bytearray = field(default_factory=bytearray)
    size: int = 0
    line_ends: int = 0
    status: int = 0
    ends_in_newline: bool = True

    def capture(self, data: bytes) -> None:
        self.captured += data[: MAX_CAPTURE_BYTES - len(self.captured)]
        self.size, self.line_ends = self.size + len(data), self.line_ends + data.count(b"\n")
        self.ends_in_newline = data.endswith(b"\n")

    @property
    def is_cut(self) -> bool:
        return self.size > len(self.captured)

    @cached_property
    def output(self) -> str:
        note = f"\n[The capture stopped at {byte_size(MAX_CAPTURE_BYTES)}.]" if self.is_cut else ""
        return screen_text(self.captured.decode("utf-8", "replace")) + note

    @property
    def amount(self) -> str:
        lines = self.line_ends if self.ends_in_newline else self.line_ends + 1
        return f"{plural(lines, 'line').replace(',', '')} · {byte_size(self.size)}"

    @property
    def outcome(self) -> str:
        return f"exit {self.status} · {self.amount}" + (" · capture stopped at 2 MB" if self.is_cut else "")

    @property
    def attachment(self) -> OutputAttachment:
        chip = f"[ Output: {one_line(harmless(self.command), 30)} · {self.amount} ]"
        failure = f"\n[Exit code {self.status}.]" if self.status else ""
        return OutputAttachment(command=self.command, text=self.output + failure, placeholder=chip)


def block_title(block: CodeBlock) -> tuple[str, str]:
    """Returns the block's first line, and the facts about the block."""
    lines = block.code.split("\n")
    facts = f"{harmless(block.language) or 'shell'} · {plural(len(lines), 'line')}"
    return revealed(lines[0].strip()), f"{facts} · cut off" if block.cut_off else facts


def typed_block(command: str) -> CodeBlock:
    shell = os.environ.get("SHELL") or "/bin/sh"
    return CodeBlock(language="sh", code=command, line=0, end_line=0, argv=[shell, "-c", command])


def chosen_block(blocks: list[CodeBlock], number: str) -> CodeBlock | str:
    """Returns the runnable block with this number, or a sentence that says why there is none."""
    if not blocks:
        return "No answer has a code block yet."
    numbered = {str(each): block for each, block in enumerate(blocks, 1)}
    if number not in numbered:
        return f"Give /run a number from 1 to {len(blocks)}." if len(blocks) > 1 else "There is one block: /run 1."
    block = numbered[number]
    return block if block.argv else harmless(f"Block {number} cannot run. {block.why_not}")


class BlockRunner:
    def __init__(self, stdin: TextIO, stdout: TextIO) -> None:
        self._stdin, self._stdout, self._writer = stdin, stdout, Writer(stdout)
        self._process: asyncio.subprocess.Process | None = None

    def interrupt(self, number: int = signal.SIGINT) -> bool:
        """Signals the running block, and returns whether there is one."""
        if self._process:
            posix.signal_group(self._process.pid, number)
        return self._process is not None

    async def run(self, block: CodeBlock, folder: str) -> Run:
        run, writer = Run(block.code), self._writer
        writer.line("$ " + revealed(block.code).replace("\n", "\n  "), "bold")
        try:
            with ExitStack() as cleanup:
                on_terminal = block.interactive and self._stdin.isatty() and self._stdout.isatty()
                start = self._start_on_terminal if on_terminal else self._start_captured
                self._process = await start(block.argv or [], folder, run, cleanup)
                status = await self._process.wait()
            run.status = status if status >= 0 else 128 - status
        except (OSError, ValueError) as error:
            writer.line(harmless(f"It could not start: {error}"), "red")
            run.status = _NOT_FOUND
        except asyncio.CancelledError:
            self.interrupt(posix.KILL)
            raise
        finally:
            self._process = None
        writer.at_line_start = run.ends_in_newline
        writer.line(f"[{run.outcome}]", "red" if run.status else "green")
        return run

    async def _start_captured(
        self, argv: list[str], folder: str, run: Run, cleanup: ExitStack
    ) -> asyncio.subprocess.Process:
        decoder, clean = codecs.getincrementaldecoder("utf-8")("replace"), StreamCleaner()
        ours, theirs = os.pipe()
        cleanup.callback(os.close, ours)
        cleanup.callback(os.close, theirs)
        cleanup.enter_context(_reading(ours, run, lambda data: self._writer.write(clean(decoder.decode(data)))))
        return await posix.start_in_own_session(
            *argv, cwd=folder, stdin=asyncio.subprocess.DEVNULL, stdout=theirs, stderr=theirs
        )

    async def _start_on_terminal(
        self, argv: list[str], folder: str, run: Run, cleanup: ExitStack
    ) -> asyncio.subprocess.Process:
        """The command gets a pseudo-terminal, so that its output can be copied on its way to the real one."""
        process, output = await start_on_terminal(argv, folder, self._stdin.fileno(), cleanup)
        cleanup.callback(self._leave_alternate_screen, run)
        cleanup.enter_context(_reading(output, run, self._show_bytes))
        return process

    def _leave_alternate_screen(self, run: Run) -> None:
        """Returns to the usual screen, which a full-screen program that was killed has not done itself."""
        if run.captured.rfind(b"\x1b[?1049h") > run.captured.rfind(b"\x1b[?1049l"):
            self._show_bytes(b"\x1b[?1049l\x1b[0m")

    def _show_bytes(self, data: bytes) -> None:
        with suppress(OSError):
            while data:
                data = data[os.write(self._stdout.fileno(), data) :]


@contextmanager
def _reading(descriptor: int, run: Run, show: Callable[[bytes], None]) -> Iterator[None]:
    """Reads until the command exits, not until its output ends, since a background child may hold that open."""

    def read() -> bool:
        try:
            data = os.read(descriptor, 65536)
        except OSError:
            return False
        if data:
            run.capture(data)
            show(data)
        return bool(data)

    posix.make_nonblocking(descriptor)
    posix.watch(descriptor, read)
    try:
        yield
    finally:
        posix.stop_watching(descriptor)
        for _ in range(_MAX_BUFFERED_READS):
            if not read():
                break
