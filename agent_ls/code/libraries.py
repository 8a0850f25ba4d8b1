"""Says whether the model may see a definition that lies outside the workspace."""

import os
from importlib.util import find_spec
from pathlib import Path

from agent_ls.sandbox import toolchains
from agent_ls.sandbox.mounts import Mounts
from agent_ls.workspace.roots import Roots, looks_secret


def may_be_shown(path: Path, roots: Roots) -> bool:
    """An import can lead anywhere. So outside, only what a confined command could read too is shown. It blocks."""
    if looks_secret(path) or roots.is_private(path):
        return False
    if roots.contains(path):
        return True
    mounts = Mounts()
    toolchains.show_system(mounts)
    toolchains.show_toolchains(mounts, roots, os.environ, [root / ".venv" for root in roots.folders])
    jedi = find_spec("jedi")  # It brings the types of Python's standard library.
    for folder in (jedi and jedi.submodule_search_locations) or ():
        mounts.show(Path(folder).resolve())
    return mounts.shows(path) and not any(map(path.is_relative_to, toolchains.system_secrets()))
