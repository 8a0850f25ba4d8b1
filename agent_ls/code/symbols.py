"""Finds the one symbol that a name stands for. The index supplies the places, and a source says what they mean."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent_ls.code.code import Code
from agent_ls.code.files import Files, Place, Symbol
from agent_ls.code.identity import distinct, fitting, holders, is_secondary
from agent_ls.code.sources.base import NotServed, Source, is_resolved
from agent_ls.code.spellings import Role
from agent_ls.errors import ToolError

MAX_NAME_LENGTH = 300
_MAX_FILES_TRIED = 5
_MAX_PLACES_TRIED = 50
_SEPARATOR = re.compile(r"::|->|[.:/]|(?<=\w)#")
_NO_QUALIFIERS = ("self", "this", "cls", "crate", "prototype")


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
            raise ToolError(
                "symbol must be a name, such as total or Cart.total.", "To search for other text, use grep."
            )
        return cls(words[-1], tuple(word for word in words[:-1] if word not in _NO_QUALIFIERS), path, line)


async def find_symbol(code: Code, wanted: Wanted) -> Symbol:
    """Raises `Ambiguous`, or ToolError if there is no such symbol."""
    files = code.files
    paths = await files.mentioning(wanted.name)
    if wanted.path and not wanted.path.is_dir():
        await files.read_as_the_editor_does([wanted.path])
        symbols = await _meanings_in_a_file(code, wanted, wanted.path)
    else:
        symbols = await _meanings_in(code, wanted, [each for each in paths if _is_within(each, wanted.path)])
    if not symbols:
        raise _unknown(code, wanted)
    if len(symbols) > 1:
        raise Ambiguous(symbols)
    return symbols[0]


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


async def _meanings_in(code: Code, wanted: Wanted, paths: list[Path]) -> list[Symbol]:
    files = code.files
    if defined := await asyncio.to_thread(_defined_in, files, paths, wanted):
        return distinct(files, defined)
    # It may be local, inherited or a library's, or be written in a language that only the editor knows.
    spellings = await asyncio.to_thread(files.spellings, paths, wanted.name)
    in_use = dict.fromkeys(place.path for place in _as_written(files, spellings, wanted))
    found = []
    for path in sorted(in_use, key=lambda path: files.language(path) is None)[:_MAX_FILES_TRIED]:
        found += await _meanings_in_a_file(code, wanted, path)
    return distinct(files, found)


async def _meanings_in_a_file(code: Code, wanted: Wanted, path: Path) -> list[Symbol]:
    """A name that is given in full, such as `total` for a function, wins over one that is not, such as a method."""
    files = code.files

    def is_exact(symbol: Symbol) -> bool:
        return holders(files, symbol.place) == wanted.qualifiers

    spellings = await asyncio.to_thread(files.spellings, [path], wanted.name)
    own = [each for each in _defined_in(files, [path], wanted) if wanted.line in (None, each.place.line)]
    if exact := [each for each in own if wanted.line is not None or is_exact(each)]:
        return distinct(files, exact)
    written = (place for place in _as_written(files, spellings, wanted) if wanted.line in (None, place.line))
    uses = [place for place in written if not files.definition_at(place)][:_MAX_PLACES_TRIED]
    if not uses:
        return distinct(files, own)
    source, answers = await _definitions_from(code, wanted.name, uses)
    if source.goes_by_spelling:
        namesakes = fitting(files, answers[0], wanted.qualifiers)
        return distinct(files, [*own, *(Symbol(wanted.name, place) for place in namesakes)])
    resolved = [(use, targets) for use, targets in zip(uses, answers, strict=True) if is_resolved(targets, spellings)]
    found = distinct(files, [*own, *(_symbol_at(files, wanted.name, *each) for each in resolved)])
    return list(filter(is_exact, found)) or found


def _defined_in(files: Files, paths: Sequence[Path], wanted: Wanted) -> list[Symbol]:
    places = fitting(files, files.defining(paths, wanted.name), wanted.qualifiers)
    return [Symbol(wanted.name, place) for place in places]


def _as_written(files: Files, spellings: dict[Place, Role], wanted: Wanted) -> list[Place]:
    """Gives the places in code at which the name has its qualifier, if there is one, before it."""
    places = [place for place, role in spellings.items() if role != "string"]
    if not wanted.qualifiers:
        return places
    before = re.compile(rf"\b{re.escape(wanted.qualifiers[-1])}\W{{1,3}}$")
    return [place for place in places if before.search(files.lines(place.path)[place.line], 0, place.column)]


def _symbol_at(files: Files, name: str, use: Place, targets: Sequence[Place]) -> Symbol:
    """One use may have several definitions, such as overloads. They are then one symbol."""
    place = min(targets, key=lambda each: (not files.is_ours(each.path), is_secondary(files, each), each))
    if not files.is_ours(place.path):
        return Symbol(name, place, use)
    definition = files.definition_at(place)  # The name may be an alias for it.
    return Symbol(definition.name if definition else name, place)


def _is_within(path: Path, folder: Path | None) -> bool:
    return folder is None or folder in path.parents


def _unknown(code: Code, wanted: Wanted) -> ToolError:
    name = ".".join([*wanted.qualifiers, wanted.name])
    where = ""
    if wanted.path:
        line = "" if wanted.line is None else f":{wanted.line + 1}"
        where = f" from {code.files.roots.name(wanted.path)}{line}"
    advice = "Check the name, and give as path a file that defines or uses it. grep finds any text."
    return ToolError(code.credit(f"No definition of {name} was found{where}. {advice}"))
