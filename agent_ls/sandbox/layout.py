"""Decides what one command sees, and what it may change. It blocks, and raises OSError."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from agent_ls.sandbox import home, toolchains
from agent_ls.sandbox.cell import Access, Cell
from agent_ls.sandbox.git_stage import GitStage
from agent_ls.sandbox.hiding import Hider
from agent_ls.workspace.git import Repository, repositories
from agent_ls.workspace.inventory import secrets_under


@dataclass(frozen=True)
class Layout:
    cell: Cell
    folder: Path
    """For this command's own files."""
    cache: Path
    has_overlays: bool
    shows_secrets: bool

    def lay_out(self) -> None:
        cell, mounts = self.cell, self.cell.mounts
        found = repositories(cell.git, cell.inventory.git_entries, cell.roots)
        # The rest of the project's repository is shown, or git would take it for deleted.
        around = [each.work_tree for each in found if not cell.roots.contains(each.work_tree)]
        toolchains.show_system(mounts)
        home.mount_home(mounts, cell.roots, cell.temporary, self.cache)
        toolchains.show_toolchains(mounts, cell.roots, cell.environment, list(map(Path, cell.inventory.disposable)))
        for folder in around:
            mounts.show(folder)
        self._mount_workspace()
        for repository in found:
            self._mount_repository(repository)
        hider = Hider(cell, self.folder)
        secrets = [] if self.shows_secrets else [*cell.inventory.secrets, *secrets_under(map(str, around))]
        untracked = hider.hide_secrets(secrets, found)
        home.mount_git_config(mounts, cell.git, cell.roots, self.folder, never_added=untracked)
        for path in (*toolchains.system_secrets(), *sorted(cell.roots.private)):
            hider.hide(path)

    def _mount_workspace(self) -> None:
        cell, mounts = self.cell, self.cell.mounts
        for number, root in enumerate(cell.roots.outermost):
            if cell.access in (Access.TRY, Access.BUILD) and self.has_overlays:
                writes, work = self.folder / f"writes-{number}", self.folder / f"work-{number}"
                writes.mkdir()
                shutil.copymode(root, writes)  # It stands for the root itself.
                work.mkdir()
                mounts.overlay(root, writes, work)
                cell.overlays[root] = writes
            else:
                mounts.show(root, writable=cell.access == Access.WRITE)
        if cell.access == Access.BUILD:
            for folder in map(Path, cell.inventory.disposable):
                if folder.name != "__pycache__":  # There are too many, and Python is told to write none.
                    mounts.show(folder, writable=True)
        for path in map(Path, (*cell.inventory.unheld, *cell.inventory.git_entries)):
            mounts.protect(path)
        for path in cell.roots.private:
            is_outermost = not cell.roots.is_private(path.parent)
            if cell.access == Access.WRITE and is_outermost and mounts.shows(path) and not os.path.lexists(path):
                path.mkdir(mode=0o700, parents=True)  # Or the command could make it, with settings of its own.

    def _mount_repository(self, repository: Repository) -> None:
        cell = self.cell
        for folder in dict.fromkeys((repository.common, repository.folder)):
            if cell.access == Access.READ:
                cell.mounts.show(folder)
            elif folder not in cell.stages:
                cell.stages[folder] = GitStage(folder, self.folder / f"git-{len(cell.stages)}")
                cell.stages[folder].mount(cell.mounts)
        hooks = [repository.common / "hooks", *repository.paths("core.hookspath", repository.work_tree)]
        for path in (*hooks, *repository.paths("include.path", repository.common)):
            cell.mounts.protect(path)
