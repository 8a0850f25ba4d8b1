import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def handling_signals(interrupt: Callable[[], object], leave: Callable[[], object]) -> Iterator[None]:
    """A program that embeds the REPL gets its own handlers back afterwards."""
    handlers = {signal.SIGINT: interrupt, signal.SIGTERM: leave, signal.SIGHUP: leave}
    numbers = list(handlers) if threading.current_thread() is threading.main_thread() else []
    loop, before = asyncio.get_running_loop(), {number: signal.getsignal(number) for number in numbers}
    for number in numbers:
        loop.add_signal_handler(number, handlers[number])
    try:
        yield
    finally:
        for number in numbers:
            loop.remove_signal_handler(number)
            signal.signal(number, before[number] or signal.SIG_DFL)
