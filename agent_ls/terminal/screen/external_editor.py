"""Lets the user write the draft in their own editor."""

import asyncio
import os
import tempfile
from pathlib import Path

from prompt_toolkit.application import in_terminal

from agent_ls.errors import UsageError
from agent_ls.settings import read_user_text


async def edited(text: str) -> str:
    """Raises UsageError. Unlike prompt_toolkit's own way, it takes a file in any encoding, and never sends it."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="agent-ls-") as folder:
        path = Path(folder, "message.md")
        path.write_text(text, "utf-8", "replace")
        async with in_terminal():
            process = await asyncio.create_subprocess_exec("/bin/sh", "-c", f'{editor} "$1"', "sh", path)
            if status := await process.wait():
                raise UsageError(f"{editor} ended with exit code {status}, so the draft is as it was.")
        return read_user_text(path, "the draft").rstrip("\n")
