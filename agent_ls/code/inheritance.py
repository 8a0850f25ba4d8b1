"""Finds the attributes that a Python class shares with the classes above and below it.

To jedi and pyright, `self.count = 0` in a subclass defines a new symbol. At run time it is the same attribute.
"""

import re
from collections.abc import Iterable

from agent_ls.code.files import Files, Place

_HEADER = re.compile(r"\w+(?:\[.*?\])?\((.*?)\)\s*:", re.DOTALL)
_BASE = re.compile(r"(?:^|,)\s*(?:\w+\.)*(\w+)\s*(?=,|$)")
_HEADER_LINES = 20


async def shared_by_inheritance(files: Files, own: Iterable[Place], others: Iterable[Place]) -> list[Place]:
    """Gives those of the `others` that define a member of a subclass or a superclass of one that holds the symbol."""
    classes = set(filter(None, (_class_of(files, place) for place in own)))
    related = []
    for place in others if classes else ():
        if other := _class_of(files, place):
            is_below = not classes.isdisjoint(await _ancestors(files, other))
            if is_below or any([other in await _ancestors(files, each) for each in classes]):
                related.append(place)
    return related


def _class_of(files: Files, place: Place) -> Place | None:
    member = files.definition_at(place) if files.family(place.path) == "python" else None
    if member is None or not member.within or member.name.startswith("__"):  # Such a name is private to its class.
        return None
    for each in files.definitions(place.path):
        if each.kind == "class" and (*each.within, each.name) == member.within and place.line in each.lines:
            return Place(place.path, each.line, each.column)
    return None


async def _ancestors(files: Files, start: Place) -> set[Place]:
    """A base is looked up by its name: in the same file, or else in the project if only one class there has it."""
    found: set[Place] = set()
    waiting = [start]
    while waiting:
        place = waiting.pop()
        for name in _base_names(files, place):
            bases = [each for each in files.defining([place.path], name) if each != place]
            if not bases:
                paths = [path for path in await files.mentioning(f"class {name}") if files.family(path) == "python"]
                bases = [each for each in files.defining(paths, name) if each != place]
            if len(bases) == 1 and bases[0] not in found:
                found.update(bases)
                waiting += bases
    return found


def _base_names(files: Files, place: Place) -> list[str]:
    text = "\n".join(files.lines(place.path)[place.line : place.line + _HEADER_LINES])
    header = _HEADER.match(text, place.column)
    return _BASE.findall(re.sub(r"\[.*?\]|#.*", "", header[1])) if header else []
