"""Puts a question to the sources in their order, and remembers which one answered and which gave way."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from agent_ls.code.files import Files
from agent_ls.code.index import Index
from agent_ls.code.servers.catalog import installed, names_for
from agent_ls.code.servers.pool import Leave, ServerPool
from agent_ls.code.sources.base import NoAnswer, NotAllowed, NotServed, Source
from agent_ls.code.sources.jedi import JediSource
from agent_ls.code.sources.language_server import ANSWER_SECONDS, ServerSource
from agent_ls.code.sources.spelling import SpellingSource
from agent_ls.store.scratch import Scratch
from agent_ls.workspace.workspace import Workspace

if TYPE_CHECKING:
    from agent_ls.code.servers.server import Server

T = TypeVar("T")
EDITOR = "the editor"


@dataclass(frozen=True)
class CodeServices:
    """These last from one question to the next."""

    servers: ServerPool
    scratch: Scratch
    index: Index = field(default_factory=Index)


class Code:
    """This is the code as it stands at one moment. Use it in a `with` block, and make a new one after a change."""

    def __init__(self, services: CodeServices, workspace: Workspace, leave: Leave | None) -> None:
        self.index = services.index
        self.files = Files(workspace, services.index)
        self._services, self._leave = services, leave
        self._gave_way: dict[str, NoAnswer] = {}
        """Each source that is not asked again has its reason here."""

    def __enter__(self) -> "Code":
        return self

    def __exit__(self, *failure: object) -> None:
        self.files.abandoned.set()

    async def ask(self, path: Path, question: Callable[[Source], Awaitable[T]]) -> tuple[Source, T]:
        """Gives the answer of the best source for this file that has one. Spelling always has one."""
        async with aclosing(self._sources(path)) as sources:
            async for key, source in sources:
                try:
                    return source, await question(source)
                except NoAnswer as error:
                    self.gives_way(key, error)
        last = SpellingSource(self.files)
        return last, await question(last)

    async def own_servers(self, family: str, seconds: float, *, may_ask: bool) -> AsyncGenerator["Server", None]:
        """Gives the installed servers one by one, so that the next is started only if the last has failed."""
        for program in await asyncio.to_thread(list, installed(family, self.files.roots)):
            if isinstance(self._gave_way.get(program.name), NotAllowed):
                return
            if program.name in self._gave_way:
                continue
            try:
                yield await self._services.servers.ready(program, self.files, self._leave, seconds, may_ask=may_ask)
            except NoAnswer as error:
                self.gives_way(program.name, error)
                if isinstance(error, NotAllowed):  # Or the user would be asked about each alternative.
                    return

    def gives_way(self, name: str, error: NoAnswer) -> None:
        if not isinstance(error, NotServed):
            self._gave_way[name] = error

    def has_given_up_on_a_server(self, family: str) -> bool:
        return not self._gave_way.keys().isdisjoint(names_for(family))

    def credit(self, sentence: str) -> str:
        """Adds why the better sources did not answer."""
        reasons = [f"{name} {error}" for name, error in self._gave_way.items()]
        return f"{sentence} Tried first: {'; '.join(reasons)}." if reasons else sentence

    async def _sources(self, path: Path) -> AsyncGenerator[tuple[str, Source], None]:
        files, family = self.files, self.files.family(path)
        if files.workspace.editor and EDITOR not in self._gave_way:
            yield EDITOR, ServerSource(files, files.workspace.editor, EDITOR, is_the_editor=True)
        async with aclosing(self.own_servers(family, ANSWER_SECONDS, may_ask=True)) as servers:
            async for server in servers:
                yield server.program.name, ServerSource(files, server, server.program.name)
        if family == "python" and JediSource.name not in self._gave_way:
            yield JediSource.name, JediSource(files, self._services.scratch)
