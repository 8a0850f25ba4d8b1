"""Keeps the end of what a server's program prints. That must not reach our terminal, but it explains a failure."""

import asyncio
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TextIO

from agent_ls.wording import one_line
from agent_ls.workspace.secrets import mask_all_known

_KEPT_BYTES = 8192
_SHOWN_LINES = 8
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_STACK_FRAME = re.compile(r"\s+at ")


class Stderr(asyncio.Protocol):
    def __init__(self) -> None:
        self._kept = b""
        self._is_cut = False
        self._closed = asyncio.Event()

    @asynccontextmanager
    async def pipe(self) -> AsyncIterator[TextIO]:
        """Gives the end for the program to write to."""
        reading, writing = os.pipe()
        with open(reading, "rb", buffering=0) as source, open(writing, "w") as sink:
            reader, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: self, source)
            try:
                yield sink
            finally:
                sink.close()
                try:
                    with suppress(TimeoutError):  # A child of the program may still hold the pipe.
                        await asyncio.wait_for(self._closed.wait(), 0.2)
                finally:
                    reader.close()

    def data_received(self, data: bytes) -> None:
        self._is_cut |= len(self._kept) + len(data) > _KEPT_BYTES
        self._kept = (self._kept + data)[-_KEPT_BYTES:]

    def connection_lost(self, error: Exception | None) -> None:
        self._closed.set()

    @property
    def last_lines(self) -> list[str]:
        # Half a secret would not be recognised, so masking comes before any cut.
        lines = mask_all_known(_COLOUR.sub("", self._kept.decode(errors="replace"))).splitlines()
        whole = lines[1:] if self._is_cut else lines
        telling = [line for line in whole if line.strip() and not _STACK_FRAME.match(line)]
        return [one_line(line, 200) for line in telling[-_SHOWN_LINES:]]
