"""Runs a command in the sandbox, as a turn would."""

import asyncio
import tempfile
from pathlib import Path

from agent_ls.doctor.report import Findings, fine, problem, warning
from agent_ls.errors import ToolError
from agent_ls.store.home import Home
from agent_ls.tools.sandbox import Sandbox
from agent_ls.tools.shell import Shell
from agent_ls.wording import one_line
from agent_ls.workspace.roots import Roots

TRIAL_SECONDS = 30
_ALLOW_NAMESPACES = (
    "It needs unprivileged user namespaces. On Ubuntu, give bwrap an AppArmor profile that allows them, or set "
    "the sysctl kernel.apparmor_restrict_unprivileged_userns=0. A container must allow them too."
)


def check_sandbox(home: Home, *, is_needed: bool) -> Findings:
    sandbox, fault = Sandbox(), problem if is_needed else warning
    if not sandbox.available:
        yield fault("bwrap is not installed, so no command runs under --sandbox.", "Install bubblewrap (Linux only).")
    elif reason := asyncio.run(_why_it_fails(sandbox, home)):
        yield fault(f"bwrap fails ({reason}), so no command runs under --sandbox.", _ALLOW_NAMESPACES)
    else:
        yield fine("bwrap works, and commands run in it." if is_needed else "bwrap works. --sandbox turns it on.")


async def _why_it_fails(sandbox: Sandbox, home: Home) -> str | None:
    shell, output = Shell(sandbox=sandbox), bytearray()
    with tempfile.TemporaryDirectory() as folder:
        roots = Roots([Path(folder).resolve()], (home.config, home.data, home.cache))
        try:
            status = await asyncio.wait_for(shell.run(": > made", roots, output.extend), TRIAL_SECONDS)
        except TimeoutError:
            return f"no end in {TRIAL_SECONDS} seconds"
        except ToolError as error:
            return str(error)
        finally:
            await shell.close()
        if status == 0 and (roots.primary / "made").exists():
            return None
    return one_line(output.decode("utf-8", "replace"), 300) or f"exit code {status}"
