"""Checks the entries of the MCP servers. It starts none, because that might change something."""

import os
import shutil
from pathlib import Path

from agent_ls.doctor.report import Finding, Findings, fine, problem
from agent_ls.errors import UsageError
from agent_ls.settings import Settings
from agent_ls.settings.mcp_servers import McpServer
from agent_ls.settings.mcp_variables import filled_in

_REMEDY = "Correct its entry, or set disabled = true there."


def check_mcp_servers(settings: Settings) -> Findings:
    for name, entry in settings.mcp_servers.items():
        if not entry.disabled:
            yield _check(name, entry, Path(settings.root or ".").absolute())


def _check(name: str, entry: McpServer, workspace: Path) -> Finding:
    try:
        entry = filled_in(entry, workspace)
    except UsageError as error:
        return problem(f"{name} cannot start: {error}.", _REMEDY)
    if not entry.command:
        return fine(f"{name} has an address. /mcp shows whether it answers.")
    folder = entry.cwd or ""
    if not os.path.isdir(folder):
        return problem(f"{name} cannot start: there is no folder {folder}.", _REMEDY)
    program = os.path.join(folder, entry.command) if os.sep in entry.command else entry.command
    if not shutil.which(program, path=entry.env.get("PATH")):
        return problem(f"{name} cannot start: there is no program {program}.", _REMEDY)
    return fine(f"{name} has its program. /mcp shows whether it starts.")
