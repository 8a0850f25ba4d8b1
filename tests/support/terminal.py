"""The real program on a pseudo-terminal, with an emulated screen and scrollback."""

import os
import select
import signal
import subprocess
import sys
import termios
import time
from contextlib import suppress

import pyte

ENTER, ESC, TAB, SHIFT_TAB, UP, DOWN, PAGE_UP = "\r", "\x1b", "\t", "\x1b[Z", "\x1b[A", "\x1b[B", "\x1b[5~"
_ABOUT_THE_REAL_TERMINAL = ("TMUX", "STY", "TERM_PROGRAM", "VTE_VERSION", "KONSOLE_VERSION", "WT_SESSION")
_CLEARED = (*_ABOUT_THE_REAL_TERMINAL, "NO_COLOR", "CLICOLOR", "DISPLAY", "WAYLAND_DISPLAY")


def ctrl(letter):
    return chr(ord(letter) & 0x1F)


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


class _Screen(pyte.Screen):
    def __init__(self, columns, rows):
        super().__init__(columns, rows)
        self.scrolled_off = []

    def row(self, number):
        return "".join(self.buffer[number][column].data for column in range(self.columns)).rstrip()

    def index(self):
        if self.cursor.y == self.lines - 1:
            self.scrolled_off.append(self.row(0))
        super().index()


class Terminal:
    def __init__(self, flags, folder, columns=80, rows=24, **variables):
        self.screen, self.raw = _Screen(columns, rows), b""
        self._stream = pyte.ByteStream(self.screen)
        self._ours, self.theirs = os.openpty()
        termios.tcsetwinsize(self._ours, (rows, columns))
        environment = {name: value for name, value in os.environ.items() if name not in _CLEARED}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "agent_ls", *flags],
            cwd=folder,
            env=environment | {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | variables,
            preexec_fn=lambda: os.login_tty(self.theirs),
        )

    @property
    def rows(self):
        return [self.screen.row(number) for number in range(self.screen.lines)]

    @property
    def lines(self):
        """The scrollback and the screen."""
        return self.screen.scrolled_off + self.rows

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def cursor_row(self):
        return self.rows[self.screen.cursor.y]

    def look_of(self, text):
        """The first cell of this text, where it is lowest on the screen."""
        number = max(number for number, row in enumerate(self.rows) if text in row)
        return self.screen.buffer[number][self.rows[number].index(text)]

    def type(self, keys):
        os.write(self._ours, keys.encode())
        return self

    def until(self, condition, seconds=30):
        deadline = time.monotonic() + seconds
        while self._read(0) or not condition():
            assert time.monotonic() < deadline, "\n".join(self.lines[-60:])
            self._read(0.02)
        return self

    def sees(self, text, times=1):
        return self.until(lambda: self.text.count(text) >= times)

    def loses(self, text):
        return self.until(lambda: text not in "\n".join(self.rows))

    def has_input(self, row):
        return self.until(lambda: self.cursor_row == row)

    def says(self, text):
        """Sends a message, and waits for the end of its turn."""
        ended = self._turns_ended()
        return self.type(text + ENTER).until(lambda: self._turns_ended() > ended)

    def resize(self, columns):
        self.screen.resize(self.screen.lines, columns)
        termios.tcsetwinsize(self._ours, (self.screen.lines, columns))

    def exit_code(self):
        self.until(lambda: self.process.poll() is not None)
        return self.process.returncode

    def hang_up(self):
        os.close(self._ours)
        self._ours = os.open(os.devnull, os.O_RDONLY)

    def close(self):
        with suppress(ProcessLookupError):
            self.process.send_signal(signal.SIGKILL)
        self.process.wait()
        os.close(self._ours)
        os.close(self.theirs)

    def _turns_ended(self):
        return sum(line.endswith((" tool call", " tool calls")) for line in self.lines)

    def _read(self, seconds):
        data = os.read(self._ours, 65536) if select.select([self._ours], [], [], seconds)[0] else b""
        self.raw += data
        self._stream.feed(data)
        return data
