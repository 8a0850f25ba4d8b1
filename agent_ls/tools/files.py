"""The tools that work on whole files."""

import asyncio
import os
import re
from itertools import islice
from pathlib import Path

from agent_ls.errors import ToolError
from agent_ls.permissions.needs import Category, Need
from agent_ls.tools.base import ChangingTool, ToolContext
from agent_ls.tools.seen import changed_since
from agent_ls.workspace.change import Change, FileChange
from agent_ls.workspace.disk import Content, differs_only_in_case, folder_modes
from agent_ls.workspace.text import TextFile, normalise
from agent_ls.workspace.workspace import Workspace

MAX_FOLDER_FILES = 500


class WriteFile(ChangingTool):
    """Create a file, or replace all of one that you have read."""

    name = "write_file"
    category = Category.FILESYSTEM_WRITE

    path: str
    content: str

    @property
    def subject(self) -> str:
        return self.path

    async def propose(self, context: ToolContext) -> Change:
        path = context.workspace.roots.resolve(self.path)
        if self.path.endswith("/"):
            raise ToolError(f"{self.path} names a folder. Write a file in it, and the folder is made too.")
        if await context.workspace.read(path) is None:
            context.seen.refuse_line_numbers(self.content)
            return Change.of(path, None, Content.of(TextFile.of(self.content)))
        before, text = await context.workspace.read_text(path)
        if context.seen.require(path, self.path, text) != text:
            raise changed_since(self.path)
        context.seen.refuse_line_numbers(self.content, text)
        wanted = normalise(self.content.removeprefix("\ufeff"))
        if wanted == text:
            raise ToolError(f"{self.path} has this text already. A file's line ends and encoding are always kept.")
        return Change.of(path, before, await asyncio.to_thread(before.with_text, wanted))


class Rename(ChangingTool):
    """Move or rename a file or folder."""

    name = "rename"
    category = Category.FILESYSTEM_WRITE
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
        files = await _files_at(workspace, path)
        if self.new_path.endswith("/") and (new_path.is_dir() or not path.is_dir()):
            new_path = workspace.roots.resolve(self.new_path + path.name, follow_link=False)
        taken = os.path.lexists(new_path) and not differs_only_in_case(path, new_path)
        if taken or workspace.buffers.leading(new_path):
            raise ToolError(f"{workspace.roots.name(new_path)} exists already. Give a free name, with its folder.")
        if new_path.is_relative_to(path):
            raise ToolError(f"{self.path} cannot be moved into itself.")
        moves = (FileChange(old, content, content, new_path / old.relative_to(path)) for old, content in files.items())
        folders = {new_path / old.relative_to(path): mode for old, mode in folder_modes(path).items()}
        return Change(tuple(moves), emptied=(path,), folders=folders)


class Delete(ChangingTool):
    """Delete a file or folder."""

    name = "delete"
    category = Category.FILESYSTEM_DELETE
    removes_files = True

    path: str

    @property
    def subject(self) -> str:
        return self.path

    async def propose(self, context: ToolContext) -> Change:
        workspace = context.workspace
        path = workspace.roots.resolve(self.path, follow_link=False)
        files = await _files_at(workspace, path)
        for unsaved in workspace.buffers.unsaved().keys() & files.keys():
            raise workspace.unsaved_error(unsaved)
        return Change(tuple(FileChange(old, content, None) for old, content in files.items()), emptied=(path,))


async def _files_at(workspace: Workspace, path: Path) -> dict[Path, Content]:
    """The file, or every file in the folder, so that each can be shown and restored."""
    name, paths = workspace.roots.name(path), [path]
    if any(kept.is_relative_to(path) for kept in (*workspace.roots.folders, *workspace.roots.private)):
        raise ToolError(f"{name} holds the workspace itself or agent-ls's stored state, and must stay.")
    if path.is_dir() and not path.is_symlink():
        inside = (entry for entry in path.rglob("*") if entry.is_symlink() or not entry.is_dir())
        paths = sorted(await asyncio.to_thread(list, islice(inside, MAX_FOLDER_FILES + 1)))
        if not 0 < len(paths) <= MAX_FOLDER_FILES:
            amount = f"more than {MAX_FOLDER_FILES} files" if paths else "no files"
            raise ToolError(f"The folder {name} holds {amount}. That takes a shell command, or the user.")
    files = {each: content for each in paths if (content := await workspace.read(each))}
    if not files:
        raise workspace.roots.missing(path)
    return files
