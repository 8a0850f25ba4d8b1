"""Tells a program, where a fault shows, from the modules behind it, where the fault may lie. It blocks."""

import re
from pathlib import PurePosixPath

from agent_ls.code.prose import prose_lines
from agent_ls.guided.project import Project, is_test
from agent_ls.guided.request import Request

_WORD = re.compile(r"[\w$]+(?:-\w+)*")


def modules_behind(project: Project, request: Request, name: str) -> list[str]:
    """Gives the project's files that `name` uses, and those that they use.

    It gives none if other code uses that file, or if the request names something in it. Then the user means the file.
    """
    if name not in project.names or not project.is_code(name):
        return []
    mentioned = set(_WORD.findall(request.text.replace(PurePosixPath(name).name, " ")))
    definitions = project.files.definitions(project.path(name))
    if any(each.name in (request.own_names if each.is_a_value else mentioned) for each in definitions):
        return []
    others = [each for each in project.names if each != name and project.is_code(each) and not is_test(each)]
    if any(_stem(name) in project.searched_text(each) and _used_by(project, each, [name]) for each in others):
        return []
    used = _used_by(project, name, others)
    return list(dict.fromkeys([*used, *(further for each in used for further in _used_by(project, each, others))]))


def _used_by(project: Project, user: str, names: list[str]) -> list[str]:
    """A file counts as used if code has both its name, as an import would, and a name that it defines."""
    text = project.text(user)
    prose = prose_lines(project.path(user), text)
    words = {
        word for number, line in enumerate(text.split("\n")) if number not in prose for word in _WORD.findall(line)
    }
    named = [name for name in names if _stem(name) in words]
    return [name for name in named if any(each.name in words for each in project.files.definitions(project.path(name)))]


def _stem(name: str) -> str:
    return PurePosixPath(name).stem
