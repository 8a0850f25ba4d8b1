"""The one place that changes the user's files: check every base, journal, apply, and revert on a failure."""

import logging
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agent_ls.errors import NothingChanged, ToolError, explain, os_reason
from agent_ls.workspace import disk
from agent_ls.workspace.change import Change, FileChange
from agent_ls.workspace.diff import carry_over
from agent_ls.workspace.disk import Content, Overtaken
from agent_ls.workspace.landing import Journal, PartlyApplied, change_on_disk
from agent_ls.workspace.open_files import SETTLE_SECONDS, OpenFileWriter
from agent_ls.workspace.whole_texts import replace_whole
from agent_ls.workspace.workspace import Workspace

__all__ = ["Journal", "PartlyApplied", "apply_change"]

ATTEMPTS = 5


async def apply_change(workspace: Workspace, change: Change, journal: Journal) -> list[FileChange]:
    """Changes all of the files or none, and returns what was really done, and where each change has landed."""
    existed = {path: os.path.lexists(path) for path in change.paths}
    try:
        return await _apply_all(workspace, change, journal)
    finally:
        workspace.tell_of_changes(existed)


async def _apply_all(workspace: Workspace, change: Change, journal: Journal) -> list[FileChange]:
    async with workspace.writing:
        for file in change.files:
            await _rebased(workspace, file, change.exact)
        done: list[FileChange] = []
        new_folders = set(map(disk.outermost_missing_folder, change.paths))
        try:
            for file in change.files:
                done.append(await _apply_file(workspace, file, change.exact, journal))
        except Exception as error:
            stuck = await _revert(workspace, done, change.exact, journal)
            for folder in filter(None, new_folders):
                disk.remove_empty_folders(folder)
            unsure = error.files if isinstance(error, PartlyApplied) else []
            cause = error.cause if isinstance(error, NothingChanged) else explain(error)
            if stuck:
                names = ", ".join(workspace.roots.name(file.path) for file in stuck)
                message = f"{cause} These could not be put back, and stay changed: {names}."
                raise PartlyApplied(message, stuck + unsure) from error
            if unsure and len(change.files) > 1:
                raise PartlyApplied(f"{cause} No other file was changed.", unsure) from error
            raise
        for folder in change.emptied:
            disk.remove_empty_folders(folder)
        disk.make_folders(change.folders)
        return done


async def _revert(workspace: Workspace, done: list[FileChange], exact: bool, journal: Journal) -> list[FileChange]:
    """Returns those that stay changed."""
    stuck: list[FileChange] = []
    for file in reversed(done):
        try:
            await _apply_file(workspace, file.inverse(), exact, journal)
        except Exception:
            logging.getLogger(__name__).exception("Could not revert %s", file.path)
            stuck.insert(0, file)
    return stuck


async def _rebased(workspace: Workspace, file: FileChange, exact: bool) -> FileChange:
    """The change as it applies to the file as it is now."""
    name = workspace.roots.name(file.path)
    for path in filter(None, (file.path, file.new_path)):
        if Path(os.path.realpath(path.parent)) != path.parent:
            raise NothingChanged(f"A folder above {name} has become a link.")
    if file.new_path:
        if not await workspace.exists(file.path):
            raise NothingChanged(f"{name} was removed meanwhile.", "Look at it again.")
        return replace(file, before=None, after=None)
    current = await workspace.read(file.path)
    # An undo of one name of a hard-linked file has restored its other names too.
    is_done = exact and file.kind == "edit" and disk.same(current, file.after)
    if is_done or disk.same(current, file.before):
        after = _fitted(file.after, current, exact) if file.after and current else file.after
        return replace(file, before=current, after=after)
    if file.kind == "edit" and not exact and current and current.text is not None:
        merged = carry_over(file.old_text, file.new_text, current.text)
        if merged is not None:
            return replace(file, before=current, after=current.with_text(merged))
        raise ToolError(
            f"The same lines of {name} were changed meanwhile, so nothing was changed.",
            "The user changed them, and their text was kept. Read the file again.",
        )
    happened = "changed" if file.before else "was created"
    if current is None:
        happened = "was removed"
    raise NothingChanged(f"{name} {happened} meanwhile.", "Look at it again.")


def _fitted(after: Content, current: Content, exact: bool) -> Content:
    """Gives the new content in the form that the file has now: a buffer's text, or bytes with a mode."""
    mode = after.mode if exact and after.mode is not None else current.mode
    if after.from_buffer != current.from_buffer and after.text is not None:
        after = current.with_text(after.text)
    return after.with_mode(mode)


async def _apply_file(workspace: Workspace, proposed: FileChange, exact: bool, journal: Journal) -> FileChange:
    name = workspace.roots.name(proposed.path)
    for _ in range(ATTEMPTS):
        try:
            done = await _attempt(workspace, proposed, exact, journal)
        except Overtaken:
            continue
        except OSError as error:
            raise NothingChanged(f"Cannot change {name}: {os_reason(error)}.") from error
        if exact and done.kind == "edit" and done.after:
            _give_mode(name, done, done.after)
        return done
    raise NothingChanged(f"{name} keeps changing, in the editor or by another program.")


async def _attempt(workspace: Workspace, proposed: FileChange, exact: bool, journal: Journal) -> FileChange:
    buffers, path = workspace.buffers, proposed.path
    if workspace.editor and proposed.kind == "edit":
        # An editor that has yet to reload the file would take its own save for a conflict.
        await buffers.wait_until(lambda: not buffers.is_behind(path), SETTLE_SECONDS)
    opened = buffers.get(path)
    buffer = opened.buffer if opened else None
    file = await _rebased(workspace, proposed, exact)
    if workspace.files:
        return await replace_whole(workspace, workspace.files, file, exact, journal)
    if buffers.get(path) is not opened or (opened and opened.buffer != buffer):
        raise Overtaken
    if opened and workspace.editor and file.kind != "create":
        return await OpenFileWriter(workspace, workspace.editor, opened, journal, exact).apply(file)
    await journal(file)
    return await change_on_disk(file, exact)


def _give_mode(name: str, done: FileChange, after: Content) -> None:
    """An editor changes only the text."""
    try:
        with suppress(FileNotFoundError):  # A buffer may never have been saved.
            disk.set_mode(done.path, after.mode)
    except OSError as error:
        raise PartlyApplied(f"{name} has its new text, but not its mode: {os_reason(error)}.", [done]) from error
