"""Confines commands with bubblewrap."""

import os
import shutil

from agent_ls.errors import ToolError
from agent_ls.workspace.roots import Roots

MISSING = "--sandbox needs bubblewrap (bwrap), which is not installed, so no command runs."


class Sandbox:
    def __init__(self) -> None:
        # Looked up once: PATH may lead into the workspace, where a command could plant its own.
        self._program = shutil.which("bwrap")

    @property
    def available(self) -> bool:
        return self._program is not None

    def wrap(self, arguments: list[str], roots: Roots) -> list[str]:
        if self._program is None:
            raise ToolError(MISSING)
        mounts = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--tmpfs", "/run"]
        for folder in sorted(roots.folders):
            mounts += ["--bind", str(folder), str(folder)]
        for git in (os.path.realpath(folder / ".git") for folder in roots.folders):
            mounts += ["--ro-bind-try", git, git]
        for private in roots.private:
            if any(private != other and private.is_relative_to(other) for other in roots.private):
                continue
            if os.path.isfile(private):
                mounts += ["--ro-bind", os.devnull, str(private)]
            elif os.path.isdir(private) or any(private.is_relative_to(folder) for folder in roots.folders):
                mounts += ["--tmpfs", str(private)]
        # Without --cap-drop, root could mount its way out.
        limits = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]
        return [
            self._program,
            *mounts,
            *limits,
            "--setenv",
            "TMPDIR",
            "/tmp",
            "--chdir",
            str(roots.primary),
            *arguments,
        ]
