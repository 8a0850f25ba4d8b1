"""Reads lines without blocking the event loop, and only when one is wanted."""

import asyncio
import os
from contextlib import suppress
from typing import TextIO

from agent_ls import decoding, posix
from agent_ls.errors import UsageError
from agent_ls.posix.terminal import take_typed_ahead
from agent_ls.protocol.limits import MAX_PROMPT_LENGTH, PROMPT_TOO_LONG
from agent_ls.terminal.text import Writer, harmless


class LineReader:
    def __init__(self, stream: TextIO, writer: Writer) -> None:
        self._stream, self._writer = stream, writer
        self._descriptor = -1
        with suppress(OSError):  # A program's own stream may have none.
            self._descriptor = stream.fileno()
        self.is_terminal = stream.isatty()
        self._pending = b""
        self._ended = False

    async def read(self, prompt: str) -> str | None:
        """Prompts for a line and returns it, or None at the end of input."""
        self._writer.end_line()
        self._writer.write(prompt, "bold")
        while b"\n" not in self._pending and not self._ended:
            if len(self._pending) > MAX_PROMPT_LENGTH:
                raise UsageError(PROMPT_TOO_LONG)
            data = await self._read_some()
            self._pending, self._ended = self._pending + data, not data
        if self._ended and not self._pending:
            self._ended = not self.is_terminal  # On a terminal, Ctrl-D ends only this one question.
            self._writer.end_line()
            return None
        raw, _, self._pending = self._pending.partition(b"\n")
        line = decode_input(raw).removesuffix("\r")
        if self.is_terminal:
            self._writer.at_line_start = True
        else:
            self._writer.write(harmless(line) + "\n")
        return line

    def set_aside_typing(self) -> bytes:
        """Takes away what was typed ahead on a terminal, so that it cannot answer the question that follows."""
        if not self.is_terminal:
            return b""
        typed, self._pending = self._pending, b""
        return typed + take_typed_ahead(self._descriptor)

    async def _read_some(self) -> bytes:
        if self._descriptor < 0:
            return (await asyncio.to_thread(self._stream.readline)).encode("utf-8", "replace")
        await self._readable()
        try:
            return os.read(self._descriptor, 65536)
        except OSError:  # The terminal was closed.
            return b""

    async def _readable(self) -> None:
        ready = asyncio.Event()
        try:
            posix.watch(self._descriptor, ready.set)
        except PermissionError:  # A regular file, which is always ready.
            return
        try:
            await ready.wait()
        finally:
            posix.stop_watching(self._descriptor)


def decode_input(data: bytes) -> str:
    return decoding.decode(data) or ""
