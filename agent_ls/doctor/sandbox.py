"""Runs a command in the sandbox, as a turn would."""

import asyncio
import tempfile
from contextlib import closing
from pathlib import Path

from agent_ls.doctor.report import Findings, fine, problem, warning
from agent_ls.errors import ToolError
from agent_ls.sandbox.cell import Access
from agent_ls.sandbox.sandbox import Sandbox
from agent_ls.store.home import Home
from agent_ls.store.scratch import Scratch
from agent_ls.tools.shell import Shell
from agent_ls.wording import one_line
from agent_ls.workspace.inventory import Inventory
from agent_ls.workspace.roots import Roots

TRIAL_SECONDS = 30
_INSTALL = "Install bubblewrap and util-linux (Linux only)."
_ALLOW_NAMESPACES = (
    "It needs unprivileged user namespaces. On Ubuntu, give bwrap an AppArmor profile that allows them, or set "
    "the sysctl kernel.apparmor_restrict_unprivileged_userns=0. A container must allow them too."
)


def check_sandbox(home: Home, *, is_needed: bool) -> Findings:
    with tempfile.TemporaryDirectory() as folder, closing(Scratch()) as scratch:
        roots = Roots([Path(folder).resolve()], (home.config, home.data, home.cache))
        sandbox = Sandbox(scratch, roots)
        reason = asyncio.run(_why_it_fails(sandbox, roots))
    if not reason:
        yield fine("bwrap works, so commands that are not asked about are confined.")
        return
    remedy = _ALLOW_NAMESPACES if sandbox.is_installed else _INSTALL
    if is_needed:
        yield problem(f"There is no sandbox ({reason}), so no command runs under --sandbox.", remedy)
    else:
        yield warning(f"There is no sandbox ({reason}), so every command is asked about.", remedy)


async def _why_it_fails(sandbox: Sandbox, roots: Roots) -> str | None:
    shell = Shell()
    output = bytearray()
    try:
        if reason := await sandbox.problem():
            return reason
        async with sandbox.cell(roots, Inventory(), Access.WRITE, shell.environment(roots)) as cell:
            status = await asyncio.wait_for(shell.run(": > made", roots, output.extend, cell), TRIAL_SECONDS)
    except TimeoutError:
        return f"no end in {TRIAL_SECONDS} seconds"
    except ToolError as error:
        return str(error)
    finally:
        await shell.close()
        await sandbox.close()
    if status == 0 and (roots.primary / "made").exists():
        return None
    return one_line(output.decode("utf-8", "replace"), 300) or f"exit code {status}"
