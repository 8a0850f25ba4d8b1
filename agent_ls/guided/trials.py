"""Runs a command on a scratch copy of the project, with one file changed. The workspace is never touched."""

import asyncio
import os
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agent_ls.agent.run import Run
from agent_ls.cancelling import to_the_end
from agent_ls.sandbox import walls
from agent_ls.sandbox.cell import Access, Cell
from agent_ls.sandbox.home import confined_environment
from agent_ls.tools.capture import Capture
from agent_ls.workspace.disk import Content
from agent_ls.workspace.inventory import Inventory, take_inventory
from agent_ls.workspace.roots import Roots

_OUTPUT_CHARACTERS = 20_000
_STATUS_OF_TIMEOUT = 124


@dataclass(frozen=True)
class Trial:
    status: int | None
    """There is none if the command was stopped at its time limit."""
    output: str
    seconds: float
    obstacle: str | None = None
    """The sandbox has kept it from this."""

    @property
    def passed(self) -> bool:
        return self.status == 0

    @property
    def hung(self) -> bool:
        return self.status in (None, _STATUS_OF_TIMEOUT)


class Scratch:
    """In the sandbox the copy stands at the project's own path, so that even an editable install runs the copy."""

    def __init__(self, run: Run, folder: Path, inventory: Inventory, cell: Cell | None) -> None:
        self._run, self._inventory, self._cell = run, inventory, cell
        self._roots = run.workspace.roots
        self._copies = {root: folder / str(number) for number, root in enumerate(self._roots.outermost)}
        self._shared = [Path(each) for each in inventory.disposable if not each.endswith("/__pycache__")]
        """Installed dependencies and build output are too large to copy."""

    async def first_attempt(self, command: str, seconds: float, changed: Mapping[Path, Content] | None = None) -> Trial:
        """A build may have to write to its output folder. It then gets an empty one."""
        trial = await self.attempt(command, seconds, changed)
        written_to = [each for each in self._shared if each.name in trial.output]
        if self._cell and written_to and walls.refused_write(trial.output, has_failed=not trial.passed):
            for folder in written_to:
                self._cell.mounts.stand_in(self._copy_of(folder), folder)
            return await self.attempt(command, seconds, changed)
        return trial

    async def attempt(self, command: str, seconds: float, changed: Mapping[Path, Content] | None = None) -> Trial:
        originals = {path: self._copy_of(path).read_bytes() for path in changed or {}}
        try:
            for path, content in (changed or {}).items():
                self._write(path, content.data)
            return await self._start(command, seconds)
        finally:
            for path, data in originals.items():
                self._write(path, data)

    def fill(self) -> None:
        """Copies the files as the user sees them, unsaved changes included, and without the secrets. It blocks."""
        for folder in (*self._copies, *map(Path, self._inventory.folders)):
            self._copy_of(folder).mkdir(parents=True, exist_ok=True)
        for path in map(Path, self._inventory.files.keys() - set(self._inventory.secrets)):
            self._copy_of(path).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                shutil.copy2(path, self._copy_of(path), follow_symlinks=False)
        for path, content in self._run.workspace.buffers.unsaved().items():
            if self._roots.contains(path):
                self._write(path, content.data)
        for folder in self._shared:
            self._share(folder)
        if self._cell:
            for root, copy in self._copies.items():
                self._cell.mounts.stand_in(copy, root)

    def _share(self, folder: Path) -> None:
        copy = self._copy_of(folder)
        if self._cell:
            copy.mkdir(parents=True, exist_ok=True)
            self._cell.mounts.show(folder)
        elif not os.path.lexists(copy):
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.symlink_to(folder)

    def _write(self, path: Path, data: bytes) -> None:
        """A command may have put a link in the copy, which must not lead the write out of it."""
        copy = self._copy_of(path)
        if Path(os.path.realpath(copy)) != copy:
            raise OSError(f"{self._roots.name(path)} has become a link in the copy")
        copy.parent.mkdir(parents=True, exist_ok=True)
        mode = copy.stat().st_mode if copy.exists() else 0o644
        copy.unlink(missing_ok=True)
        copy.write_bytes(data)
        copy.chmod(mode)

    async def _start(self, command: str, seconds: float) -> Trial:
        capture, began, status = Capture(lambda text: None), time.monotonic(), None
        roots = self._roots if self._cell else Roots([self._copy_of(self._roots.primary)])
        # Python would take the bytecode of one candidate for the next, if both came within a second.
        line = f"export PYTHONDONTWRITEBYTECODE=1\n{command}"
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                status = await self._run.shell.run(line, roots, capture.feed, self._cell)
        output = capture.finish(_OUTPUT_CHARACTERS).replace(f"{roots.primary}/", "")
        obstacle = self._cell.obstacle(command, output, has_failed=True) if self._cell and status else None
        return Trial(status, output, time.monotonic() - began, obstacle)

    def _copy_of(self, path: Path) -> Path:
        root = next(root for root in self._copies if path.is_relative_to(root))
        return self._copies[root] / path.relative_to(root)


@asynccontextmanager
async def scratch_copy(run: Run, *, is_confined: bool) -> AsyncIterator[Scratch]:
    roots = run.workspace.roots
    inventory = await asyncio.to_thread(take_inventory, roots)
    await asyncio.to_thread(run.secrets.learn_files, inventory.secrets)
    async with AsyncExitStack() as stack:
        made = tempfile.TemporaryDirectory(dir=run.code_services.scratch.folder("trials"), ignore_cleanup_errors=True)
        folder, cell = Path(os.path.realpath(stack.enter_context(made))), None
        if is_confined:
            environment = confined_environment(run.shell.environment(roots), run.secrets)
            sandbox = run.confinement.sandbox
            cell = await stack.enter_async_context(sandbox.cell(roots, inventory, Access.TRY, environment))
        scratch = Scratch(run, folder, inventory, cell)
        await to_the_end(asyncio.to_thread(scratch.fill))
        yield scratch
