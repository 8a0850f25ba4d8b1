"""Starts commands, and owns them until they are gone."""

import asyncio
import os
import shutil
import sys
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from pathlib import Path

from agent_ls.cancelling import to_the_end
from agent_ls.errors import ToolError, os_reason
from agent_ls.sandbox.cell import Access, Cell
from agent_ls.tools.job import Job
from agent_ls.workspace.roots import Roots

_KILLED = 137
_NO_INTERACTION = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER", "SYSTEMD_PAGER", "AWS_PAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "false"),
    "GIT_TERMINAL_PROMPT": "0",
    "PYTHONUNBUFFERED": "1",
    "TERM": "dumb",
}


def shell_arguments(command: str) -> list[str]:
    return [shutil.which("bash") or "/bin/sh", "-c", command]


class Shell:
    def __init__(self, hidden_variables: Collection[str] = ()) -> None:
        self._hidden_variables = hidden_variables
        self._jobs: list[Job] = []
        self._confined_jobs: list[Job] = []
        """These jobs can write to the workspace, so they run only while a command is being watched."""
        self._watched_commands = 0

    async def run(
        self,
        command: str,
        roots: Roots,
        on_output: Callable[[bytes], None],
        cell: Cell | None = None,
        death_mark: Path | None = None,
    ) -> int:
        """Returns the exit code. Cancelling it ends every process that the command has started."""
        async with self._background_running(cell):
            job = await self._start(command, roots, on_output, cell, death_mark)
            try:
                status = await job.exit_code()
            except asyncio.CancelledError:
                await to_the_end(job.end())
                raise
            finally:
                job.mute()
            if cell and status is None:  # Its supervisor was killed, so nobody knows what is left.
                await to_the_end(cell.namespaces.close())
            elif cell and cell.access in (Access.TRY, Access.BUILD):
                cell.has_left_processes = await job.pause()
                await to_the_end(job.end())
            elif cell and cell.access == Access.WRITE:
                self._confined_jobs.append(job)
        return _KILLED if status is None else status

    @asynccontextmanager
    async def start_in_background(
        self, command: str, roots: Roots, on_output: Callable[[bytes], None], cell: Cell | None, death_mark: Path | None
    ) -> AsyncIterator[Job]:
        """A job that can write in the sandbox is paused after this block, like the children of other commands."""
        async with self._background_running(cell):
            job = await self._start(command, roots, on_output, cell, death_mark)
            if cell and cell.access == Access.WRITE:
                self._confined_jobs.append(job)
            yield job

    def branch(self) -> "Shell":
        """Gives a shell whose commands wake only its own paused processes. Closing this one ends those too."""
        branch = Shell(self._hidden_variables)
        branch._jobs = self._jobs
        return branch

    def environment(self, roots: Roots) -> dict[str, str]:
        environment = {key: value for key, value in os.environ.items() if key not in self._hidden_variables}
        own = Path(sys.prefix)
        if sys.prefix != sys.base_prefix and not roots.contains(own.resolve()):
            # Otherwise `pip install` in a command would change agent-ls's own installation.
            if Path(environment.get("VIRTUAL_ENV", "")) == own:
                del environment["VIRTUAL_ENV"]
            folders = environment.get("PATH", os.defpath).split(os.pathsep)
            environment["PATH"] = os.pathsep.join(folder for folder in folders if Path(folder).parent != own)
        return environment | _NO_INTERACTION

    async def close(self) -> None:
        """Ends what commands have left running in the background."""
        await asyncio.gather(*(job.end() for job in self._jobs))

    async def _start(
        self, command: str, roots: Roots, on_output: Callable[[bytes], None], cell: Cell | None, death_mark: Path | None
    ) -> Job:
        arguments = shell_arguments(command)
        job = Job(on_output)
        self._jobs[:] = [*(each for each in self._jobs if not each.is_over), job]
        try:
            if cell:
                await job.start(
                    cell.around(arguments), roots.primary, cell.environment, death_mark, cell.namespaces.entry
                )
            else:
                await job.start(arguments, roots.primary, self.environment(roots), death_mark)
        except (OSError, ValueError) as error:
            reason = os_reason(error) if isinstance(error, OSError) else error
            raise ToolError(f"The command could not start: {reason}.") from error
        return job

    def _background_running(self, cell: Cell | None) -> AbstractAsyncContextManager[None]:
        return self.confined_jobs_running() if cell and cell.access == Access.WRITE else nullcontext()

    @asynccontextmanager
    async def confined_jobs_running(self) -> AsyncIterator[None]:
        """Use it between two checkpoints. None would see what these processes do at other times, so they are paused."""
        self._watched_commands += 1
        for job in self._confined_jobs:
            job.go_on()
        try:
            yield
        finally:
            self._watched_commands -= 1
            self._confined_jobs = [job for job in self._confined_jobs if not job.is_over]
            if not self._watched_commands:
                await to_the_end(asyncio.gather(*(job.pause() for job in self._confined_jobs)))
