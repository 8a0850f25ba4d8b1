"""Finds a symbol's uses."""

import asyncio
from dataclasses import dataclass

from agent_ls.code.code import Code
from agent_ls.code.files import Place
from agent_ls.code.sources.base import Source, Symbol, Uses
from agent_ls.code.spellings import Role

CHECKING_SECONDS = 10


@dataclass(frozen=True)
class Candidates:
    in_code: dict[Place, Role]
    in_strings: list[Place]


async def find_uses(code: Code, symbol: Symbol) -> tuple[Source, Uses]:
    candidates, path = await candidates_for(code, symbol), symbol.in_the_project.path
    return await code.ask(path, lambda source: source.uses(symbol, candidates.in_code, CHECKING_SECONDS))


async def candidates_for(code: Code, symbol: Symbol) -> Candidates:
    """Gives every place that spells the symbol's name in its family of languages. The nearest files come first."""
    files, home = code.files, symbol.in_the_project.path
    paths = [path for path in await files.mentioning(symbol.name) if files.family(path) == files.family(home)]
    paths.sort(key=lambda path: (path != home, -len(set(path.parents).intersection(home.parents))))
    spellings = await asyncio.to_thread(files.spellings, paths, symbol.name)
    return Candidates(
        in_code={place: role for place, role in spellings.items() if role != "string"},
        in_strings=[place for place, role in spellings.items() if role == "string"],
    )
