"""Tells whether the sandbox is what stopped a command."""

import os
import re
from itertools import islice
from pathlib import Path

from agent_ls.sandbox.namespaces import Attempts, listening_ports

_REFUSED_WRITE = r"read-only file ?system|device or resource busy|invalid cross-device link"
_ANYWHERE = re.compile(rf"(?i:{_REFUSED_WRITE})|\b(?:EROFS|EBUSY)\b")
_AS_A_TOOL_SAYS_IT = re.compile(rf"(?im): (?:{_REFUSED_WRITE})$")
_NO_PRIVILEGES = re.compile(r'"no new privileges"|^sudo: |\bkill: .*No such process', re.MULTILINE)
_PATH = re.compile(r"(?:(?<![\w.~/-])|(?<=://))(?:~|\.\.)?/[^\s'\"`:,;()<>|\[\]]+")
_MAX_PATHS = 200


def refused_write(output: str, *, has_failed: bool) -> bool:
    """A command that succeeds may well have warned of a cache that it could do without."""
    return bool((_ANYWHERE if has_failed else _AS_A_TOOL_SAYS_IT).search(output))


def lacked_privileges(output: str) -> bool:
    return bool(_NO_PRIVILEGES.search(output))


def missed_a_server(attempts: Attempts, text: str) -> bool:
    """Says whether a connection was refused, and the text names a port that has a server outside."""
    return attempts.refused_here > 0 and bool(listening_ports() & set(map(int, re.findall(r"\b\d{2,5}\b", text))))


def paths_in(text: str) -> list[str]:
    return [match[0].rstrip(".") for match in islice(_PATH.finditer(text), _MAX_PATHS)]


def resolved(name: str, folder: Path) -> Path:
    return Path(os.path.realpath(folder / os.path.expanduser(re.sub(r"^\$(?:HOME\b|\{HOME\})", "~", name))))
