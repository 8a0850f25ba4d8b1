"""In C, a function that other files can call is in two places: a header declares it, and a source defines it."""

import re

from agent_ls.guided.outline import definitions
from agent_ls.guided.project import Project, whole_word
from agent_ls.protocol.events import FileDiff

_PROTOTYPE = re.compile(r"^(?!typedef|static)\w[\w *]{0,100}?\b(\w++)\([^;{}]{0,400}\);", re.MULTILINE)


def lacking_its_half(project: Project, change: FileDiff, request: str) -> str | None:
    """The file that has yet to declare, or to define, a function that the request names and the change adds."""
    if not change.path.endswith((".c", ".h")):
        return None
    added = "\n".join(re.findall(r"^\+(?!\+\+ )(.*)", change.diff, re.MULTILINE))
    if re.search(r"^static\b", added, re.MULTILINE):
        return None
    other_suffix = ".h" if change.path.endswith(".c") else ".c"
    others = {name: _functions(name, text) for name, text in project.texts.items() if name.endswith(other_suffix)}
    new = {name for name in _functions(change.path, added) if name != "main" and whole_word(name).search(request)}
    if not new.difference(*others.values()):
        return None
    own = _functions(change.path, project.texts[change.path])
    partners = [name for name, functions in others.items() if functions & own]
    return partners[0] if len(partners) == 1 else None


def _functions(name: str, code: str) -> set[str]:
    return set(_PROTOTYPE.findall(code) if name.endswith(".h") else definitions(code))
