"""The one place that changes the user's files: check every base, journal, apply, and revert on a failure."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from agent_ls.errors import ToolError, explain, os_reason
from agent_ls.ports import Editor, EditorFiles, Splice
from agent_ls.protocol.base import path_from_uri
from agent_ls.workspace import disk
from agent_ls.workspace.buffers import OpenFile
from agent_ls.workspace.change import Change, FileChange
from agent_ls.workspace.diff import carry_over, distance
from agent_ls.workspace.disk import Content
from agent_ls.workspace.text import apply_splices, normalise, splices_keeping_line_ends
from agent_ls.workspace.workspace import Workspace

Journal = Callable[[FileChange], Awaitable[None]]
"""Is told of each file just before it changes."""

EDITOR_ATTEMPTS = 3
ECHO_SECONDS = 1.5


class PartlyApplied(ToolError):
    """A change failed, and so did putting these files back."""

    def __init__(self, message: str, files: list[FileChange]) -> None:
        super().__init__(message)
        self.files = files


async def apply_change(workspace: Workspace, change: Change, journal: Journal) -> list[FileChange]:
    """Changes all of the files or none, and returns what was really done."""
    async with workspace.writing:
        for file in change.files:
            await _rebased(workspace, file, change.exact)
        done: list[FileChange] = []
        new_folders = set(map(disk.outermost_missing_folder, change.paths))
        try:
            for file in change.files:
                done.append(await _apply_file(workspace, file, change.exact, journal))
        except Exception as error:
            stuck = await _revert(workspace, done, journal)
            for folder in filter(None, new_folders):
                disk.remove_empty_folders(folder)
            if not stuck:
                raise
            cause = explain(error).replace(" Nothing was changed.", "")
            names = ", ".join(workspace.roots.name(file.path) for file in stuck)
            raise PartlyApplied(f"{cause} These could not be put back, and stay changed: {names}.", stuck) from error
        for folder in change.emptied:
            disk.remove_empty_folders(folder)
        disk.make_folders(change.folders)
        return done


async def _revert(workspace: Workspace, done: list[FileChange], journal: Journal) -> list[FileChange]:
    """Returns those that stay changed."""
    stuck: list[FileChange] = []
    for file in reversed(done):
        inverse = FileChange(file.new_path or file.path, file.after, file.before, file.new_path and file.path)
        try:
            await _apply_file(workspace, inverse, False, journal)
        except Exception:
            logging.getLogger(__name__).exception("Could not revert %s", file.path)
            stuck.insert(0, file)
    return stuck


async def _rebased(workspace: Workspace, file: FileChange, exact: bool) -> FileChange:
    """The change as it applies to the file as it is now."""
    name = workspace.roots.name(file.path)
    for path in filter(None, (file.path, file.new_path)):
        if Path(os.path.realpath(path.parent)) != path.parent:
            raise ToolError(f"A folder above {name} has become a link. Nothing was changed.")
    current = await workspace.read(file.path)
    if file.kind == "rename" and current:
        return replace(file, before=current, after=current)
    if disk.same(current, file.before):
        if current and file.after and file.after.from_buffer != current.from_buffer and file.after.text is not None:
            return replace(file, before=current, after=current.with_text(file.after.text))
        return replace(file, before=current)
    if file.kind == "edit" and not exact and current and current.text is not None:
        merged = carry_over(file.old_text, file.new_text, current.text)
        if merged is not None:
            return replace(file, before=current, after=current.with_text(merged))
        raise ToolError(
            f"The user changed the same lines of {name} meanwhile, so their text was kept and nothing was "
            "changed. Read the file again."
        )
    happened = "was removed" if current is None else "was created" if file.before is None else "changed"
    raise ToolError(f"{name} {happened} meanwhile. Nothing was changed. Look at it again.")


async def _apply_file(workspace: Workspace, proposed: FileChange, exact: bool, journal: Journal) -> FileChange:
    name = workspace.roots.name(proposed.path)
    for _ in range(EDITOR_ATTEMPTS):
        opened = workspace.buffers.get(proposed.path)
        buffer = opened.buffer if opened else None
        file = await _rebased(workspace, proposed, exact)
        try:
            if workspace.files:
                if not (done := await _replace_whole(workspace, workspace.files, file, journal)):
                    continue
                return done
            if opened and opened.buffer != buffer:
                continue
            if not (opened and workspace.editor) or (file.kind == "create" and not opened.dirty):
                await journal(file)
                await asyncio.to_thread(_write_to_disk, file)
            elif file.kind == "edit":
                if not await _edit_buffer(workspace, workspace.editor, opened, file, journal):
                    continue
            else:
                return await _rename_or_delete_open_file(workspace, workspace.editor, opened, file, journal)
        except OSError as error:
            raise ToolError(f"Cannot change {name}: {os_reason(error)}. Nothing was changed.") from error
        return file
    raise ToolError(f"The editor did not accept the edit to {name}. Nothing was changed.")


def _write_to_disk(file: FileChange) -> None:
    if file.new_path:
        disk.move(file.path, file.new_path)
    elif file.after:
        disk.write(file.path, file.after)
    else:
        file.path.unlink()


async def _replace_whole(
    workspace: Workspace, files: EditorFiles, file: FileChange, journal: Journal
) -> FileChange | None:
    """For an editor that takes only whole texts. None if the user typed meanwhile, and it should be tried again."""
    opened, after, text = workspace.buffers.get(file.path), file.after, None
    if opened and opened.dirty:
        # Where the editor could not decode the file, saving its text would destroy those bytes.
        if file.kind != "edit" or not files.can_write or "\ufffd" in file.old_text:
            raise workspace.unsaved_error(file.path)
        text = apply_splices(opened.buffer.text, _splices(opened, file))
    elif after and not file.new_path and files.can_write and _survives_any_editor(after):
        # A file that comes back through undo has a mode, which only the disk can give it.
        is_new = file.kind == "create" and after.mode is None
        text = file.new_text if is_new or workspace.buffers.agrees_with_disk(file.path) else None
    if after and text is not None:
        file = replace(file, after=replace(after, from_buffer=True))
    await journal(file)
    # The editor takes no version with the text, so look again at the last moment.
    now = await workspace.read(file.path)
    if not disk.same(now, file.before):
        return None
    if text is None:
        await asyncio.to_thread(_write_to_disk, file)
    else:
        file.path.parent.mkdir(parents=True, exist_ok=True)
        await files.write(file.path, text)
    return file


def _survives_any_editor(content: Content) -> bool:
    """Plain UTF-8 with LF line ends. An editor may lose any other encoding, a byte order mark or a CR."""
    return content.text is not None and content.data == content.text.encode()


def _splices(opened: OpenFile, file: FileChange) -> list[Splice]:
    raw = opened.buffer.text
    return splices_keeping_line_ends(raw, "\ufeff" * raw.startswith("\ufeff") + file.new_text)


async def _edit_buffer(
    workspace: Workspace, editor: Editor, opened: OpenFile, file: FileChange, journal: Journal
) -> bool:
    """False if the edit should be tried again, because the user typed while it was on its way."""
    sent, was_clean, old_text = opened.buffer, not opened.dirty, opened.content.text or ""
    mark = "\ufeff" if sent.text.startswith("\ufeff") else ""
    splices = _splices(opened, file)
    expected = apply_splices(sent.text, splices)

    def arrived() -> bool:
        now = normalise(opened.buffer.text.removeprefix(mark))
        return carry_over(old_text, file.new_text, now) == now

    await journal(file)
    if splices and not await editor.edit(sent, splices):
        if await workspace.buffers.wait_until(lambda: opened.buffer != sent, ECHO_SECONDS / 3):
            return False
        raise ToolError(f"The editor refused the edit to {workspace.roots.name(file.path)}. Nothing was changed.")
    # The reply comes before the editor reports the new text, and Neovim says "applied" for a stale edit too.
    if not await workspace.buffers.wait_until(arrived, ECHO_SECONDS):
        now = opened.content.text or ""
        if opened.buffer == sent:
            workspace.buffers.assume(sent, expected)
        elif distance(file.new_text, now) >= distance(old_text, now):  # Else the user typed right beside our edit.
            return False
    if was_clean and opened.buffer.text == expected and await editor.save(opened.buffer):
        workspace.buffers.saved(sent.uri)
    return True


async def _rename_or_delete_open_file(
    workspace: Workspace, editor: Editor, opened: OpenFile, file: FileChange, journal: Journal
) -> FileChange:
    """Renames or deletes an open file: through the editor if it can, so that its tab follows."""
    if opened.dirty and not file.new_path:
        raise workspace.unsaved_error(file.path)
    if file.new_path and os.path.lexists(file.new_path) and not disk.differs_only_in_case(file.path, file.new_path):
        raise ToolError(f"{workspace.roots.name(file.new_path)} exists now. Nothing was changed.")
    if not opened.dirty:  # Undo needs the bytes, not the editor's reading of them.
        saved = await workspace.read_disk(file.path)
        file = replace(file, before=saved, after=saved if file.new_path else None)
    await journal(file)
    buffer = opened.buffer
    if file.new_path:
        file.new_path.parent.mkdir(parents=True, exist_ok=True)
    # An editor that holds the file through a link would move or delete the link.
    handled = not os.path.islink(path_from_uri(buffer.uri) or "") and await (
        editor.rename(buffer, file.new_path) if file.new_path else editor.delete(buffer)
    )
    if not handled:
        if opened.dirty:
            raise workspace.unsaved_error(file.path)
        await asyncio.to_thread(_write_to_disk, file)
    else:
        workspace.buffers.closed(buffer.uri)
    return file
