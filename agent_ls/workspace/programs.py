"""Finds the programs that we run outside the sandbox."""

import os
import shutil
from pathlib import Path

from agent_ls.workspace.roots import Roots


def program_outside(name: str, roots: Roots) -> str | None:
    """PATH, or a link on it, may lead into the workspace, where a command could have planted a program."""
    for folder in filter(os.path.isabs, os.get_exec_path()):
        program = shutil.which(name, path=folder)
        if program is None:
            continue
        places = (os.path.abspath(folder), os.path.realpath(folder), os.path.realpath(program))
        if not any(roots.contains(Path(place)) for place in places):
            return program
    return None
