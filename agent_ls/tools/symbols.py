"""These tools take a symbol by its name."""

import asyncio
import os
import re
from abc import abstractmethod

from agent_ls.code.code import Code
from agent_ls.code.files import Files, Place, Symbol
from agent_ls.code.identity import qualified_name
from agent_ls.code.libraries import may_be_shown
from agent_ls.code.references import find_uses, places_in_words
from agent_ls.code.renaming import plan_rename
from agent_ls.code.sources.base import Source, Uses
from agent_ls.code.symbols import Ambiguous, Wanted, find_symbol, further_definitions
from agent_ls.errors import NothingChanged, ToolError
from agent_ls.permissions.needs import Category
from agent_ls.tools.base import ChangingTool, DirectTool, Outcome, Tool, ToolContext
from agent_ls.tools.matching import MAX_SHOWN_LENGTH, around_column
from agent_ls.tools.read_file import is_too_long, numbered
from agent_ls.tools.showing import Showing
from agent_ls.wording import listed, plural
from agent_ls.workspace.change import Change

MAX_CANDIDATES = 30
MAX_DEFINITIONS = 3
MAX_DEFINITION_LINES = 200
MAX_REFERENCES = 200
_ROOM_FOR_REMARKS = 500
_PATH_AND_LINE = re.compile(r"(.+?):(\d{1,9})(?::\d+)?")


class _SymbolTool(Tool):
    is_extra = True

    symbol: str
    path: str | None = None

    @property
    def subject(self) -> str:
        return " ".join(filter(None, (self.symbol, self.path)))

    async def _find(self, code: Code) -> Symbol:
        """Raises `Ambiguous`, or ToolError."""
        workspace, roots = code.files.workspace, code.files.roots
        name, line = self.path, None
        if name and not os.path.lexists(roots.anchored(name)) and (match := _PATH_AND_LINE.fullmatch(name)):
            name, line = match[1], int(match[2]) - 1
        path = roots.resolve(name) if name else None
        if path and not await workspace.exists(path):
            raise ToolError(f"{name} does not exist.", "Call again without path, and the whole project is searched.")
        if path and not may_be_shown(path, roots):
            raise ToolError(f"{name} looks like a secret, so it is not searched.")
        return await find_symbol(code, Wanted.parse(self.symbol, path, line))

    def _candidates(self, files: Files, ambiguous: Ambiguous) -> str:
        found = ambiguous.candidates
        lines = [f"{self.symbol} has {len(found)} meanings:"]
        lines += [_heading(files, symbol) for symbol in found[:MAX_CANDIDATES]]
        if len(found) > MAX_CANDIDATES:
            lines.append(
                f"And {len(found) - MAX_CANDIDATES} more. A folder as path, or a name with its class, narrows it."
            )
        return "\n".join([*lines, "[Call again with one of these places as path, with its line.]"])


class _ReadingSymbolTool(_SymbolTool, DirectTool):
    category = Category.FILESYSTEM_READ
    call_kind = "search"

    async def run(self, context: ToolContext) -> Outcome:
        with context.code() as code:
            try:
                symbol = await self._find(code)
            except Ambiguous as ambiguous:
                headline = plural(len(ambiguous.candidates), "candidate")
                return Outcome(self._candidates(code.files, ambiguous), headline=headline)
            return await self._answer(code, symbol, Showing(context.output_limit - _ROOM_FOR_REMARKS))

    @abstractmethod
    async def _answer(self, code: Code, symbol: Symbol, showing: Showing) -> Outcome: ...


class FindDefinition(_ReadingSymbolTool):
    """Show the definition of a symbol, such as total or Cart.total.
    To choose among namesakes, add as path a file that defines or uses it, or file:line."""

    name = "find_definition"
    call_label = "Looking up"

    async def _answer(self, code: Code, symbol: Symbol, showing: Showing) -> Outcome:
        files = code.files
        source, others = await further_definitions(code, symbol)
        for place in [symbol.place, *others][:MAX_DEFINITIONS]:
            await asyncio.to_thread(_show_definition, files, Symbol(symbol.name, place), showing)
        showing.add(_credit(code, source))
        return showing.outcome(f"{files.name(symbol.place)}, from {source.name}")


