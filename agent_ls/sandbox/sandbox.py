"""Gives each command a cell to run in."""

import asyncio
import os
import subprocess
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from agent_ls.cancelling import to_the_end, was_cancelled
from agent_ls.errors import CannotConfine, ToolError, os_reason
from agent_ls.sandbox.cell import Access, Cell
from agent_ls.sandbox.layout import lay_out
from agent_ls.sandbox.namespaces import Namespaces
from agent_ls.store.scratch import Scratch
from agent_ls.wording import one_line
from agent_ls.workspace.git import Git
from agent_ls.workspace.inventory import Inventory
from agent_ls.workspace.programs import program_outside
from agent_ls.workspace.roots import Roots

MAX_MOUNTS = 2000
"""bubblewrap takes 9,000 arguments."""
_PROBE_SECONDS = 30
_WRITES_NO_CACHE = {"PYTHONDONTWRITEBYTECODE": "1", "GIT_OPTIONAL_LOCKS": "0"}


class Sandbox:
    def __init__(self, scratch: Scratch, roots: Roots) -> None:
        self._scratch = scratch
        self._bwrap = program_outside("bwrap", roots) or ""
        self._nsenter = program_outside("nsenter", roots) or ""
        self._git = Git.outside(roots)
        self._shared: dict[bool, Namespaces] = {}
        """One set has the machine's network, and the other does not."""
        self._opening = asyncio.Lock()
        self._probe: asyncio.Future[str | None] | None = None
        self._has_overlays: dict[tuple[Path, ...], bool] = {}

    @property
    def is_installed(self) -> bool:
        return bool(self._bwrap and self._nsenter)

    async def problem(self) -> str | None:
        """Says why no command can be confined on this machine, if none can."""
        self._probe = self._probe or asyncio.ensure_future(self._try_out())
        return await asyncio.shield(self._probe)

    @asynccontextmanager
    async def cell(
        self,
        roots: Roots,
        inventory: Inventory,
        access: Access,
        environment: Mapping[str, str],
        *,
        has_network: bool = False,
        shows_secrets: bool = False,
    ) -> AsyncIterator[Cell]:
        async with AsyncExitStack() as stack:
            try:
                made = tempfile.TemporaryDirectory(dir=self._scratch.folder("commands"), ignore_cleanup_errors=True)
                folder = Path(stack.enter_context(made))
                if access == Access.TRY:
                    namespaces = await Namespaces.open(self._bwrap, self._nsenter, has_network=False)
                    stack.push_async_callback(lambda: to_the_end(namespaces.close()))
                    temporary = folder / "tmp"
                    temporary.mkdir()
                else:
                    namespaces = await self._shared_namespaces(has_network)
                    temporary = self._scratch.folder("tmp")
                variables = dict(environment) if access == Access.WRITE else {**environment, **_WRITES_NO_CACHE}
                cell = Cell(self._bwrap, self._git, namespaces, roots, inventory, access, folder, temporary, variables)
                stack.callback(cell.close)
                await to_the_end(asyncio.to_thread(self._lay_out, cell, shows_secrets))
            except (OSError, ToolError) as error:
                reason = os_reason(error) if isinstance(error, OSError) else error
                raise CannotConfine(f"the sandbox cannot be set up ({reason})") from error
            if was_cancelled():
                raise asyncio.CancelledError
            if len(cell.mounts) > MAX_MOUNTS:
                raise CannotConfine(f"the sandbox would have to protect more than {MAX_MOUNTS:,} paths")
            yield cell

    async def close(self) -> None:
        if self._probe:
            await self._probe
        while self._shared:
            await self._shared.popitem()[1].close()

    def _lay_out(self, cell: Cell, shows_secrets: bool) -> None:
        has_overlays = cell.access in (Access.TRY, Access.BUILD) and self._overlays_work(cell.roots)
        lay_out(cell, self._scratch.folder("cache"), has_overlays=has_overlays, shows_secrets=shows_secrets)

    async def _shared_namespaces(self, has_network: bool) -> Namespaces:
        async with self._opening:
            if has_network not in self._shared or not self._shared[has_network].is_open:
                self._shared[has_network] = await Namespaces.open(self._bwrap, self._nsenter, has_network=has_network)
        return self._shared[has_network]

    async def _try_out(self) -> str | None:
        if not self._bwrap:
            return "bubblewrap (bwrap) is not installed"
        try:
            entry = (await self._shared_namespaces(False)).entry
        except (ToolError, OSError) as error:
            return f"bwrap fails: {error}"
        if not self._nsenter:
            return "nsenter, from util-linux, is not installed"
        complaint = await asyncio.to_thread(_complaint, [*entry, self._bwrap, "--unshare-user", "--ro-bind", "/", "/"])
        return f"bwrap fails: {complaint}" if complaint else None

    def _overlays_work(self, roots: Roots) -> bool:
        """Overlays need bubblewrap 0.11, and file systems that allow them."""
        if (key := tuple(roots.outermost)) not in self._has_overlays:
            with tempfile.TemporaryDirectory(dir=self._scratch.folder("commands")) as folder:
                options = [self._bwrap, "--unshare-user", "--ro-bind", "/", "/"]
                for root in key:
                    writes, work = tempfile.mkdtemp(dir=folder), tempfile.mkdtemp(dir=folder)
                    options += ["--overlay-src", str(root), "--overlay", writes, work, str(root)]
                self._has_overlays[key] = _complaint(options) is None
        return self._has_overlays[key]


def _complaint(wrapper: list[str]) -> str | None:
    try:
        command = [*wrapper, "/bin/sh", "-c", ":"]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PROBE_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if done.returncode == 0:
        return None
    return one_line(os.fsdecode(done.stderr), 300) or f"exit code {done.returncode}"
