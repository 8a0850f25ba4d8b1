"""Where a file is to move. A small model strings the request's folders together, so the user's words decide."""

import posixpath
import re
from pathlib import PurePosixPath

from agent_ls.guided.project import Project

_INTO_A_FOLDER = re.compile(
    r"\b(?:mov|put|go|relocat)\w*+(?:(?! and )[^,;]){0,100}? (?:to|into|under) "
    r"(?:(?:the|a|new|folder|directory) )*`?(?:\./)?([\w./-]+)/(?![\w-]|\.\w)",
    re.IGNORECASE,
)

_TO_THE_TOP = re.compile(
    r"\b(?:to|into|in) the (?:(?:project|repo|repository)(?:'s)? )?(?:root|top)\b(?! of \S+/)", re.IGNORECASE
)
_NEW_PLACE = re.compile(
    r"\b(?:(?P<into>into|under|inside)|to|called|named) (?:(?:the|a|new|folder|directory) )*`?(?P<path>[\w./-]*[\w/-])"
)
_RENAMES = re.compile(r"\b(?:rename|called|named)\b", re.IGNORECASE)


def destination(project: Project, request: str, old: str, suggested: str) -> str | None:
    """None if the suggestion is a folder that the user did not name."""
    is_a_folder = suggested.endswith("/") or (PurePosixPath(old).suffix and not PurePosixPath(suggested).suffix)
    if not suggested:
        return None
    if _RENAMES.search(request) and "/" not in suggested and not project.inside(suggested):
        is_a_folder = False
    folder, name = (suggested.rstrip("/"), posixpath.basename(old)) if is_a_folder else posixpath.split(suggested)
    rest = re.sub(_as_a_path(old), "", request)
    if _TO_THE_TOP.search(rest):
        return name
    if folder and re.search(_as_a_path(suggested), rest):
        return posixpath.join(folder, name)
    if typed := _INTO_A_FOLDER.search(rest):
        return posixpath.join(typed[1], name)
    if folder in ("", posixpath.dirname(old)):
        return posixpath.join(posixpath.dirname(old), name)
    if project.inside(folder) and all(re.search(_as_a_path(part), rest) for part in folder.split("/")):
        return posixpath.join(folder, name)
    while folder.strip("/") and not re.search(_as_a_path(folder), rest):
        folder = posixpath.dirname(folder)
    return posixpath.join(folder, name) if folder.strip("/") else None


def folder_destination(project: Project, request: str, old: str) -> str | None:
    """As with `mv`, a folder goes inside one that exists, and otherwise takes the name."""
    name = posixpath.basename(old)
    if _TO_THE_TOP.search(request):
        return name
    if not (found := _NEW_PLACE.search(request)):
        return None
    path = posixpath.normpath(found["path"])
    if _RENAMES.search(request) and not found["into"]:
        return path if "/" in path else posixpath.join(posixpath.dirname(old), path)
    existing = project.folder_called(path)
    return posixpath.join(existing or path, name) if existing or found["into"] else path


def _as_a_path(path: str) -> str:
    return rf"(?<![\w./-])(?:\./)?{re.escape(path.rstrip('/'))}/?(?![\w/-]|\.\w)"
