"""Tells from the index what a definition belongs to, and which definitions are one symbol."""

import re
from collections.abc import Hashable, Iterable
from pathlib import Path

from agent_ls.code.files import Files, Place, Symbol

_PACKAGE = re.compile(r"^(?:package|namespace) +([\w.]+) *;? *$", re.MULTILINE)
_MAY_BE_OPENED_AGAIN = {"ruby": ("class", "module"), "csharp": ("class", "namespace"), "c": ("namespace",)}


def holders(files: Files, place: Place) -> tuple[str, ...]:
    if definition := files.definition_at(place):
        return definition.within
    around = files.around(place)  # It is a local variable, or a parameter.
    return (*around.within, around.name) if around else ()


def qualified_name(files: Files, symbol: Symbol) -> str:
    return ".".join([*holders(files, symbol.place), symbol.name])


def fitting(files: Files, places: Iterable[Place], qualifiers: tuple[str, ...]) -> list[Place]:
    """The qualifiers may name any of the folders, the module and the definitions around a symbol, in their order."""
    places = list(places)
    if not qualifiers:
        return places
    modules = {path: _module_names(files, path) for path in {place.path for place in places}}
    found = []
    for place in places:
        around = iter([*modules[place.path], *holders(files, place)])
        if all(qualifier in around for qualifier in qualifiers):
            found.append(place)
    return [place for place in found if holders(files, place)[-1:] == qualifiers[-1:]] or found


def distinct(files: Files, symbols: Iterable[Symbol]) -> list[Symbol]:
    """Leaves out what is the same symbol once more: a prototype, a setter, a constructor, a second assignment."""
    symbols = list(symbols)
    main = [each for each in symbols if not is_secondary(files, each.place)]
    owners = {holders(files, each.place)[-1:] for each in main}
    declarations = (each for each in symbols if _kind(files, each.place) == "declaration")
    for each in declarations:
        if holders(files, each.place)[-1:] not in owners and not _is_a_constructor(files, each.place):
            main.append(each)
    by_identity: dict[Hashable, Symbol] = {}
    for each in main or symbols:
        by_identity.setdefault(_identity(files, each.place), each)
    return list(by_identity.values())


def is_secondary(files: Files, place: Place) -> bool:
    return _kind(files, place) in ("declaration", "impl") or _is_a_constructor(files, place)


def _identity(files: Files, place: Place) -> Hashable:
    if _kind(files, place) in _MAY_BE_OPENED_AGAIN.get(files.family(place.path), ()):
        return _package(files, place.path), holders(files, place)
    language = files.language(place.path)
    if language and language.has_overloads:
        return place
    stands_for = place.path.with_suffix(".py") if place.path.suffix == ".pyi" else place.path
    return stands_for, holders(files, place)


def _is_a_constructor(files: Files, place: Place) -> bool:
    definition = files.definition_at(place)
    is_named_as_its_holder = definition is not None and definition.within[-1:] == (definition.name,)
    return is_named_as_its_holder and files.family(place.path) != "python"


def _kind(files: Files, place: Place) -> str | None:
    definition = files.definition_at(place)
    return definition.kind if definition else None


def _module_names(files: Files, path: Path) -> list[str]:
    return [*Path(files.roots.name(path)).with_suffix("").parts, *_package(files, path).split(".")]


def _package(files: Files, path: Path) -> str:
    declared = _PACKAGE.search(files.text(path))
    return declared[1] if declared else ""
