"""Changes a file for an editor that reports nothing by itself, and takes only whole texts."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from agent_ls.errors import Unanswered
from agent_ls.ports import EditorFiles
from agent_ls.workspace import disk
from agent_ls.workspace.change import FileChange
from agent_ls.workspace.disk import Content, Overtaken
from agent_ls.workspace.landing import Journal, Unconfirmed, change_on_disk, needs_the_disk
from agent_ls.workspace.text import apply_splices
from agent_ls.workspace.workspace import Workspace

_PAUSES_BEFORE_LOOKING = (0, 0.1, 0.4, 1.0)


async def replace_whole(
    workspace: Workspace, files: EditorFiles, file: FileChange, exact: bool, journal: Journal
) -> FileChange:
    """Raises `Overtaken` if the user typed meanwhile."""
    text = _text_for_the_editor(workspace, files, file, exact)
    if file.after and text is not None:
        file = replace(file, after=replace(file.after, from_buffer=True))
    await journal(file)
    # The editor takes no version with the text, so look again at the last moment.
    if not file.new_path and not disk.same(await workspace.read(file.path), file.before):
        raise Overtaken
    if text is None:
        return await change_on_disk(file, exact)
    file.path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(Unanswered):  # The file itself tells.
        await files.write(file.path, text)
    for seconds in _PAUSES_BEFORE_LOOKING:
        await asyncio.sleep(seconds)
        now = await workspace.read(file.path)
        if now and (disk.same(now, file.after) or not disk.same(now, file.before)):
            return file.landed_as("buffer") if now.from_buffer else file
    raise Unconfirmed(workspace.roots.name(file.path), file)


def _text_for_the_editor(workspace: Workspace, files: EditorFiles, file: FileChange, exact: bool) -> str | None:
    """Gives None if the change is one for the disk."""
    opened, after = workspace.buffers.get(file.path), file.after
    if opened and opened.dirty:
        # Where the editor could not decode the file, saving its text would destroy those bytes.
        if file.kind != "edit" or not files.can_write or "\ufffd" in file.old_text:
            raise workspace.unsaved_error(file.path)
        return apply_splices(opened.buffer.text, opened.splices_to(file.new_text))
    if not (after and files.can_write and _survives_any_editor(after)) or needs_the_disk(file, exact):
        return None
    # A file that comes back through undo has a mode, which only the disk can give it.
    is_new = file.kind == "create" and after.mode is None
    return file.new_text if is_new or workspace.buffers.agrees_with_disk(file.path) else None


def _survives_any_editor(content: Content) -> bool:
    """Only plain UTF-8 with LF line ends does. An editor may lose any other encoding, a byte order mark or a CR."""
    return content.text is not None and content.data == content.text.encode()
