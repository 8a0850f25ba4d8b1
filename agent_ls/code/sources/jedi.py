"""Asks jedi about Python. It runs in a process of its own, which can be ended, and runs none of the project's code."""

import asyncio
import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE

from agent_ls import posix
from agent_ls.cancelling import to_the_end
from agent_ls.code.files import Files, Place, Symbol
from agent_ls.code.identity import holders
from agent_ls.code.sources.base import NoAnswer, Source, Uses
from agent_ls.code.spellings import Role
from agent_ls.store.scratch import Scratch

START_SECONDS = 15
"""It has this long beyond the time that its questions get."""
_DEFINITIONS_SECONDS = 5
_WORKER = Path(__file__).with_name("jedi_worker.py")


class JediSource(Source):
    name = "jedi"

    def __init__(self, files: Files, scratch: Scratch) -> None:
        super().__init__(files)
        self._scratch = scratch

    async def definitions(self, name: str, places: Sequence[Place]) -> list[list[Place]]:
        roles = await asyncio.to_thread(self.files.spellings, [places[0].path], name)
        targets = await self._resolve(name, places, roles, _DEFINITIONS_SECONDS)
        # From a method's own name, jedi goes on to the one that it overrides.
        return [[place] if self.files.definition_at(place) else targets.get(place, []) for place in places]

    async def uses(self, symbol: Symbol, spellings: Mapping[Place, Role], seconds: float) -> Uses:
        """jedi's own search for references stops after 30 files, so each place is resolved instead."""
        in_code = [place for place, role in spellings.items() if role != "string"]
        places = list(dict.fromkeys([symbol.in_the_project, *in_code]))
        definition = self.files.definition_at(symbol.place)
        is_a_method = definition is not None and definition.kind == "method"
        targets = await self._resolve(symbol.name, places, spellings, seconds, with_its_file=not is_a_method)
        if is_a_method:  # A property's setter is in the same class.
            own = self.files.defining([symbol.place.path], symbol.name)
            targets[places[0]] += [place for place in own if not self._has_several_owners([place, symbol.place])]
        # A call on either of two unrelated classes does not make their methods one.
        members = (place for place in targets if spellings.get(place) == "member" and place != places[0])
        shared = {place for place in members if self._has_several_owners(targets[place])}
        connected = _connected(symbol.place, {place: targets[place] for place in targets if place not in shared})
        found = {place for place in connected if self.files.spells(place, symbol.name)}
        for place in shared:
            if found.issuperset(targets[place]):
                found.add(place)
            elif found.intersection(targets[place]):
                targets[place] = []
        return Uses(found).add_the_rest(spellings, targets)

    def _has_several_owners(self, definitions: Iterable[Place]) -> bool:
        """A module and its stub are one owner."""
        return len({(place.path.stem, holders(self.files, place)) for place in definitions}) > 1

    async def _resolve(
        self,
        name: str,
        places: Sequence[Place],
        roles: Mapping[Place, Role],
        seconds: float,
        *,
        with_its_file: bool = False,
    ) -> dict[Place, list[Place]]:
        files, unsaved = self.files, self.files.unsaved
        paths = {*await files.mentioning(name), *unsaved, *(place.path for place in places)}
        texts = {path: files.text(path) for path in paths if files.family(path) == "python"}
        root = next((root for root in files.roots.folders if root in places[0].path.parents), files.roots.primary)
        job = {
            "root": str(root),
            "cache": str(self._scratch.folder("jedi")),
            "texts": {str(path): text for path, text in texts.items()},
            "preload": [str(path) for path, text in texts.items() if path in unsaved or not text.isascii()],
            "name": name,
            "places": [[str(place.path), place.line, place.column, roles.get(place) == "quoted"] for place in places],
            "seconds": seconds,
            "withItsFile": with_its_file,
        }
        answers = json.loads(await _run_worker(json.dumps(job).encode(), seconds + START_SECONDS))
        found = ([Place(Path(path).resolve(), line, column) for path, line, column in answer] for answer in answers)
        return dict(zip(places, found, strict=False))  # It stops when the time is up.


async def _run_worker(job: bytes, seconds: float) -> bytes:
    # With -P, and outside the workspace, nothing of the project's can be imported in place of jedi.
    command = (sys.executable, "-P", "-E", str(_WORKER))
    process = await posix.start_in_own_session(*command, cwd="/", stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    try:
        with posix.ending_with_us(process.pid):
            output, _ = await asyncio.wait_for(process.communicate(job), seconds)
    except TimeoutError as error:
        raise NoAnswer(f"did not answer within {seconds:g} seconds") from error
    finally:
        if process.returncode is None:
            posix.signal_group(process.pid, posix.KILL)
            await to_the_end(process.communicate())
    if process.returncode:
        raise NoAnswer(f"ended with exit code {process.returncode}")
    return output


def _connected(start: Place, targets: Mapping[Place, Iterable[Place]]) -> set[Place]:
    """A variable that is assigned twice has two definitions. They are one symbol if any use may mean either."""
    neighbours = defaultdict(set)
    for place, its_targets in targets.items():
        for target in its_targets:
            neighbours[place].add(target)
            neighbours[target].add(place)
    found, waiting = {start}, [start]
    while waiting:
        new = neighbours[waiting.pop()] - found
        found |= new
        waiting += new
    return found
