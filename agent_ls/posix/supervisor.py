"""This program runs one command, and answers for every process that the command starts.

Its input is a socket. It writes the command's exit code there, takes orders of one byte, and stays until the last
descendant has gone. If the socket closes, agent-ls has died: it kills them all at once, and then creates the file that
its first argument names, whose time tells the command's changes from later ones.

It runs without `site`, so it can use the standard library only.
"""

import ctypes
import os
import select
import signal
import sys
import time
from contextlib import suppress

END, KILL, PAUSE, GO_ON = b"e", b"k", b"p", b"g"
GRACE_SECONDS = 1.0
_IS_LINUX = sys.platform == "linux"
_PR_SET_CHILD_SUBREAPER = 36
_CONTROL = 0


def main(death_mark: str, arguments: list[str]) -> None:
    if _IS_LINUX:  # Orphans then become our children, whatever session they have made for themselves.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals = _signals_as_bytes()
    family = _Family(arguments)
    while family.is_alive():
        ready = select.select([_CONTROL, signals], [], [], None if _IS_LINUX else 0.5)[0]
        if signals in ready:
            os.read(signals, 4096)
        if _CONTROL in ready and not _obey(_next_order(), family, death_mark):
            return


def _obey(order: bytes, family: "_Family", death_mark: str) -> bool:
    """Returns whether to go on."""
    if order == PAUSE:
        family.pause()
        _tell("paused")
    elif order == GO_ON:
        family.signal(signal.SIGCONT)
    elif order == END:
        family.ask_to_end()
        family.kill()
    elif order == KILL:
        family.kill()
    else:
        family.kill()
        with suppress(OSError):
            os.close(os.open(death_mark, os.O_CREAT | os.O_WRONLY, 0o600))
    return order in (PAUSE, GO_ON)


def _signals_as_bytes() -> int:
    """Returns a pipe that signals are written to. None ends this program, or a command's `pkill python` would."""
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return read_end


def _next_order() -> bytes:
    try:
        return os.read(_CONTROL, 1)
    except ConnectionError:
        return b""


def _tell(news: object) -> None:
    with suppress(ConnectionError):
        os.write(_CONTROL, f"{news}\n".encode())


class _Family:
    """Tracks the command and its descendants. Only Linux tells of orphans: elsewhere the process group has to do."""

    def __init__(self, arguments: list[str]) -> None:
        no_input = (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)
        ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
        self._command = os.posix_spawnp(
            arguments[0], arguments, os.environ, file_actions=[no_input], setpgroup=0, setsigdef=ignored_by_python
        )

    def is_alive(self) -> bool:
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._command:
                    code = os.waitstatus_to_exitcode(ended[1])
                    _tell(code if code >= 0 else 128 - code)
        except ChildProcessError:
            return not _IS_LINUX and bool(self.signal(0))
        return True

    def signal(self, number: int) -> set[int]:
        """Returns the processes that the signal has reached."""
        reached = set()
        for process in _descendants() if _IS_LINUX else [-self._command]:
            with suppress(OSError):
                os.kill(process, number)
                reached.add(process)
        return reached

    def pause(self) -> None:
        paused: set[int] = set()
        while new := self.signal(signal.SIGSTOP) - paused:  # One may have started another meanwhile.
            paused |= new

    def ask_to_end(self) -> None:
        self.signal(signal.SIGTERM)
        self.signal(signal.SIGCONT)
        deadline = time.monotonic() + GRACE_SECONDS
        while self.is_alive() and time.monotonic() < deadline:
            time.sleep(0.005)

    def kill(self) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        while self.is_alive() and self.signal(signal.SIGKILL) and time.monotonic() < deadline:
            time.sleep(0.002)


def _descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            parent = file.read().rpartition(b")")[2].split()[1]
            children.setdefault(int(parent), []).append(int(name))
    found = [os.getpid()]
    for process in found:
        found += children.get(process, [])
    return found[1:]


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
