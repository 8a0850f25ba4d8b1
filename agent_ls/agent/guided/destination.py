"""Where a file is to move. A small model strings the request's folders together, so the user's words decide."""

import posixpath
import re
from pathlib import PurePosixPath

from agent_ls.agent.guided.project import Project

_INTO_A_FOLDER = re.compile(
    r"\b(?:mov|put|go|relocat)\w*+(?:(?! and )[^,;]){0,100}? (?:to|into|under) "
    r"(?:(?:the|a|new|folder|directory) )*`?(?:\./)?([\w./-]+)/(?![\w-]|\.\w)",
    re.IGNORECASE,
)


def destination(project: Project, request: str, old: str, suggested: str) -> str | None:
    """None if the suggestion is a folder that the user did not name."""
    is_a_folder = suggested.endswith("/") or (PurePosixPath(old).suffix and not PurePosixPath(suggested).suffix)
    folder, name = (suggested.rstrip("/"), posixpath.basename(old)) if is_a_folder else posixpath.split(suggested)
    rest = re.sub(_as_a_path(old), "", request)
    if folder and re.search(_as_a_path(suggested), rest):
        return posixpath.join(folder, name)
    if typed := _INTO_A_FOLDER.search(rest):
        return posixpath.join(typed[1], name)
    if folder in ("", posixpath.dirname(old)):
        return posixpath.join(posixpath.dirname(old), name)
    exists = any(each.startswith(f"{folder}/") for each in project.texts)
    if exists and all(re.search(_as_a_path(part), rest) for part in folder.split("/")):
        return posixpath.join(folder, name)
    while folder.strip("/") and not re.search(_as_a_path(folder), rest):
        folder = posixpath.dirname(folder)
    return posixpath.join(folder, name) if folder.strip("/") else None


def _as_a_path(path: str) -> str:
    return rf"(?<![\w./-])(?:\./)?{re.escape(path.rstrip('/'))}/?(?![\w/-]|\.\w)"
