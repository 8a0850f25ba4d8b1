"""Finds a symbol's uses."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from agent_ls.code.code import Code
from agent_ls.code.files import Files, Place, Symbol
from agent_ls.code.inheritance import shared_by_inheritance
from agent_ls.code.sources.base import Source, Uses
from agent_ls.code.spellings import Role
from agent_ls.wording import listed, plural

CHECKING_SECONDS = 10
_MAX_NAMED_FILES = 20
_MAX_NAMED_LINES = 8
_SEVERAL_WORDS = re.compile(r"[^\W_]_+[^\W_]|[a-z][A-Z]")


async def find_uses(code: Code, symbol: Symbol) -> tuple[Source, Uses]:
    candidates, path = await candidates_for(code, symbol), symbol.in_the_project.path
    return await code.ask(path, lambda source: uses_by(source, symbol, candidates, CHECKING_SECONDS))


async def uses_by(source: Source, symbol: Symbol, candidates: Mapping[Place, Role], seconds: float) -> Uses:
    uses = await source.uses(symbol, candidates, seconds)
    deadline = time.monotonic() + seconds
    while inherited := await shared_by_inheritance(source.files, uses.found, sorted(uses.namesakes)):
        if time.monotonic() > deadline:
            uses.namesakes.difference_update(inherited)
            uses.unchecked.update(inherited)
        else:
            further = await source.uses(Symbol(symbol.name, inherited[0]), candidates, seconds)
            uses.include({inherited[0], *further.found})
    return uses


async def candidates_for(code: Code, symbol: Symbol) -> dict[Place, Role]:
    """Gives every place that spells the symbol's name in its family of languages. The nearest files come first."""
    files, home = code.files, symbol.in_the_project.path
    paths = [path for path in await files.mentioning(symbol.name) if files.family(path) == files.family(home)]
    paths.sort(key=lambda path: (path != home, -len(set(path.parents).intersection(home.parents))))
    return await asyncio.to_thread(files.spellings, paths, symbol.name)


def likely_uses(files: Files, symbol: Symbol, uses: Uses, candidates: Mapping[Place, Role]) -> set[Place]:
    """Gives those unresolved places that most likely mean the symbol, because nothing else is known by its name.

    After a dot, a plain word such as `get` may still be any library's. A name of several words seldom is.
    """
    definition = files.definition_at(symbol.place)
    defined = files.defining(dict.fromkeys(place.path for place in candidates), symbol.name)
    if definition is None or uses.namesakes or not uses.found.issuperset(defined):
        return set()
    roles = set() if definition.within else {"name", "import"}
    if has_several_words(symbol.name):
        roles.add("member")
    return {place for place in uses.unresolved if candidates[place] in roles}


def has_several_words(name: str) -> bool:
    return bool(_SEVERAL_WORDS.search(name))


def is_unmistakable(files: Files, symbol: Symbol, candidates: Mapping[Place, Role]) -> bool:
    """Says whether spelling alone finds a symbol's uses: it is defined once, and no place could mean a library's."""
    defined = files.defining(dict.fromkeys(place.path for place in candidates), symbol.name)
    definitions = [each for each in map(files.definition_at, defined) if each and each.kind != "declaration"]
    roles = {"name", "import", "member"} if has_several_words(symbol.name) else {"name", "import"}
    return len(definitions) == 1 and not definitions[0].within and roles.issuperset(candidates.values())


def places_in_words(files: Files, places: Iterable[Place]) -> str:
    lines: dict[Path, list[str]] = defaultdict(list)
    for path, line in sorted({place[:2] for place in places}):
        lines[path].append(str(line + 1))
    named = [f"{files.roots.name(path)}:{listed(numbers, _MAX_NAMED_LINES)}" for path, numbers in lines.items()]
    rest = len(named) - _MAX_NAMED_FILES
    return "; ".join(named[:_MAX_NAMED_FILES]) + (f"; and {plural(rest, 'more file')}" if rest > 0 else "")
