"""Copies text to the system's clipboard, or else asks the terminal to."""

import asyncio
import base64
import os
import shutil
from collections.abc import Callable
from contextlib import suppress

_PROGRAMS = (
    ("", ["pbcopy"]),
    ("WAYLAND_DISPLAY", ["wl-copy"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard"]),
    ("DISPLAY", ["xsel", "--clipboard", "--input"]),
)
"""Each program comes with the environment variable that shows that it can work."""


async def copy(text: str, write_to_terminal: Callable[[str], None]) -> str:
    """Copies the text, and returns what to tell the user."""
    data, nowhere = text.encode("utf-8", "replace"), asyncio.subprocess.DEVNULL
    for variable, command in _PROGRAMS:
        if shutil.which(command[0]) and (not variable or os.environ.get(variable)):
            with suppress(OSError):
                process = await asyncio.create_subprocess_exec(
                    *command, stdin=asyncio.subprocess.PIPE, stdout=nowhere, stderr=nowhere
                )
                await asyncio.wait_for(process.communicate(data), 3)
                if process.returncode == 0:
                    return "Copied."
    write_to_terminal(f"\x1b]52;c;{base64.b64encode(data).decode()}\x07")
    return "Copied, if your terminal allows that (OSC 52)."
