"""Turns styled text into lines for the terminal. Widths are counted in columns."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from rich.console import Console, RenderableType
from rich.text import Text


@lru_cache(maxsize=4)
def _console(width: int, colour: bool) -> Console:
    return Console(
        file=io.StringIO(),
        width=width,
        height=1000,
        force_terminal=True,
        color_system="standard" if colour else None,
        markup=False,
        emoji=False,
        highlight=False,
        _environ={},  # Colour has been decided already.
    )


@dataclass(frozen=True)
class Formatter:
    measure_width: Callable[[], int]
    colour: bool

    @property
    def width(self) -> int:
        return max(self.measure_width(), 8)

    def line(self, text: Text) -> str:
        """Formats the text without wrapping it, so that it can be copied as it is."""
        return self._printed(text, soft_wrap=True).removesuffix("\n")

    def row(self, text: Text) -> str:
        """Formats the text, and cuts it to one row."""
        text.expand_tabs(4)
        text.truncate(self.width - 1, overflow="ellipsis")
        return self.line(text)

    def wrapped(self, text: Text, first: Text | None = None, rest: Text | None = None) -> list[str]:
        """Wraps the text at words, after a prefix for the first row and one for the others."""
        first, rest = first or Text(), rest or Text()
        rows = text.wrap(_console(self.width, self.colour), max(self.width - first.cell_len, 4), tab_size=4)
        for row in rows:
            row.rstrip()
        return [self.line(Text.assemble(rest if number else first, row)) for number, row in enumerate(rows)]

    def block(self, renderable: RenderableType) -> list[str]:
        return self._printed(renderable, soft_wrap=False).removesuffix("\n").split("\n")

    def _printed(self, renderable: RenderableType, *, soft_wrap: bool) -> str:
        console = _console(self.width, self.colour)
        with console.capture() as capture:
            console.print(renderable, soft_wrap=soft_wrap)
        return capture.get()
