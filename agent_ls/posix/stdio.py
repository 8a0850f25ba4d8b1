"""Carries a protocol's messages over the process's standard streams."""

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import BinaryIO


class Stdio:
    """Takes the streams for itself: a stray `print` then goes to standard error, and a child reads nothing."""

    def __init__(self, split: Callable[[BinaryIO], Iterator[bytes]]) -> None:
        messages, self._output = split(os.fdopen(os.dup(0), "rb")), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.received = asyncio.Queue[bytes | None]()
        """None follows the last message, or a signal to end the process."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, self.received.put_nowait, None)
        # It is a daemon, because a blocked read must not delay the exit.
        threading.Thread(target=self._read, args=(messages, loop), daemon=True).start()

    def write(self, data: bytes) -> None:
        with suppress(OSError):  # The editor has gone, and the end of our input is about to say so.
            self._output.write(data)
            self._output.flush()

    def close(self) -> None:
        """Does nothing, because the streams must stay open until the process has cleaned up."""

    def _read(self, messages: Iterator[bytes], loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(OSError, MemoryError):
                for message in messages:
                    loop.call_soon_threadsafe(self.received.put_nowait, message)
            loop.call_soon_threadsafe(self.received.put_nowait, None)
