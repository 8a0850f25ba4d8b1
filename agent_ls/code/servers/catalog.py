"""Says which of the servers in `servers.toml` are installed."""

import re
import subprocess
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import resources
from typing import Any

from agent_ls.workspace.programs import program_outside
from agent_ls.workspace.roots import Roots

OVERDUE_SECONDS = 2
"""A server that has missed a deadline gets only this long, until it has caught up."""
_VERSION_SECONDS = 5


@dataclass(frozen=True)
class Program:
    name: str
    family: str
    command: list[str]
    options: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    since_version: int | None = None
    """An earlier version of the program is no language server."""


def installed(family: str, roots: Roots) -> Iterator[Program]:
    """Gives each with the full path of its program. It blocks."""
    for program in _known():
        path = program_outside(program.command[0], roots) if program.family == family else None
        if path and (program.since_version is None or _major_version(path) >= program.since_version):
            yield replace(program, command=[path, *program.command[1:]])


def names_for(family: str) -> list[str]:
    return [program.name for program in _known() if program.family == family]


@cache
def _known() -> list[Program]:
    table = tomllib.loads(resources.files(__package__).joinpath("servers.toml").read_text("utf-8"))
    return [Program(name, **fields) for name, fields in table.items()]


@cache
def _major_version(path: str) -> int:
    try:
        command = [path, "--version"]
        done = subprocess.run(command, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, timeout=_VERSION_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return 0
    version = re.search(rb"(\d+)\.\d", done.stdout)
    return int(version[1]) if version else 0
