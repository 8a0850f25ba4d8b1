"""Copies text to the system's clipboard, or else asks the terminal to, and takes images from it."""

import asyncio
import base64
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress

_PROGRAMS = (
    ("", ["pbcopy"]),
    ("WAYLAND_DISPLAY", ["wl-copy"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard"]),
    ("DISPLAY", ["xsel", "--clipboard", "--input"]),
)
"""Each program comes with the environment variable that shows that it can work."""
_IMAGE_READERS = (
    ("", ["pngpaste", "-"]),
    ("WAYLAND_DISPLAY", ["wl-paste", "--type", "image/png"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard", "-target", "image/png", "-out"]),
)


async def copy(text: str, write_to_terminal: Callable[[str], None]) -> str:
    """Copies the text, and returns what to tell the user."""
    data = text.encode("utf-8", "replace")
    # The program may stay in the background, to serve the text, so its output must not be waited for.
    if await _first_that_works(_PROGRAMS, data, asyncio.subprocess.DEVNULL) is not None:
        return "Copied."
    write_to_terminal(f"\x1b]52;c;{base64.b64encode(data).decode()}\x07")
    return "Copied, if your terminal allows that (OSC 52)."


async def image() -> bytes | None:
    return await _first_that_works(_IMAGE_READERS, b"", asyncio.subprocess.PIPE)


async def _first_that_works(programs: Sequence[tuple[str, list[str]]], data: bytes, output: int) -> bytes | None:
    for variable, command in programs:
        if shutil.which(command[0]) and (not variable or os.environ.get(variable)):
            with suppress(OSError):
                process = await asyncio.create_subprocess_exec(
                    *command, stdin=asyncio.subprocess.PIPE, stdout=output, stderr=asyncio.subprocess.DEVNULL
                )
                printed, _ = await asyncio.wait_for(process.communicate(data), 3)
                if process.returncode == 0:
                    return printed or b""
    return None
