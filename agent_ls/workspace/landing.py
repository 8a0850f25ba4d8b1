"""Holds what the ways of changing a file share: the journal, the failures, and the write to the disk."""

import asyncio
from collections.abc import Awaitable, Callable

from agent_ls.errors import ToolError
from agent_ls.workspace import disk
from agent_ls.workspace.change import FileChange

Journal = Callable[[FileChange], Awaitable[None]]
"""A journal is told of each file just before it changes, and again if an editor saved it in other bytes."""


class PartlyApplied(ToolError):
    """A change failed, and these files are changed all the same, or may be."""

    def __init__(self, message: str, files: list[FileChange]) -> None:
        super().__init__(message)
        self.files = files


class Unconfirmed(PartlyApplied):
    """The editor was asked for a change, and nothing shows whether it has made it or will."""

    def __init__(self, name: str, file: FileChange) -> None:
        message = (
            f"The change to {name} is unconfirmed: the editor has not shown it, and may still make it. "
            "Read the file again before you go on."
        )
        super().__init__(message, [file.landed_as("unconfirmed")])


async def change_on_disk(file: FileChange, exact: bool) -> FileChange:
    """Raises `disk.Overtaken` if the file is no longer as the change expects."""
    if file.new_path:
        await asyncio.to_thread(disk.move, file.path, file.new_path)
    elif file.before and file.after:
        await asyncio.to_thread(disk.replace, file.path, file.before, file.after, exact=exact)
    elif file.after:
        await asyncio.to_thread(disk.create, file.path, file.after)
    elif file.before:
        await asyncio.to_thread(disk.delete, file.path, file.before)
    return file


def needs_the_disk(file: FileChange, exact: bool) -> bool:
    """An editor cannot change a mode alone, make a link, or save a file that is write-protected."""
    before, after = file.before, file.after
    if not (before and after):
        return False
    return before.data == after.data or before.is_link or after.is_link or (exact and before.is_write_protected)
