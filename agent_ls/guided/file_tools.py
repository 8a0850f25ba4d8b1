"""Tools that only the guided steps call. Each makes a change exactly that a small model would get wrong."""

import asyncio
import re
from abc import abstractmethod
from dataclasses import replace
from typing import Self

from agent_ls.code.moving.move import Move
from agent_ls.code.moving.references import after_move
from agent_ls.errors import ToolError
from agent_ls.guided.project import Project
from agent_ls.permissions.needs import Category
from agent_ls.tools.base import ChangingTool, ToolContext
from agent_ls.tools.symbols import RenameSymbol
from agent_ls.workspace.change import Change, FileChange
from agent_ls.workspace.disk import Content
from agent_ls.workspace.roots import looks_secret
from agent_ls.workspace.text import TextFile


class _WritingTool(ChangingTool):
    category = Category.FILESYSTEM_WRITE
    call_kind = "edit"


class Copy(_WritingTool):
    name = "copy"
    call_label = "Copying"

    path: str
    new_path: str

    @property
    def subject(self) -> str:
        return f"{self.path} → {self.new_path}"

    async def propose(self, context: ToolContext) -> Change:
        workspace = context.workspace
        path, new_path = workspace.roots.resolve(self.path), workspace.roots.resolve(self.new_path)
        if path.is_dir():
            raise ToolError(f"{self.path} is a folder, and I copy only files.")
        if looks_secret(path) or looks_secret(self.path):
            raise ToolError(f"{self.path} looks like a secret, and its copy would not be guarded as one.")
        if await workspace.exists(new_path):
            raise ToolError(f"{self.new_path} exists already.")
        content = await workspace.read(path)
        if content is None:
            raise workspace.roots.missing(path)
        return Change.of(new_path, None, content)


class Ignore(_WritingTool):
    name = "ignore"
    call_label = "Ignoring"

    pattern: str

    @property
    def subject(self) -> str:
        return self.pattern

    async def propose(self, context: ToolContext) -> Change:
        workspace = context.workspace
        path = workspace.roots.resolve(".gitignore")
        if not await workspace.exists(path):
            return Change.of(path, None, Content.of(TextFile.of(f"{self.pattern}\n")))
        before, text = await workspace.read_text(path)
        if self.pattern in text.split("\n"):
            raise ToolError(f".gitignore has {self.pattern} already.")
        line_end = "\n" if text and not text.endswith("\n") else ""
        return Change.of(path, before, before.with_text(f"{text}{line_end}{self.pattern}\n"))


class _ManyFilesTool(_WritingTool):
    """All files change in one call, so that the user is asked once."""

    paths: list[str] = []

    @abstractmethod
    def updated(self, name: str, text: str) -> str: ...

    def in_its_files(self, project: Project) -> Self:
        texts = ((name, project.searched_text(name)) for name in project.names)
        return self.model_copy(update={"paths": [name for name, text in texts if self.updated(name, text) != text]})

    async def propose(self, context: ToolContext) -> Change:
        changes = []
        for name in self.paths:
            path = context.workspace.roots.resolve(name)
            before, text = await context.workspace.read_text(path)
            changes.append(
                FileChange(path, before, before.with_text(await asyncio.to_thread(self.updated, name, text)))
            )
        return Change(tuple(changes))


class UpdateReferences(_ManyFilesTool):
    name = "update_references"
    call_label = "Updating what refers to"

    move: Move

    @property
    def subject(self) -> str:
        return f"{self.move.old} → {self.move.new}"

    def updated(self, name: str, text: str) -> str:
        return after_move(name, text, self.move)


class RenameKey(_ManyFilesTool):
    """No language server knows that a key in a file of settings is the one that the code reads."""

    name = "rename_key"
    call_label = "Renaming"

    key: str
    new_name: str

    @property
    def subject(self) -> str:
        return f"{self.key} to {self.new_name}"

    def updated(self, name: str, text: str) -> str:
        return re.sub(rf"(?<!\w){re.escape(self.key)}(?!\w)", lambda match: self.new_name, text)

    async def propose(self, context: ToolContext) -> Change:
        return replace(await super().propose(context), renamed=(self.key, self.new_name))


class RenameUnmistakable(RenameSymbol):
    """Nothing else is called so, and therefore even a rename by spelling rests on no guess."""

    async def propose(self, context: ToolContext) -> Change:
        return replace(await super().propose(context), is_unverified=False)
