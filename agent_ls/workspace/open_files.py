"""Changes a file that is open in an editor. What happened is judged by the buffer and the disk, not by the reply."""

import asyncio
import os
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from agent_ls.errors import NothingChanged, ToolError
from agent_ls.ports import Editor
from agent_ls.posix import swap
from agent_ls.protocol.base import path_from_uri
from agent_ls.workspace import disk
from agent_ls.workspace.buffers import OpenFile
from agent_ls.workspace.change import FileChange
from agent_ls.workspace.diff import carry_over, distance
from agent_ls.workspace.disk import Content, Overtaken
from agent_ls.workspace.landing import Journal, PartlyApplied, Unconfirmed, change_on_disk, needs_the_disk
from agent_ls.workspace.text import apply_splices
from agent_ls.workspace.workspace import Workspace

REPORT_SECONDS = 5.0
"""How long an editor may take to report an edit that it says it has made."""
SETTLE_SECONDS = 0.5


@dataclass(frozen=True)
class OpenFileWriter:
    """Its methods raise `Overtaken` if the file changed meanwhile, and the change should be worked out again."""

    workspace: Workspace
    editor: Editor
    opened: OpenFile
    journal: Journal
    exact: bool

    async def apply(self, file: FileChange) -> FileChange:
        if file.kind != "edit":
            return await self._rename_or_delete(file)
        text = file.new_text if self.opened.dirty else self._text_that_saves_as_wanted(file)
        was_clean, seen = not self.opened.dirty, self.opened.buffer
        await self.journal(file)
        if self.opened.buffer != seen:
            raise Overtaken
        if text is None:
            return await change_on_disk(file, self.exact)
        old_text = self.opened.text
        await self._edit(file, text)
        if was_clean:
            return await self._save(file, old_text, text)
        return self._as_it_stands(file)

    def _text_that_saves_as_wanted(self, file: FileChange) -> str | None:
        """Gives None if saving the buffer would change other bytes too, so that only the disk can take the change."""
        before = file.before.file if file.before else None
        after = file.after.file if file.after else None
        if not (before and after) or before.bom != after.bom or needs_the_disk(file, self.exact):
            return None
        if self.workspace.buffers.agrees_with_disk(file.path):
            is_faithful = self.opened.raw == before.raw or not before.body
        else:  # The buffer is behind the disk, so it says nothing of how the editor would read these bytes.
            is_faithful = before.codec == "utf-8" and not before.bom and "\ufffd" not in self.opened.text
        if not is_faithful:
            return None
        wanted = replace(before, body=after.body)  # The editor stays with its codec, whatever we would guess.
        try:
            edited = apply_splices(self.opened.buffer.text, self.opened.splices_to(wanted.text))
        except (ToolError, UnicodeError):
            return None
        return wanted.text if edited.removeprefix("\ufeff") == wanted.raw else None

    async def _edit(self, file: FileChange, text: str) -> None:
        """Returns once the buffer shows the edit."""
        opened, wait_until = self.opened, self.workspace.buffers.wait_until
        sent, old_text, splices = opened.buffer, opened.text, opened.splices_to(text)
        if not splices:
            return

        def has_arrived() -> bool:
            now = opened.text
            return carry_over(old_text, text, now) == now

        answer = await self.editor.edit(sent, splices)
        # The reply comes before the editor reports the new text, which it may do in several parts.
        if await wait_until(lambda: opened.buffer != sent, REPORT_SECONDS if answer else SETTLE_SECONDS):
            if await wait_until(has_arrived, 3 * SETTLE_SECONDS if answer else 0):
                return
            if answer and not self.editor.checks_versions:  # Sending it again would make it twice.
                raise PartlyApplied(
                    f"{self._name(file)} changed in the editor during the edit, which may be in the wrong place. "
                    "It was not saved. Read the file again before you go on.",
                    [file.landed_as("unconfirmed")],
                )
            if answer is not False and distance(text, opened.text) < distance(old_text, opened.text):
                return  # The user typed right beside our edit.
            if answer is not None:
                raise Overtaken  # Neovim says "applied" for a stale edit too.
        if answer is False:
            raise NothingChanged(f"The editor refused the edit to {self._name(file)}.")
        raise Unconfirmed(self._name(file), file)

    async def _save(self, file: FileChange, old_text: str, text: str) -> FileChange:
        with ExitStack() as stack:
            try:
                await asyncio.to_thread(stack.enter_context, swap.locked(file.path.parent))
            except OSError:
                return self._as_it_stands(file)
            # Saving must neither keep what the user has typed since, nor wipe out what another program wrote.
            if not await self._disk_holds(file, file.before) or self.opened.text != text:
                return self._as_it_stands(file)
            says_saved = await self.editor.save(self.opened.buffer)
            saved = await self._on_disk(file)
        if self.opened.text != text:
            return self._as_it_stands(file, saved)
        if disk.same(saved, file.after):
            self.workspace.buffers.saved(self.opened.buffer.uri)
            return file
        if disk.same(saved, file.before):
            return await self._take_back(file, old_text) if says_saved else file.landed_as("buffer")
        if saved and self.workspace.buffers.agrees_with_disk(file.path):
            return await self._saved_in_other_bytes(file, saved)
        return self._as_it_stands(file, saved)

    async def _saved_in_other_bytes(self, file: FileChange, saved: Content) -> FileChange:
        """The editor may choose how to encode new text, but the rest must stay as it was."""
        assert file.before
        assert file.after
        if not _keeps_the_rest(file.before, file.after, saved):
            with suppress(Overtaken, OSError):
                await change_on_disk(replace(file, before=saved), self.exact)
                return file
        file = replace(file, after=replace(file.after, data=saved.data))
        await self.journal(file)
        return file

    async def _take_back(self, file: FileChange, old_text: str) -> FileChange:
        """An editor that has nothing to save while the disk lacks the edit would drop it on closing, unasked."""
        try:
            await self._edit(file, old_text)
        except (Overtaken, ToolError):
            return file.landed_as("buffer")
        raise NothingChanged(f"The editor does not save {self._name(file)}: it may be read-only there.")

    def _as_it_stands(self, file: FileChange, saved: Content | None = None) -> FileChange:
        """Says whether the disk has the edit. A save hook or the user may have changed the text further."""
        on_disk = saved.text if saved else None
        has_the_edit = on_disk is not None and carry_over(file.old_text, file.new_text, on_disk) == on_disk
        is_saved = has_the_edit or self.workspace.buffers.agrees_with_disk(file.path)
        return file if is_saved else file.landed_as("buffer")

    async def _rename_or_delete(self, file: FileChange) -> FileChange:
        """It goes through the editor if that can do it, so that the tab follows."""
        if self.opened.dirty and not file.new_path:
            raise self.workspace.unsaved_error(file.path)
        if file.new_path and disk.is_taken(file.new_path, by_other_than=file.path):
            raise NothingChanged(f"{self.workspace.roots.name(file.new_path)} exists now.")
        await self.journal(file)
        if not file.new_path and (not await self._disk_holds(file, file.before) or self.opened.dirty):
            raise Overtaken
        uri, was_on_disk = self.opened.buffer.uri, disk.is_listed(file.path)
        answer = await self._ask_to_rename_or_delete(file)
        is_done = not disk.is_listed(file.path) if was_on_disk else answer
        if is_done:
            self.workspace.buffers.closed(uri)
            return file if was_on_disk else file.landed_as("buffer")
        if not self.opened.dirty:
            return await change_on_disk(file, self.exact)
        if answer is False:
            raise self.workspace.unsaved_error(file.path)
        raise Unconfirmed(self._name(file), file)

    async def _ask_to_rename_or_delete(self, file: FileChange) -> bool | None:
        buffer = self.opened.buffer
        # An editor that holds the file through a link would move or delete the link.
        if os.path.islink(path_from_uri(buffer.uri) or ""):
            return False
        if not file.new_path:
            return await self.editor.delete(buffer)
        file.new_path.parent.mkdir(parents=True, exist_ok=True)
        return await self.editor.rename(buffer, file.new_path)

    async def _on_disk(self, file: FileChange) -> Content | None:
        try:
            return await self.workspace.read_disk(file.path)
        except ToolError:
            return None

    async def _disk_holds(self, file: FileChange, content: Content | None) -> bool:
        return disk.same(await self._on_disk(file), content)

    def _name(self, file: FileChange) -> str:
        return self.workspace.roots.name(file.path)


def _keeps_the_rest(before: Content, wanted: Content, saved: Content) -> bool:
    """Tells whether the byte order mark and the lines that were to stay are in the saved bytes."""
    if not (before.file and saved.file) or before.file.bom != saved.file.bom:
        return False
    staying = set(before.data.splitlines(keepends=True)) & set(wanted.data.splitlines(keepends=True))
    return staying.issubset(saved.data.splitlines(keepends=True))
