"""This package holds the terminal's front ends: two REPLs, and the mode that runs one turn."""

import os
from pathlib import Path
from typing import TextIO

from agent_ls.settings import Settings


async def run_repl(
    settings: Settings,
    stdin: TextIO,
    stdout: TextIO,
    *,
    plain: bool = False,
    history: Path | None = None,
    first: str | None = None,
) -> int:
    """Runs until the user leaves, and returns the exit code. `history` is the file for the lines that they send.

    `first` is sent before anything that they type.
    """
    if plain or not (stdin.isatty() and stdout.isatty()) or os.environ.get("TERM") == "dumb":
        from agent_ls.terminal.plain import PlainRepl

        return await PlainRepl(settings, stdin, stdout).run(first)
    from agent_ls.terminal.screen.keys import key_bindings
    from agent_ls.terminal.screen.repl import ScreenRepl

    repl = ScreenRepl(settings, stdin, stdout, history)
    return await repl.run(key_bindings(repl), first)
