"""Finds the one symbol that a name stands for. The index supplies the places, and a source says what they mean."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from agent_ls.code.code import Code
from agent_ls.code.files import Files, Place
from agent_ls.code.sources.base import NotServed, Source, Symbol, is_resolved
from agent_ls.code.spellings import Role
from agent_ls.errors import ToolError

MAX_NAME_LENGTH = 300
_MAX_FILES_TRIED = 5
_MAX_PLACES_TRIED = 50
_SEPARATOR = re.compile(r"::|->|[.:/]|(?<=\w)#")
_NO_QUALIFIERS = ("self", "this", "cls", "crate", "prototype")

_Ways = dict[Place, Place]
"""Each definition that a source has found has the use here that led to it."""


class Ambiguous(ToolError):
    def __init__(self, candidates: list[Symbol]) -> None:
        super().__init__(f"{candidates[0].name} has several meanings.")
        self.candidates = candidates


@dataclass(frozen=True)
class Wanted:
    name: str
    qualifiers: tuple[str, ...] = ()
    path: Path | None = None
    line: int | None = None

    @classmethod
    def parse(cls, symbol: str, path: Path | None, line: int | None) -> "Wanted":
        """Takes a name as code writes it, such as `total`, `Cart.total()` or `Cart::total`."""
        words = [word for word in _SEPARATOR.split(symbol.strip().strip("`").removesuffix("()")) if word]
        if not words or len(symbol) > MAX_NAME_LENGTH or not all(re.fullmatch(r"[^\s(),]+", word) for word in words):
            raise ToolError("symbol must be a name, such as total or Cart.total. To search for other text, use grep.")
        return cls(words[-1], tuple(word for word in words[:-1] if word not in _NO_QUALIFIERS), path, line)


async def find_symbol(code: Code, wanted: Wanted) -> Symbol:
    """Raises `Ambiguous`, or ToolError if there is no such symbol."""
    files = code.files
    ways: _Ways = {}
    if wanted.path and not wanted.path.is_dir():
        await files.read_as_the_editor_does([wanted.path])
        places = await _meanings_in_a_file(code, wanted, wanted.path, ways)
    else:
        places = await _meanings_anywhere(code, wanted, ways)
    if not places:
        raise _unknown(code, wanted)
    ours = set(await asyncio.to_thread(lambda: files.paths))
    symbols = []
    for place in places:
        use = None if str(place.path) in ours else ways.get(place)
        symbols.append(Symbol(wanted.name if use else _name_at(files, place, wanted.name), place, use))
    if len(symbols) > 1:
        raise Ambiguous(symbols)
    return symbols[0]


def qualified_name(files: Files, symbol: Symbol) -> str:
    return ".".join([*_holders(files, symbol.place), symbol.name])


async def further_definitions(code: Code, symbol: Symbol) -> tuple[Source, list[Place]]:
    """Gives what else defines the symbol, such as its prototype or its overloads."""
    source, (targets,) = await _definitions_from(code, symbol.name, [symbol.in_the_project])
    return source, [place for place in targets if place != symbol.place and code.files.spells(place, symbol.name)]


async def _definitions_from(code: Code, name: str, places: Sequence[Place]) -> tuple[Source, list[list[Place]]]:
    """Says where the name at each of these places, in one file, is defined."""

    async def question(source: Source) -> list[list[Place]]:
        answers = await source.definitions(name, places)
        if not (any(answers) or source.goes_by_spelling):
            raise NotServed
        return answers

    return await code.ask(places[0].path, question)


async def _meanings_anywhere(code: Code, wanted: Wanted, ways: _Ways) -> list[Place]:
    files = code.files
    paths = [path for path in await files.mentioning(wanted.name) if not wanted.path or wanted.path in path.parents]
    defined = await asyncio.to_thread(files.defining, paths, wanted.name)
    if fitting := _distinct(files, _fitting(files, defined, wanted)):
        return fitting
    # It may be local, inherited or a library's, or be written in a language that only the editor knows.
    spellings = await asyncio.to_thread(files.spellings, paths, wanted.name)
    in_use = dict.fromkeys(place.path for place in _as_written(files, spellings, wanted))
    found = []
    for path in sorted(in_use, key=lambda path: files.language(path) is None)[:_MAX_FILES_TRIED]:
        found += await _meanings_in_a_file(code, wanted, path, ways)
    return _distinct(files, found)


async def _meanings_in_a_file(code: Code, wanted: Wanted, path: Path, ways: _Ways) -> list[Place]:
    files = code.files
    spellings = await asyncio.to_thread(files.spellings, [path], wanted.name)
    own = _fitting(files, files.defining([path], wanted.name), wanted)
    if wanted.line is not None:
        spellings = {place: role for place, role in spellings.items() if place.line == wanted.line}
        own = [place for place in own if place.line == wanted.line]
    is_exact = partial(_is_exact, files, wanted)
    if exact := [place for place in own if wanted.line is not None or is_exact(place)]:
        return _distinct(files, exact)
    places = [place for place in _as_written(files, spellings, wanted) if place not in own][:_MAX_PLACES_TRIED]
    if not places:
        return _distinct(files, own)
    source, answers = await _definitions_from(code, wanted.name, places)
    if source.goes_by_spelling:
        return _distinct(files, _fitting(files, [*own, *answers[0]], wanted))
    # One use may have several definitions, such as overloads. They are then one symbol.
    resolved = [(use, targets) for use, targets in zip(places, answers, strict=True) if is_resolved(targets, spellings)]
    meant = {_the_main_one(files, targets): use for use, targets in resolved}
    ways |= meant
    found = _distinct(files, [*own, *meant])
    return list(filter(is_exact, found)) or found


def _as_written(files: Files, spellings: dict[Place, Role], wanted: Wanted) -> list[Place]:
    """Gives the places in code at which the name has its qualifier before it."""
    before = re.compile(rf"\b{re.escape(wanted.qualifiers[-1])}\W{{1,3}}$" if wanted.qualifiers else "")
    return [
        place
        for place, role in spellings.items()
        if role != "string" and before.search(files.lines(place.path)[place.line], 0, place.column)
    ]


def _fitting(files: Files, places: Iterable[Place], wanted: Wanted) -> list[Place]:
    """The qualifiers may name any of the folders, the module and the definitions around a symbol, in their order."""
    found = []
    for place in places:
        around = iter([*Path(files.roots.name(place.path)).with_suffix("").parts, *_holders(files, place)])
        if all(qualifier in around for qualifier in wanted.qualifiers):
            found.append(place)
    innermost = [place for place in found if wanted.qualifiers[-1:] == _holders(files, place)[-1:]]
    return innermost if innermost and wanted.qualifiers else found


def _is_exact(files: Files, wanted: Wanted, place: Place) -> bool:
    return _holders(files, place) == wanted.qualifiers


def _holders(files: Files, place: Place) -> tuple[str, ...]:
    if definition := files.definition_at(place):
        return definition.within
    around = files.around(place)  # It is a local variable, or a parameter.
    return (*around.within, around.name) if around else ()


def _distinct(files: Files, places: Iterable[Place]) -> list[Place]:
    """Leaves out what is the same symbol once more: a prototype, a setter, a constructor, a second assignment."""
    places = list(dict.fromkeys(places))
    main = [place for place in places if not _is_secondary(files, place)]
    defined = {_holders(files, place)[-1:] for place in main}
    declared_only = [place for place in places if _kind(files, place) == "declaration"]
    main += [place for place in declared_only if _holders(files, place)[-1:] not in defined]
    by_identity: dict[object, Place] = {}
    for place in main or places:
        language = files.language(place.path)
        may_be_overloaded = language is not None and language.has_overloads
        if _kind(files, place) == "namespace":  # Any file may open it again.
            by_identity.setdefault(_holders(files, place), place)
        else:
            by_identity.setdefault(place if may_be_overloaded else (place.path, _holders(files, place)), place)
    return list(by_identity.values())


def _is_secondary(files: Files, place: Place) -> bool:
    definition = files.definition_at(place)
    if definition is None:
        return False
    is_a_constructor = definition.within[-1:] == (definition.name,) and files.family(place.path) != "python"
    return definition.kind in ("declaration", "impl") or is_a_constructor


def _kind(files: Files, place: Place) -> str | None:
    definition = files.definition_at(place)
    return definition.kind if definition else None


def _the_main_one(files: Files, targets: Sequence[Place]) -> Place:
    return min(targets, key=lambda place: (not files.roots.contains(place.path), _is_secondary(files, place), place))


def _name_at(files: Files, place: Place, usual: str) -> str:
    """A name may be an alias of something that is defined under another."""
    definition = files.definition_at(place)
    return definition.name if definition else usual


def _unknown(code: Code, wanted: Wanted) -> ToolError:
    name = ".".join([*wanted.qualifiers, wanted.name])
    where = ""
    if wanted.path:
        line = "" if wanted.line is None else f":{wanted.line + 1}"
        where = f" from {code.files.roots.name(wanted.path)}{line}"
    advice = "Check the name, and give as path a file that defines or uses it. grep finds any text."
    return ToolError(code.credit(f"No definition of {name} was found{where}. {advice}"))
