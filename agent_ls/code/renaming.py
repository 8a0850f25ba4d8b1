"""Works out the rename of a symbol as one change, and says what it leaves for someone to check."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

from agent_ls.code.code import Code
from agent_ls.code.files import Files
from agent_ls.code.references import candidates_for, likely_uses, places_in_words
from agent_ls.code.sources.base import Edit, Source, Symbol, Uses
from agent_ls.code.symbols import MAX_NAME_LENGTH, qualified_name
from agent_ls.code.syntax import syntax_errors
from agent_ls.errors import NothingChanged
from agent_ls.ports import Splice
from agent_ls.wording import listed, plural
from agent_ls.workspace.change import Change, FileChange
from agent_ls.workspace.text import apply_splices

CHECKING_SECONDS = 40


async def plan_rename(code: Code, symbol: Symbol, new_name: str) -> Change:
    files = code.files
    await asyncio.to_thread(_require_renamable, files, symbol, new_name)
    candidates = await candidates_for(code, symbol)

    async def question(source: Source) -> tuple[Uses, list[Edit]]:
        uses = await source.uses(symbol, candidates, CHECKING_SECONDS)
        _require_ours(files, symbol, [place.path for place in uses.found if files.definition_at(place)])
        return uses, await source.rename(symbol, new_name, uses)

    source, (uses, edits) = await code.ask(symbol.place.path, question)
    origin = code.credit(f"The {plural(len(edits), 'place')} came from {source.name}.")
    # Left as they are, these would break the code. But only the user can vouch for them.
    keeps_an_alias = any(edit.text != new_name for edit in edits)
    guessed = set() if keeps_an_alias else await asyncio.to_thread(likely_uses, files, symbol, uses, candidates)
    uses.unresolved -= guessed
    edits += [Edit.of_a_name(place, symbol.name, new_name) for place in guessed]
    by_file: dict[Path, list[Edit]] = defaultdict(list)
    for edit in sorted(edits):
        by_file[edit.start.path].append(edit)
    _require_ours(files, symbol, by_file)
    paths = sorted(by_file, key=lambda path: path != symbol.place.path)
    changes = [await _file_change(files, path, by_file[path], new_name) for path in paths]
    warnings = await asyncio.to_thread(_doubts, files, symbol, new_name, source, uses, edits)
    if guessed:
        places = places_in_words(files, guessed)
        warnings.insert(
            0, f"These places are renamed by spelling, because {source.name} cannot resolve them: {places}."
        )
    if in_strings := [place for place, role in candidates.items() if role == "string" and place not in uses.found]:
        warnings.append(f"Strings are left alone, and these may name it: {places_in_words(files, in_strings)}.")
    return Change(
        tuple(changes),
        origin=origin,
        warnings=tuple(warnings),
        is_unverified=source.goes_by_spelling or bool(guessed or uses.unchecked),
    )


def _require_renamable(files: Files, symbol: Symbol, new_name: str) -> None:
    if new_name == symbol.name:
        raise NothingChanged(f"It is called {new_name} already.")
    if len(new_name) > MAX_NAME_LENGTH or not _looks_like_a_name(new_name, files.family(symbol.place.path)):
        raise NothingChanged(f"{new_name!r} is not a name.", "Give the new name alone, without a class or a module.")
    _require_ours(files, symbol, [symbol.place.path])
    if not files.spells(symbol.place, symbol.name):
        raise NothingChanged(f"{symbol.name} is a module, or is made by other code.", "To move a file, use rename.")
    namesakes = (Symbol(new_name, place) for place in files.defining([symbol.place.path], new_name))
    wanted = qualified_name(files, Symbol(new_name, symbol.place))
    if taken := next((each for each in namesakes if qualified_name(files, each) == wanted), None):
        raise NothingChanged(f"{wanted} exists already, at {files.name(taken.place)}.", "Choose another name.")


def _looks_like_a_name(name: str, family: str) -> bool:
    """The grammar has the last word, when the result is parsed."""
    patterns = {"shell": r"[\w-]+", "ruby": r"[@$]*\w+[?!]?", "javascript": r"#?[\w$]+", "python": r"\w+"}
    return not name[:1].isdigit() and re.fullmatch(patterns.get(family, r"[\w$]+"), name) is not None


def _require_ours(files: Files, symbol: Symbol, paths: Iterable[Path]) -> None:
    ours = set(files.paths)
    if foreign := [files.roots.name(path) for path in paths if str(path) not in ours]:
        raise NothingChanged(
            f"{symbol.name} also belongs to {listed(dict.fromkeys(foreign), 3)}, which is ignored by git or is not in "
            "the project, so it cannot be renamed."
        )


async def _file_change(files: Files, path: Path, edits: Sequence[Edit], new_name: str) -> FileChange:
    name = files.roots.name(path)
    before, text = await files.workspace.read_text(path)
    if text != files.text(path):
        raise NothingChanged(f"{name} changed meanwhile.", "Try again.")
    starts = [0, *accumulate(len(line) + 1 for line in files.lines(path))]
    splices = [
        Splice(starts[start.line] + start.column, starts[end.line] + end.column, new) for start, end, new in edits
    ]
    if any(first.end > second.start for first, second in pairwise(splices)):
        raise NothingChanged(f"The edits for {name} overlap.")
    renamed = apply_splices(text, splices)

    def checked() -> FileChange:
        errors = syntax_errors(path, renamed)
        if errors and len(errors) > len(syntax_errors(path, text)):
            cause = f"{new_name} would not be valid at {errors[0].describe(files.roots)}."
            raise NothingChanged(cause, "Choose another name.")
        return FileChange(path, before, before.with_text(renamed))

    return await asyncio.to_thread(checked)


def _doubts(files: Files, symbol: Symbol, new_name: str, source: Source, uses: Uses, edits: list[Edit]) -> list[str]:
    old, doubts = symbol.name, []
    paths = list(dict.fromkeys(edit.start.path for edit in edits))
    if source.goes_by_spelling:
        doubts.append(f"This rename is by spelling: it changes every {old} in code, whatever it means.")
        if len(defined := files.defining(paths, old)) > 1:
            doubts.append(f"It renames all these definitions: {places_in_words(files, defined)}.")
    edited = {edit.start for edit in edits}
    if kept := [place for place in uses.found - edited if files.spells(place, old)]:
        doubts.append(f"These places keep the old name, through an alias: {places_in_words(files, kept)}.")
    if uses.unresolved:
        places = places_in_words(files, uses.unresolved)
        doubts.append(f"These places spell {old}, and stay as they are, because their meaning is not known: {places}.")
    if uses.unchecked:
        places = places_in_words(files, uses.unchecked)
        doubts.append(f"There was no time to check these places, which spell {old} and stay as they are: {places}.")
    if in_use := [place for place, role in files.spellings(paths, new_name).items() if role != "string"]:
        doubts.append(f"{new_name} is in use already, and one may hide the other: {places_in_words(files, in_use)}.")
    if symbol.place.path.stem == old:
        doubts.append(f"The file {files.roots.name(symbol.place.path)} keeps its name.")
    return doubts
