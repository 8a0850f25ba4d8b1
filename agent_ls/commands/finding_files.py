"""Finds the files that an answer refers to, so that an editor can open them."""

import asyncio
import os
from collections import defaultdict
from contextlib import suppress
from itertools import islice
from pathlib import Path

from agent_ls.commands.completion import MAX_SCANNED
from agent_ls.errors import ToolError
from agent_ls.protocol.methods import FoundFiles
from agent_ls.workspace.workspace import Scan, Workspace

_MAX_NAMESAKES = 20


async def find_files(workspace: Workspace, names: list[str]) -> FoundFiles:
    """A name stands for the file at that path, or else for all whose path ends with it."""
    found = await asyncio.to_thread(_find, workspace.scan(), names)
    return FoundFiles(files=[[Path(path).as_uri() for path in found[name]] for name in names])


def _find(scan: Scan, names: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {name: [] for name in names}
    by_base = defaultdict[str, list[str]](list)
    for name in found:
        with suppress(ToolError):
            path = scan.roots.resolve(name)
            if os.path.isfile(path) or path in scan.unsaved:
                found[name].append(str(path))
            else:
                by_base[path.name].append(name)
    for each in islice(scan.paths(), MAX_SCANNED) if by_base else ():
        for name in by_base.get(os.path.basename(each), ()):
            if each.endswith(f"/{name}") and len(found[name]) < _MAX_NAMESAKES:
                found[name].append(each)
    return found
