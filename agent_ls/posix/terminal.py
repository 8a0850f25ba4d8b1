"""Works with the user's terminal, and with the signals that it sends. This module loads only on a POSIX system."""

import asyncio
import fcntl
import os
import signal
import sys
import termios
import threading
import tty
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def handling_signals(interrupt: Callable[[], object], leave: Callable[[], object]) -> Iterator[None]:
    """Handles the signals meanwhile. A program that embeds the REPL gets its own handlers back afterwards."""
    loop = asyncio.get_running_loop()
    handlers = {signal.SIGINT: interrupt, signal.SIGTERM: leave, signal.SIGHUP: leave}
    with ExitStack() as cleanup:
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                cleanup.callback(signal.signal, number, signal.getsignal(number) or signal.SIG_DFL)
                loop.add_signal_handler(number, handler)
                cleanup.callback(loop.remove_signal_handler, number)
        yield


async def start_on_terminal(
    argv: Sequence[str], folder: str, keyboard: int, cleanup: ExitStack
) -> tuple[asyncio.subprocess.Process, int]:
    """Starts a program on a pseudo-terminal that follows the real one. Returns it, and where to read its output."""
    ours, theirs = os.openpty()
    cleanup.callback(os.close, ours)
    cleanup.callback(os.close, theirs)
    settings = termios.tcgetattr(keyboard)
    termios.tcsetattr(theirs, termios.TCSANOW, settings)
    termios.tcsetwinsize(theirs, termios.tcgetwinsize(keyboard))
    tty.setraw(keyboard, termios.TCSANOW)
    cleanup.callback(termios.tcsetattr, keyboard, termios.TCSADRAIN, settings)

    def pass_on_keys() -> None:
        with suppress(OSError):
            os.write(ours, os.read(keyboard, 1024))

    async def pass_on_size() -> None:  # Polled, because SIGWINCH belongs to the interface.
        while True:
            await asyncio.sleep(0.2)
            termios.tcsetwinsize(theirs, termios.tcgetwinsize(keyboard))

    process = await asyncio.create_subprocess_exec(*argv, cwd=folder, preexec_fn=lambda: os.login_tty(theirs))
    loop = asyncio.get_running_loop()
    loop.add_reader(keyboard, pass_on_keys)
    cleanup.callback(loop.remove_reader, keyboard)
    cleanup.callback(loop.create_task(pass_on_size()).cancel)
    return process, ours


def take_typed_ahead(keyboard: int) -> bytes:
    typed = b""
    with suppress(OSError, termios.error):
        settings = termios.tcgetattr(keyboard)
        unbuffered = termios.tcgetattr(keyboard)
        # Only outside canonical mode can a line without its Enter be read.
        unbuffered[3] &= ~termios.ICANON
        unbuffered[6][termios.VMIN] = unbuffered[6][termios.VTIME] = 0
        termios.tcsetattr(keyboard, termios.TCSANOW, unbuffered)
        try:
            while data := os.read(keyboard, 65536):
                typed += data
        finally:
            termios.tcsetattr(keyboard, termios.TCSAFLUSH, settings)
    return typed


def unread_bytes(descriptor: int) -> int:
    return int.from_bytes(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)), sys.byteorder)
