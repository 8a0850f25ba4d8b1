"""Decides what one command sees, and what it may change. It blocks, and raises OSError."""

import os
import shutil
from pathlib import Path

from agent_ls.sandbox import home, toolchains
from agent_ls.sandbox.cell import Access, Cell
from agent_ls.sandbox.git_stage import GitStage
from agent_ls.sandbox.hard_links import shared_with_the_outside
from agent_ls.sandbox.hiding import hide, hide_secrets
from agent_ls.workspace.git import Repository, repositories
from agent_ls.workspace.inventory import secrets_under


def lay_out(cell: Cell, cache: Path, *, has_overlays: bool, shows_secrets: bool) -> None:
    found = repositories(cell.git, cell.inventory.git_entries, cell.roots)
    # The rest of the project's repository is shown, or git would take it for deleted.
    around = [each.work_tree for each in found if not cell.roots.contains(each.work_tree)]
    toolchains.show_system(cell.mounts)
    home.mount_home(cell.mounts, cell.roots, cell.temporary, cache)
    toolchains.show_toolchains(cell.mounts, cell.roots, cell.environment, list(map(Path, cell.inventory.disposable)))
    for folder in around:
        cell.mounts.show(folder)
    _mount_workspace(cell, has_overlays)
    for repository in found:
        _mount_repository(cell, repository)
    secrets = [] if shows_secrets else [*cell.inventory.secrets, *secrets_under(map(str, around))]
    untracked = hide_secrets(cell, secrets, found)
    home.mount_git_config(cell.mounts, cell.git, cell.roots, cell.folder, never_added=untracked)
    for path in (*toolchains.system_secrets(), *sorted(cell.roots.private)):
        hide(cell, path)


def _mount_workspace(cell: Cell, has_overlays: bool) -> None:
    for number, root in enumerate(cell.roots.outermost):
        if has_overlays:
            writes, work = cell.folder / f"writes-{number}", cell.folder / f"work-{number}"
            writes.mkdir()
            shutil.copymode(root, writes)  # It stands for the root itself.
            work.mkdir()
            cell.mounts.overlay(root, writes, work)
            cell.overlays[root] = writes
        else:
            cell.mounts.show(root, writable=cell.access == Access.WRITE)
    if cell.access == Access.BUILD:
        for folder in map(Path, cell.inventory.disposable):
            if folder.name != "__pycache__":  # There are too many, and Python is told to write none.
                cell.mounts.show(folder, writable=True)
    for path in map(Path, (*cell.inventory.unheld, *cell.inventory.git_entries)):
        cell.mounts.protect(path)
    if cell.access in (Access.WRITE, Access.BUILD):  # No other command can reach the real files with a write.
        for path in filter(cell.mounts.is_writable, map(Path, shared_with_the_outside(cell.inventory))):
            cell.mounts.protect(path)
    for path in cell.roots.private:
        is_outermost = not cell.roots.is_private(path.parent)
        if cell.access == Access.WRITE and is_outermost and cell.mounts.shows(path) and not os.path.lexists(path):
            path.mkdir(mode=0o700, parents=True)  # Or the command could make it, with settings of its own.


def _mount_repository(cell: Cell, repository: Repository) -> None:
    for folder in dict.fromkeys((repository.common, repository.folder)):
        if cell.access == Access.READ:
            cell.mounts.show(folder)
        elif folder not in cell.stages:
            cell.stages[folder] = GitStage(folder, cell.folder / f"git-{len(cell.stages)}")
            cell.stages[folder].mount(cell.mounts)
    hooks = [repository.common / "hooks", *repository.paths("core.hookspath", repository.work_tree)]
    for path in (*hooks, *repository.paths("include.path", repository.common)):
        cell.mounts.protect(path)