class FindReferences(_ReadingSymbolTool):
    """List the uses of a symbol, without its namesakes. Give path only to choose among those."""

    name = "find_references"
    call_label = "Finding the uses of"

    async def _answer(self, code: Code, symbol: Symbol, showing: Showing) -> Outcome:
        source, uses = await find_uses(code, symbol)
        count = await asyncio.to_thread(_show_uses, code.files, symbol, uses, showing)
        if unsure := uses.unresolved | uses.unchecked:
            places = places_in_words(code.files, unsure)
            showing.add(f"[The name is also at {places}. It is not known what it means there.]")
        showing.add(_credit(code, source))
        return showing.outcome(f"{plural(count, 'reference')}, from {source.name}")


class RenameSymbol(_SymbolTool, ChangingTool):
    """Rename a symbol wherever the code uses it, with no need to read those files.
    Give path only to choose among namesakes."""

    name = "rename_symbol"
    category = Category.FILESYSTEM_WRITE
    call_kind = "edit"
    call_label = "Renaming"

    new_name: str

    @property
    def subject(self) -> str:
        return f"{self.symbol} to {self.new_name}"

    async def propose(self, context: ToolContext) -> Change:
        with context.code() as code:
            try:
                symbol = await self._find(code)
            except Ambiguous as ambiguous:
                raise ToolError(f"Nothing was changed. {self._candidates(code.files, ambiguous)}") from ambiguous
            if symbol.name != Wanted.parse(self.symbol, None, None).name:
                cause = f"{self.symbol} is another name for {_heading(code.files, symbol)}."
                raise NothingChanged(cause, "Rename that by its own name, or change the alias with edit_file.")
            return await plan_rename(code, symbol, self.new_name.strip())


def _credit(code: Code, source: Source) -> str:
    caveat = ", so namesakes are not told apart" if source.goes_by_spelling else ""
    return f"[{code.credit(f'Answered by {source.name}{caveat}.')}]"


def _heading(files: Files, symbol: Symbol) -> str:
    definition = files.definition_at(symbol.place)
    kind = f"{definition.kind} " if definition else ""
    return f"{files.name(symbol.place)} {kind}{qualified_name(files, symbol)}"


def _show_definition(files: Files, symbol: Symbol, showing: Showing) -> None:
    path = symbol.place.path
    if not may_be_shown(path, files.roots):
        showing.add(f"{files.name(symbol.place)} is a secret file or lies outside the workspace, so it is not shown.")
        return
    showing.add(_heading(files, symbol))
    definition, lines = files.definition_at(symbol.place), files.lines(path)
    wanted = definition.lines if definition else _lines_near(files, symbol.place)
    for line in wanted:
        entry = numbered(line + 1, lines[line])
        if line - wanted.start == MAX_DEFINITION_LINES or not showing.fits(entry):
            showing.add(f"[It goes on to line {wanted.stop}. For the rest, call read_file with offset={line + 1}.]")
            return
        showing.add(entry)
        if files.roots.contains(path) and not is_too_long(lines[line]):
            showing.count_as_read(path, files.text(path), [line])


def _lines_near(files: Files, place: Place) -> range:
    """A local variable has its one line. Without a grammar, it is not known where a definition ends."""
    count = 1 if files.around(place) else 20
    return range(max(place.line, 0), min(place.line + count, len(files.lines(place.path))))


def _show_uses(files: Files, symbol: Symbol, uses: Uses, showing: Showing) -> int:
    """Returns how many lines use the symbol."""
    showing.add(f"Uses of {_heading(files, symbol)}:")
    by_line = {place[:2]: place for place in sorted(uses.found, reverse=True) if files.is_ours(place.path)}
    places = sorted(by_line.values(), key=lambda place: (place.path != symbol.place.path, place))
    last_path = None
    for count, place in enumerate(places):
        line = files.lines(place.path)[place.line]
        entry = f"  {place.line + 1}{_where(files, place)}: {around_column(line, place.column)}"
        entries = [entry] if place.path == last_path else [files.roots.name(place.path), entry]
        if count == MAX_REFERENCES or not showing.fits(*entries):
            rest = listed(dict.fromkeys(files.roots.name(each.path) for each in places[count:]))
            showing.add(f"[And {len(places) - count} more, in {rest}.]")
            break
        showing.add(*entries)
        whole_lines = [place.line] if len(line) <= MAX_SHOWN_LENGTH else []
        showing.count_as_read(place.path, files.text(place.path), whole_lines)
        last_path = place.path
    return len(places)


def _where(files: Files, place: Place) -> str:
    if definition := files.definition_at(place):
        return f", {'declares' if definition.kind == 'declaration' else 'defines'} {definition.qualified_name}"
    around = files.around(place)
    return f", in {around.qualified_name}" if around else ""
