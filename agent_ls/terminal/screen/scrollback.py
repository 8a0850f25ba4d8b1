"""Prints finished lines once, above the live area, which alone is ever redrawn."""

import math
import os
from collections.abc import Callable
from typing import Any

from prompt_toolkit import Application
from prompt_toolkit.data_structures import Point
from prompt_toolkit.layout import Layout
from prompt_toolkit.output import Output
from prompt_toolkit.renderer import Renderer
from prompt_toolkit.styles import BaseStyle
from rich.cells import cell_len

from agent_ls.terminal.text import harmless

_TO_LAST_ROW = "\x1b[999B"
_REFLOWING_VARIABLES = ("TMUX", "STY", "TERM_PROGRAM", "VTE_VERSION", "KONSOLE_VERSION", "WT_SESSION")
_REFLOWING_TERMS = ("tmux", "screen", "alacritty", "foot", "wezterm", "xterm-kitty", "xterm-ghostty")


def _rewraps_on_resize() -> bool:
    """Guesses cautiously: a wrong yes would erase finished lines, and a wrong no only leaves a stale one."""
    return any(map(os.environ.get, _REFLOWING_VARIABLES)) or os.environ.get("TERM", "").startswith(_REFLOWING_TERMS)


class Scrollback(Renderer):
    """This is both a stream and prompt_toolkit's renderer, which has no public way to print above itself in one go."""

    def __init__(self, style: BaseStyle, output: Output) -> None:
        super().__init__(style, output)
        self.unfinished = ""
        self.app: Application[Any] | None = None
        self.parks_cursor: Callable[[], bool] = lambda: False
        """This says whether to leave the cursor at the top of the live area, where a resize cannot displace it."""
        self.waits_for_frame = False
        """What is written now can wait for the next frame of the spinner."""
        self._finished: list[str] = []
        self._free_rows = 0
        """The live area fills these rows below the output, so that the input stays in place."""

    def write(self, text: str) -> None:
        *lines, self.unfinished = (self.unfinished + text).split("\n")
        self._finished += lines

    def flush(self) -> None:
        if self.app and not self.waits_for_frame:
            self.app.invalidate()

    def isatty(self) -> bool:
        return True

    def start_at_bottom(self) -> None:
        self.output.write_raw(_TO_LAST_ROW)
        self._free_rows = 0

    def count_printed(self, lines: list[str]) -> None:
        width = self.output.get_size().columns
        lengths = [cell_len(harmless(line).expandtabs()) for line in lines[-self._free_rows :]]
        rows = sum(max(1, math.ceil(length / width)) for length in lengths)
        self._free_rows = max(0, self._free_rows - rows)

    def print_finished(self) -> None:
        if not self._finished:
            return
        lines, self._finished = self._finished, []
        self._go_to_top()
        self.output.erase_down()
        self.output.reset_attributes()
        self.output.enable_autowrap()
        self.output.write_raw("".join(f"{line}\r\n" for line in lines))
        self.count_printed(lines)

    def render(self, app: Application[Any], layout: Layout, is_done: bool = False) -> None:
        if self._last_size not in (None, self.output.get_size()):
            self._go_to_top()
        self.print_finished()
        # Erasing from the first row makes some terminals copy the screen into the scrollback.
        self._min_available_height = min(self._free_rows, self.output.get_size().rows - 1)
        super().render(app, layout, is_done)
        self._free_rows = self._last_screen.height if self._last_screen else 0
        if self.parks_cursor():
            self.output.write_raw("\r")
            self.output.cursor_up(self._cursor_pos.y)
            self.output.flush()
            self._cursor_pos = Point(0, 0)

    def erase(self, leave_alternate_screen: bool = True) -> None:
        self.print_finished()
        self._go_to_top()
        super().erase(leave_alternate_screen)

    def clear(self) -> None:
        super().clear()
        self.start_at_bottom()

    def _go_to_top(self) -> None:
        """Moves the cursor to the top of the live area, which is then drawn anew."""
        screen, cursor, width = self._last_screen, self._cursor_pos, self.output.get_size().columns
        rows = cursor.y
        if screen and self._last_size and width < self._last_size.columns and _rewraps_on_resize():
            rows += cursor.x // width
            for number in range(cursor.y):
                cells = screen.data_buffer[number]
                text = "".join(cells[column].char for column in sorted(cells))
                rows += max(0, cell_len(text.rstrip()) - 1) // width
        self.output.write_raw("\r")
        self.output.cursor_up(rows)
        self._cursor_pos, self._last_screen = Point(0, 0), None
