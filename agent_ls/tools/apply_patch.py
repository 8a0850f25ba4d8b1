import os
import re
from pathlib import Path

from agent_ls.errors import ToolError
from agent_ls.permissions.needs import Category
from agent_ls.tools.base import ChangingTool, ToolContext
from agent_ls.tools.seen import refuse_cut_marks
from agent_ls.workspace.change import Change, FileChange
from agent_ls.workspace.diff import find_hunks, split_lines
from agent_ls.workspace.disk import Content
from agent_ls.workspace.patch import FilePatch, parse_patch
from agent_ls.workspace.text import TextFile


class ApplyPatch(ChangingTool):
    """Apply a unified diff to files that you have read, whole or not at all. It can create and delete files."""

    name = "apply_patch"
    category = Category.FILESYSTEM_WRITE
    call_kind = "edit"
    call_label = "Changing"

    patch: str

    @property
    def subject(self) -> str:
        return ", ".join(
            dict.fromkeys(re.findall(r"^(?:--- a/|\+\+\+ b/|rename to )([^\t\r\n]+)", self.patch, re.MULTILINE))
        )

    async def propose(self, context: ToolContext) -> Change:
        change = Change(tuple([each for file in parse_patch(self.patch) for each in await _changes(context, file)]))
        if len(set(change.paths)) < len(change.paths):
            raise ToolError("The patch names a file twice. Put all of its hunks under one header.")
        if not change.files:
            raise ToolError("The patch changes nothing.")
        return change


async def _changes(context: ToolContext, file: FilePatch) -> list[FileChange]:
    workspace = context.workspace
    if file.old_name is None:
        path, text = await _free(context, file.new_name or ""), file.applied_to("")
        refuse_cut_marks("", text)
        return [FileChange(path, None, Content.of(TextFile.of(text)), dictated=True)]
    path = workspace.roots.resolve(file.old_name, follow_link=file.new_name == file.old_name)
    if file.new_name and not file.sections and workspace.roots.resolve(file.new_name) != path:
        if path.is_dir() or not await workspace.exists(path):
            raise workspace.roots.missing(path)
        return [FileChange(path, None, None, await _free(context, file.new_name))]
    before, text = await workspace.read_text(path)
    if file.sections and str(path) not in context.seen.digests and not _was_shown(context, path, file, text):
        context.seen.require(path, file.old_name, text)
    after = before.with_text(file.applied_to(text))
    refuse_cut_marks(text, after.text or "")
    if file.new_name is None:
        if file.sections and after.text:
            raise ToolError(
                f"{file.old_name} holds more than the patch deletes.", "Read it again. Nothing was changed."
            )
        return [FileChange(path, before, None)]
    if workspace.roots.resolve(file.new_name) == path:
        return [FileChange(path, before, after)] if after.text != text else []
    new_path = await _free(context, file.new_name)
    on_disk = await workspace.read_disk(path) or before  # It keeps the encoding and the mode.
    return [FileChange(new_path, None, on_disk.with_text(after.text or "")), FileChange(path, before, None)]


def _was_shown(context: ToolContext, path: Path, file: FilePatch, text: str) -> bool:
    """Says whether some result has shown the lines that the patch replaces, or inserts next to."""
    try:
        hunks = find_hunks(text, file.applied_to(text))
    except ToolError:
        return False
    lines = split_lines(text)
    touched = (lines[hunk.start : hunk.end] or lines[max(hunk.start - 1, 0) : hunk.start + 1] for hunk in hunks)
    return all(context.seen.has_been_shown(path, "".join(passage)) for passage in touched)


async def _free(context: ToolContext, name: str) -> Path:
    path = context.workspace.roots.resolve(name, follow_link=False)
    if os.path.lexists(path) or await context.workspace.read(path):
        raise ToolError(f"{name} exists already. Nothing was changed.")
    return path
