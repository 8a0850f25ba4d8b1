"""Asks language servers, and checks their answers against the index.

A server knows only the files that it has loaded, and says nothing of the others. So each place that spells the name,
and is not in its answer, is put to it by itself.
"""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from agent_ls.code.files import Files, Place, Symbol, real_path
from agent_ls.code.sources.base import Edit, NoAnswer, NotServed, Source, Uses
from agent_ls.code.spellings import Role
from agent_ls.errors import NothingChanged
from agent_ls.ports import LanguageServers
from agent_ls.protocol.code import CodeParams, CodeResult, Span
from agent_ls.wording import one_line

ANSWER_SECONDS = 15
MAX_LOADED_FILES = 200
_POSITIONS_AT_ONCE = 50
_INSIDE_A_WORD = re.compile(r"(?<=\w)(?=\w)")


class ServerSource(Source):
    def __init__(self, files: Files, servers: LanguageServers, name: str, *, is_the_editor: bool = False) -> None:
        super().__init__(files)
        self.name = name
        self._servers, self._is_the_editor = servers, is_the_editor

    async def definitions(self, name: str, places: Sequence[Place]) -> list[list[Place]]:
        return [[edit.start for edit in answer] for answer in await self._ask("definition", places)]

    async def uses(self, symbol: Symbol, spellings: Mapping[Place, Role], seconds: float) -> Uses:
        found = await self._find_references(symbol)
        left_out = [place for place in spellings if place not in found]
        in_code = [place for place in left_out if spellings[place] != "string"]
        # A string may be a type, but only in a file that has the name in code too.
        paths_with_code = {place.path for place in (*in_code, *found)}
        in_strings = [place for place in left_out if spellings[place] == "string" and place.path in paths_with_code]
        targets = await self._probe(symbol.name, [*in_code, *in_strings], seconds)
        if in_code:
            probed = [place.path for place in targets]
            found = await self._find_references(symbol, probed) | await self._declarations(symbol)
        found |= await asyncio.to_thread(self._missed, symbol, found, spellings, targets)
        for place in (place for place in targets if spellings[place] == "member"):
            # From a member that it does not know, pyright goes to the function that it is passed to.
            targets[place] = [each for each in targets[place] if self.files.spells(each, symbol.name)]
        return Uses(found).add_the_rest(spellings, targets)

    async def rename(self, symbol: Symbol, new_name: str, paths: Sequence[Path]) -> list[Edit]:
        (edits,) = await self._ask("rename", [symbol.place], paths, new_name)
        if not edits:
            raise NoAnswer("does not rename")
        if not all(self._covers_the_name(edit, symbol.name) for edit in edits):
            raise NoAnswer("has an older text of the files")
        return edits

    async def _find_references(self, symbol: Symbol, loaded: Sequence[Path] = ()) -> set[Place]:
        (answer,) = await self._ask("references", [symbol.in_the_project], loaded)
        if not answer:  # The definition is a reference too.
            raise NoAnswer(f"does not know {symbol.name}")
        return {symbol.place, *(edit.start for edit in answer if self._is_a_whole_word(edit))}

    def _missed(
        self, symbol: Symbol, found: set[Place], spellings: Mapping[Place, Role], targets: Mapping[Place, list[Place]]
    ) -> set[Place]:
        """Gives the places from which the server goes to the symbol, although it has not listed them."""
        # Other uses may define something else too, as `{ total }` does a property.
        ours = {place for place in found if self.files.definition_at(place) or spellings.get(place) == "import"}
        ours.add(symbol.place)
        ours.update(each for each in set().union(*targets.values()) if self._is_an_installed_copy(each, symbol))
        missed = {place for place in targets if ours.intersection(targets[place])}
        # From the string of an import, a server goes to the start of a file.
        return {place for place in missed if spellings[place] != "string" or symbol.place[1:] != (0, 0)}

    def _is_an_installed_copy(self, place: Place, symbol: Symbol) -> bool:
        """The project's own package may be installed too, and a server may resolve the tests' imports to that."""
        if place.path.parts[-2:] != symbol.place.path.parts[-2:] or self.files.is_ours(place.path):
            return False
        copy, own = self.files.definition_at(place), self.files.definition_at(symbol.place)
        return bool(copy and own and copy.qualified_name == own.qualified_name)

    async def _declarations(self, symbol: Symbol) -> set[Place]:
        """clangd may read a header by itself as another language, and then takes a prototype for another symbol."""
        (targets,) = await self.definitions(symbol.name, [symbol.in_the_project])
        definitions = {place: self.files.definition_at(place) for place in targets}
        return {place for place, each in definitions.items() if each and each.kind == "declaration"}

    async def _probe(self, name: str, places: Iterable[Place], seconds: float) -> dict[Place, list[Place]]:
        by_file = defaultdict(list)
        for place in places:
            by_file[place.path].append(place)
        deadline = time.monotonic() + seconds
        targets: dict[Place, list[Place]] = {}
        for in_a_file in by_file.values():
            for start in range(0, len(in_a_file), _POSITIONS_AT_ONCE):
                if time.monotonic() > deadline:
                    return targets
                some = in_a_file[start : start + _POSITIONS_AT_ONCE]
                try:
                    targets.update(zip(some, await self.definitions(name, some), strict=True))
                except NotServed:
                    targets.update({place: [] for place in some})
        return targets

    async def _ask(
        self,
        question: Literal["definition", "references", "rename"],
        places: Sequence[Place],
        loaded: Sequence[Path] = (),
        new_name: str | None = None,
    ) -> list[list[Edit]]:
        paths = list(dict.fromkeys([places[0].path, *loaded]))[:MAX_LOADED_FILES]
        documents = [self.files.document(path) for path in paths]
        positions = [self.files.position(place) for place in places]
        params = CodeParams(question=question, documents=documents, positions=positions, new_name=new_name)
        try:
            result = await asyncio.wait_for(self._servers.ask_about_code(params), ANSWER_SECONDS)
        except TimeoutError as error:
            raise NoAnswer(f"did not answer within {ANSWER_SECONDS} seconds") from error
        if result and result.server and self._is_the_editor:
            self.name = f"{one_line(result.server, 40)}, in the editor"
        if result and result.refusal:
            raise NothingChanged(f"The rename is refused by {self.name}: {one_line(result.refusal, 500).rstrip('.')}.")
        if result is None or result.answers is None or len(result.answers) != len(places):
            raise NotServed
        return [await asyncio.to_thread(self._as_edits, answer, result) for answer in result.answers]

    def _as_edits(self, spans: Sequence[Span], result: CodeResult) -> list[Edit]:
        edits = []
        for span in spans:
            if path := real_path(span.uri):
                start = self.files.place(path, span.range.start, result.position_encoding)
                end = self.files.place(path, span.range.end or span.range.start, result.position_encoding)
                edits.append(Edit(start, end, span.new_text or ""))
        return list(dict.fromkeys(edits))

    def _old_text(self, edit: Edit) -> str:
        lines = self.files.lines(edit.start.path)[edit.start.line : edit.end.line + 1]
        if not lines:
            return ""
        lines[-1] = lines[-1][: edit.end.column]
        return "\n".join(lines)[edit.start.column :]

    def _covers_the_name(self, edit: Edit, name: str) -> bool:
        """An edit may also only insert, as `old: ` before a shorthand field."""
        is_an_insertion = edit.start == edit.end and edit.start.line < len(self.files.lines(edit.start.path))
        return is_an_insertion or (name in self._old_text(edit) and self._is_a_whole_word(edit))

    def _is_a_whole_word(self, edit: Edit) -> bool:
        """A place in an older text is seldom one in the present text."""
        if not self._old_text(edit).strip() or edit.end.line >= len(lines := self.files.lines(edit.start.path)):
            return False
        return not any(_INSIDE_A_WORD.match(lines[edge.line], edge.column) for edge in (edit.start, edit.end))
