"""The tools that work on whole files."""

import asyncio
import re
from itertools import islice
from pathlib import Path

from agent_ls.errors import ToolError
from agent_ls.permissions.needs import Category, Need
from agent_ls.tools.base import ChangingTool, ToolContext
from agent_ls.tools.read_file import is_too_long
from agent_ls.tools.seen import changed_since, refuse_cut_marks
from agent_ls.wording import one_line
from agent_ls.workspace.change import Change, FileChange
from agent_ls.workspace.diff import split_lines
from agent_ls.workspace.disk import Content, folder_modes, is_taken
from agent_ls.workspace.placeholders import stand_in_for_code
from agent_ls.workspace.text import TextFile, normalise
from agent_ls.workspace.workspace import Workspace

MAX_FOLDER_FILES = 500


class WriteFile(ChangingTool):
    """Create a file, or replace all of one that you have read."""

    name = "write_file"
    hook_name = "Write"
    category = Category.FILESYSTEM_WRITE
    call_kind = "edit"
    call_label = "Writing"
    call_verb = "write"

    path: str
    content: str

    @property
    def main_file(self) -> str:
        return self.path

    @property
    def subject(self) -> str:
        return self.path

    async def propose(self, context: ToolContext) -> Change:
        path = context.workspace.roots.resolve(self.path)
        if self.path.endswith("/"):
            raise ToolError(f"{self.path} names a folder. Write a file in it, and the folder is made too.")
        if await context.workspace.read(path) is None:
            context.seen.refuse_line_numbers(self.content)
            refuse_cut_marks("", self.content)
            return Change((FileChange(path, None, Content.of(TextFile.of(self.content)), dictated=True),))
        before, text = await context.workspace.read_text(path)
        if not context.seen.has_been_shown_whole(path, text):
            if context.seen.require(path, self.path, text) != text:
                raise changed_since(self.path)
            if gap := context.seen.coverage.first_gap(path, text):
                raise self._not_shown(gap, text)
        context.seen.refuse_line_numbers(self.content, text)
        refuse_cut_marks(text, self.content)
        wanted = normalise(self.content.removeprefix("\ufeff"))
        if wanted == text:
            raise ToolError(f"{self.path} has this text already. A file's line ends and encoding are always kept.")
        if stand_in := await asyncio.to_thread(stand_in_for_code, path, text, wanted):
            raise ToolError(
                f'"{one_line(stand_in, 100)}" stands where lines of {self.path} were, and write_file would drop them. '
                "Nothing was changed.",
                "Use edit_file to change or remove a part, or give the whole text.",
            )
        return Change((FileChange(path, before, await asyncio.to_thread(before.with_text, wanted), dictated=True),))

    def _not_shown(self, gap: range, text: str) -> ToolError:
        if any(map(is_too_long, split_lines(text))):
            return ToolError(
                f"{self.path} has a line that is too long to be shown, and write_file would drop what was not "
                "shown. Nothing was changed.",
                "Use edit_file.",
            )
        lines = f"lines {gap.start + 1}-{gap.stop}" if len(gap) > 1 else f"line {gap.stop}"
        return ToolError(
            f"Replacing {self.path} would drop {lines}. Nothing was changed.",
            "You have not seen all of it. Use edit_file, or first read the rest with read_file and "
            f"offset={gap.start + 1}.",
        )


class Rename(ChangingTool):
    """Move or rename a file or folder."""

    name = "rename"
    category = Category.FILESYSTEM_WRITE
    call_kind = "move"
    call_label = "Moving"
    call_verb = "move"
    removes_files = True

    path: str
    new_path: str

    @classmethod
    def needs_for(cls, target: str, workspace: Workspace) -> list[Need]:
        """The target is `old -> new`."""
        paths = re.split(r"\s*(?:->|→)\s*", target)
        if len(paths) != 2:
            raise ToolError('For rename, give the target as "old path -> new path".')
        return [need for path in paths for need in super(Rename, cls).needs_for(path, workspace)]

    @property
    def subject(self) -> str:
        return f"{self.path} → {self.new_path}"

    async def propose(self, context: ToolContext) -> Change:
        workspace = context.workspace
        path, new_path = (workspace.roots.resolve(name, follow_link=False) for name in (self.path, self.new_path))
        files = [each for each in await _paths_at(workspace, path) if await workspace.exists(each)]
        if not files:
            raise workspace.roots.missing(path)
        if self.new_path.endswith("/") and (new_path.is_dir() or not path.is_dir()):
            new_path = workspace.roots.resolve(self.new_path + path.name, follow_link=False)
        if is_taken(new_path, by_other_than=path) or workspace.buffers.unsaved_content(new_path):
            raise ToolError(f"{workspace.roots.name(new_path)} exists already.", "Give a free name, with its folder.")
        if new_path.is_relative_to(path):
            raise ToolError(f"{self.path} cannot be moved into itself.")
        moves = (FileChange(old, None, None, new_path / old.relative_to(path)) for old in files)
        folders = {new_path / old.relative_to(path): mode for old, mode in folder_modes(path).items()}
        return Change(tuple(moves), emptied=(path,), folders=folders)


class Delete(ChangingTool):
    """Delete a file or folder."""

    name = "delete"
    category = Category.FILESYSTEM_DELETE
    call_kind = "delete"
    call_label = "Deleting"
    call_verb = "delete"
    removes_files = True

    path: str

    @property
    def subject(self) -> str:
        return self.path

    async def propose(self, context: ToolContext) -> Change:
        workspace = context.workspace
        path = workspace.roots.resolve(self.path, follow_link=False)
        files = {each: content for each in await _paths_at(workspace, path) if (content := await workspace.read(each))}
        if not files:
            raise workspace.roots.missing(path)
        for unsaved in workspace.buffers.unsaved().keys() & files.keys():
            raise workspace.unsaved_error(unsaved)
        return Change(tuple(FileChange(old, content, None) for old, content in files.items()), emptied=(path,))


async def _paths_at(workspace: Workspace, path: Path) -> list[Path]:
    """Gives the file, or every file in the folder, so that each can be shown and restored."""
    name, paths = workspace.roots.name(path), [path]
    if any(kept.is_relative_to(path) for kept in (*workspace.roots.folders, *workspace.roots.private)):
        raise ToolError(f"{name} holds the workspace itself or agent-ls's stored state, and must stay.")
    if path.is_dir() and not path.is_symlink():
        inside = (entry for entry in path.rglob("*") if entry.is_symlink() or not entry.is_dir())
        paths = sorted(await asyncio.to_thread(list, islice(inside, MAX_FOLDER_FILES + 1)))
        if not 0 < len(paths) <= MAX_FOLDER_FILES:
            amount = f"more than {MAX_FOLDER_FILES} files" if paths else "no files"
            raise ToolError(f"The folder {name} holds {amount}.", "That takes a shell command, or the user.")
    return paths
