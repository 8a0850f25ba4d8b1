"""Says when a rename must not be made, and what one leaves for someone to check."""

import keyword
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent_ls.code.files import Files, Place, Symbol
from agent_ls.code.identity import holders
from agent_ls.code.references import places_in_words
from agent_ls.code.sources.base import Edit, Source, Uses
from agent_ls.code.spellings import Role
from agent_ls.code.symbols import MAX_NAME_LENGTH
from agent_ls.errors import NothingChanged
from agent_ls.wording import listed

_NAMES = {"shell": r"[\w-]+", "ruby": r"[@$]*\w+[?!]?", "javascript": r"#?[\w$]+", "python": r"\w+"}
_STANDS_ALONE = ("name", "import")


@dataclass(frozen=True)
class Rename:
    symbol: Symbol
    new_name: str
    source: Source
    candidates: Mapping[Place, Role]
    uses: Uses
    edits: list[Edit]
    guessed: set[Place]
    """The source could not resolve these places, and they are renamed by spelling."""

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys(edit.start.path for edit in self.edits))


def require_renamable(files: Files, symbol: Symbol, new_name: str) -> None:
    if new_name == symbol.name:
        raise NothingChanged(f"It is called {new_name} already.")
    if not _looks_like_a_name(new_name, files.family(symbol.place.path)):
        advice = "Give the new name alone, without a class or a module, and no keyword."
        raise NothingChanged(f"{new_name[:MAX_NAME_LENGTH]!r} is not a name.", advice)
    require_ours(files, symbol, [symbol.place.path])
    if not files.spells(symbol.place, symbol.name):
        raise NothingChanged(f"{symbol.name} is a module, or is made by other code.", "To move a file, use rename.")
    for place in files.defining([symbol.place.path], new_name):
        if holders(files, place) == holders(files, symbol.place):
            raise _taken(files, new_name, place)


def require_ours(files: Files, symbol: Symbol, paths: Iterable[Path]) -> None:
    if foreign := dict.fromkeys(files.roots.name(path) for path in paths if not files.is_ours(path)):
        where = "which is ignored by git or is not in the project"
        raise NothingChanged(f"{symbol.name} also belongs to {listed(foreign, 3)}, {where}, so it cannot be renamed.")


def require_no_clash(files: Files, rename: Rename) -> None:
    """Where both names stand by themselves in one scope, one would hide the other."""
    home, definition = rename.symbol.place, files.definition_at(rename.symbol.place)
    if definition and definition.within:  # A member is reached through its owner.
        return
    alone = [edit.start for edit in rename.edits if rename.candidates.get(edit.start) in _STANDS_ALONE]
    imports = [place for place in alone if place.path == home.path and rename.candidates[place] == "import"]
    if imports and files.family(home.path) == "python":
        cause = f"{rename.symbol.name} is also imported, at {files.name(imports[0])}."
        raise NothingChanged(cause, "Use edit_file.")
    paths = dict.fromkeys(place.path for place in alone)
    taken = {place: role for place, role in files.spellings(paths, rename.new_name).items() if role in _STANDS_ALONE}
    scopes = {(place.path, files.around(place)) for place in alone} if taken else set()
    for place, role in taken.items():
        other = files.definition_at(place)
        if other and other.within:
            continue
        is_of_the_file = definition is not None and (other is not None or role == "import")
        if is_of_the_file or (place.path, files.around(place)) in scopes:
            raise _taken(files, rename.new_name, place)


def warnings_about(files: Files, rename: Rename, mentioning: Sequence[Path]) -> list[str]:
    old, new, uses = rename.symbol.name, rename.new_name, rename.uses
    warnings = []

    def warn(text: str, places: Iterable[Place]) -> None:
        if named := places_in_words(files, places):
            warnings.append(f"{text}: {named}.")

    if rename.source.goes_by_spelling:
        warnings.append(f"This rename is by spelling: it changes each {old} that the grammar sees, whatever it means.")
        defined = files.defining(rename.paths, old)
        warn("It renames all these definitions", defined if len(defined) > 1 else ())
    warn(f"These places are renamed by spelling, because {rename.source.name} cannot resolve them", rename.guessed)
    kept = (place for place in uses.found.difference(edit.start for edit in rename.edits) if files.spells(place, old))
    warn("These uses keep the old name, which is right only if it is still exported", kept)
    warn(f"These places spell {old}, and stay as they are, because their meaning is not known", uses.unresolved)
    warn(f"There was no time to check these places, which spell {old} and stay as they are", uses.unchecked)
    in_use = (place for place, role in files.spellings(rename.paths, new).items() if role in _STANDS_ALONE)
    warn(f"{new} is in use already, and one may hide the other", in_use)
    strings = (place for place, role in rename.candidates.items() if role == "string" and place not in uses.found)
    warn("Strings are left alone, and these may name it", strings)
    warn("These are taken for namesakes, and stay as they are", uses.namesakes)
    if others := _other_kinds_of_file(files, rename, mentioning):
        warnings.append(f"Files of other kinds have the name too, and stay as they are: {listed(others)}.")
    if rename.symbol.place.path.stem == old:
        warnings.append(f"The file {files.roots.name(rename.symbol.place.path)} keeps its name.")
    return warnings


def _other_kinds_of_file(files: Files, rename: Rename, mentioning: Sequence[Path]) -> list[str]:
    """A template, a notebook or a page of the manual may use it."""
    word = re.compile(rf"(?<!\w){re.escape(rename.symbol.name)}(?!\w)")
    family, changed = files.family(rename.symbol.place.path), set(rename.paths)
    others = (path for path in mentioning if files.family(path) != family and path not in changed)
    return [files.roots.name(path) for path in others if word.search(files.text(path))]


def _looks_like_a_name(name: str, family: str) -> bool:
    """The grammar has the last word, when the result is parsed."""
    if len(name) > MAX_NAME_LENGTH or name[:1].isdigit() or (family == "python" and keyword.iskeyword(name)):
        return False
    return re.fullmatch(_NAMES.get(family, r"[\w$]+"), name) is not None


def _taken(files: Files, name: str, place: Place) -> NothingChanged:
    return NothingChanged(f"{name} is taken already, at {files.name(place)}.", "Choose another name.")
