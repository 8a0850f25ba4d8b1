"""Gives Ctrl-C and the signals that end a program their meaning in the terminal."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agent_ls import posix


@contextmanager
def handling_signals(interrupt: Callable[[], object], leave: Callable[[], object]) -> Iterator[None]:
    """Handles the signals meanwhile. A program that embeds the REPL gets its own handlers back afterwards."""
    handlers = {signal.SIGINT: interrupt, signal.SIGTERM: leave, posix.HANG_UP: leave}
    numbers = list(handlers) if threading.current_thread() is threading.main_thread() else []
    before = {number: signal.getsignal(number) for number in numbers}
    for number in numbers:
        posix.handle_signal(number, handlers[number])
    try:
        yield
    finally:
        for number in numbers:
            posix.stop_handling_signal(number)
            signal.signal(number, before[number] or signal.SIG_DFL)
