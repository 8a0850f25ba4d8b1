"""Starts each server when it is first needed, with the user's leave, and keeps it until agent-ls exits."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from agent_ls.code.files import Files
from agent_ls.code.servers.catalog import OVERDUE_SECONDS, Program
from agent_ls.code.sources.base import NoAnswer, NotAllowed, NotServed
from agent_ls.workspace.roots import Roots

if TYPE_CHECKING:
    from agent_ls.code.servers.server import Server


class Leave(Protocol):
    """This is how a question gets leave to start a server."""

    def is_given(self, program: Program) -> bool:
        """Says whether the server may start without asking."""

    async def ask(self, program: Program) -> str | None:
        """Gives the reason if the server must not start."""


@dataclass
class _Started:
    server: "Server"
    starting: asyncio.Task[None]
    is_overdue: bool = False

    @property
    def has_died(self) -> bool:
        """One that never came up is not tried again."""
        return self.starting.done() and not self.starting.exception() and self.server.has_ended


class ServerPool:
    def __init__(self, environment: Callable[[Roots], Mapping[str, str]]) -> None:
        self._environment = environment
        self._started: dict[tuple[str, tuple[Path, ...]], _Started] = {}
        self._refusals: dict[tuple[str, tuple[Path, ...]], str] = {}
        self._asking = asyncio.Lock()

    async def ready(
        self, program: Program, files: Files, leave: Leave | None, seconds: float, *, may_ask: bool
    ) -> "Server":
        """Gives the server, with our present picture of the files. Raises `NoAnswer`."""
        key = program.name, tuple(files.roots.folders)
        async with self._asking:  # Calls that run side by side must not each ask.
            started = self._started.get(key)
            if started is None and not (leave and leave.is_given(program)):
                if not (leave and may_ask):
                    raise NotServed
                if refusal := self._refusals.get(key) or await leave.ask(program):
                    self._refusals[key] = refusal
                    raise NotAllowed(f"was not started ({refusal.rstrip('.')})")
            if started is None or started.has_died:
                started = self._started[key] = await self._start(program, files, started)
        await asyncio.wait([started.starting], timeout=OVERDUE_SECONDS if started.is_overdue else seconds)
        if not started.starting.done():
            started.is_overdue = True
            raise NoAnswer("is still starting")
        started.starting.result()
        await started.server.catch_up(files)
        return started.server

    async def close(self) -> None:
        await asyncio.gather(*map(_stop, self._started.values()))
        self._started.clear()

    async def _start(self, program: Program, files: Files, dead: _Started | None) -> _Started:
        if dead:
            await _stop(dead)
        await asyncio.to_thread(import_module, "agent_ls.code.servers.server")  # pygls takes half a second.
        from agent_ls.code.servers.server import Server

        server = Server(program, files.roots)
        return _Started(server, asyncio.create_task(server.start(files, self._environment(files.roots))))


async def _stop(started: _Started) -> None:
    started.starting.cancel()
    await asyncio.gather(started.starting, return_exceptions=True)
    await started.server.close()
