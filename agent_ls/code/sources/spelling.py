"""The last source. It knows names from strings and comments, but not a symbol from its namesakes."""

import asyncio
from collections.abc import Mapping, Sequence

from agent_ls.code.files import Place, Symbol
from agent_ls.code.sources.base import Source, Uses
from agent_ls.code.spellings import Role


class SpellingSource(Source):
    name = "the index, by spelling"
    goes_by_spelling = True

    async def definitions(self, name: str, places: Sequence[Place]) -> list[list[Place]]:
        family = self.files.family(places[0].path)
        paths = [path for path in await self.files.mentioning(name) if self.files.family(path) == family]
        everywhere = await asyncio.to_thread(self.files.defining, paths, name)
        # What a file defines itself is the likelier meaning.
        likely = [place for place in everywhere if place.path == places[0].path] or everywhere
        return [[place] if place in everywhere else likely for place in places]

    async def uses(self, symbol: Symbol, spellings: Mapping[Place, Role], seconds: float) -> Uses:
        in_code = {place for place, role in spellings.items() if role not in ("word", "string")}
        return Uses(in_code, unresolved={place for place, role in spellings.items() if role == "word"})
