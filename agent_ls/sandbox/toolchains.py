"""Finds the programs and libraries outside the workspace that commands need."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path

from agent_ls.sandbox.mounts import TEMPORARY_FOLDERS, Mounts
from agent_ls.workspace.ignoring import entries_of
from agent_ls.workspace.roots import Roots

_TABLE = tomllib.loads(resources.files(__package__).joinpath("toolchains.toml").read_text("utf-8"))
_OF_THE_SYSTEM = tuple(map(Path, ("/usr/bin", "/usr/sbin", "/bin", "/sbin")))


def show_system(mounts: Mounts) -> None:
    for path in map(Path, _TABLE["system"]):
        if path.is_symlink() and os.path.realpath(path).startswith("/usr/"):
            mounts.link(path)
        else:
            mounts.show(path)
    mounts.show(Path(os.path.realpath("/etc/resolv.conf")))


def system_secrets() -> list[Path]:
    return [Path(path) for path in _TABLE["system_secrets"]]


def show_toolchains(mounts: Mounts, roots: Roots, environment: Mapping[str, str], virtual_envs: list[Path]) -> None:
    """`virtual_envs` are the workspace's, whose interpreter may be installed where PATH does not lead."""
    private = [Path.home().resolve(), Path.home().resolve() / ".local", *TEMPORARY_FOLDERS, *roots.folders]

    def show(path: Path) -> None:
        real = Path(os.path.realpath(path))
        if not roots.contains(real) and not any(folder.is_relative_to(real) for folder in private):
            for each in (real, path):
                if not mounts.shows(each):
                    mounts.show(each)

    for path in _listed(environment):
        show(path)
    folders = [Path(os.path.normpath(folder)) for folder in os.get_exec_path(environment) if os.path.isabs(folder)]
    for folder in folders:
        if not roots.contains(Path(os.path.realpath(folder))) and folder not in _OF_THE_SYSTEM:
            for path in (_installation(folder), folder, *_linked_from(folder, mounts)):
                show(path)
    for interpreter in (folder / "bin/python" for folder in virtual_envs):
        for step in _link_chain(interpreter):
            if step.name.startswith("python") and any(step.parent.parent.glob("lib/python3*/os.py")):
                show(step.parent.parent)


def _listed(environment: Mapping[str, str]) -> Iterator[Path]:
    yield from (Path.home() / name for name in _TABLE["home"])
    for variable, (default, *parts) in _TABLE["variables"].items():
        for folder in os.path.expanduser(environment.get(variable) or default).split(os.pathsep):
            if os.path.isabs(folder):
                yield from (Path(folder, part) for part in parts)


def _installation(folder: Path) -> Path:
    """Returns the folder above a `bin` that has libraries beside it, unless that is another project's repository."""
    above = folder.parent
    has_libraries = any(os.path.isdir(above / name) for name in ("lib", "libexec"))
    return above if has_libraries and not os.path.lexists(above / ".git") else folder


def _linked_from(folder: Path, mounts: Mounts) -> Iterator[Path]:
    """Installers put a link on PATH, and the program somewhere else."""
    for entry in entries_of(str(folder)):
        for step in _link_chain(Path(entry.path)) if entry.is_symlink() else ():
            if not mounts.shows(step) and os.path.isfile(step):
                installation = _installation(step.parent)
                yield from (step,) if installation == step.parent else (installation, step)


def _link_chain(path: Path) -> Iterator[Path]:
    for _ in range(8):
        if not os.path.islink(path):
            return
        path = Path(os.path.normpath(path.parent / os.readlink(path)))
        yield path
