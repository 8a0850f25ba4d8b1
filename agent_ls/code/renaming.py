"""Works out the rename of a symbol as one change."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

from agent_ls.code.code import Code
from agent_ls.code.files import Files, Place, Symbol
from agent_ls.code.references import candidates_for, likely_uses, uses_by
from agent_ls.code.rename_checks import Rename, require_no_clash, require_ours, require_renamable, warnings_about
from agent_ls.code.sources.base import Edit, Source
from agent_ls.code.spellings import Role
from agent_ls.code.syntax import syntax_errors
from agent_ls.errors import NothingChanged
from agent_ls.ports import Splice
from agent_ls.wording import plural
from agent_ls.workspace.change import Change, FileChange
from agent_ls.workspace.text import apply_splices

CHECKING_SECONDS = 40


async def plan_rename(code: Code, symbol: Symbol, new_name: str) -> Change:
    files = code.files
    await asyncio.to_thread(require_renamable, files, symbol, new_name)
    candidates = await candidates_for(code, symbol)
    source, rename = await code.ask(symbol.place.path, lambda source: _rename_by(source, symbol, new_name, candidates))
    by_file: dict[Path, list[Edit]] = defaultdict(list)
    for edit in sorted(rename.edits, key=lambda edit: (edit.start.path != symbol.place.path, edit)):
        by_file[edit.start.path].append(edit)
    require_ours(files, symbol, by_file)
    await asyncio.to_thread(require_no_clash, files, rename)
    changes = [await _file_change(files, path, edits, new_name) for path, edits in by_file.items()]
    count = len(rename.edits) - len(rename.guessed)
    return Change(
        tuple(changes),
        origin=code.credit(f"The {plural(count, 'place')} came from {source.name}."),
        renamed=(symbol.name, new_name),
        warnings=tuple(await asyncio.to_thread(warnings_about, files, rename, await files.mentioning(symbol.name))),
        is_unverified=source.goes_by_spelling or bool(rename.guessed or rename.uses.unchecked),
    )


async def _rename_by(source: Source, symbol: Symbol, new_name: str, candidates: Mapping[Place, Role]) -> Rename:
    files, old = source.files, symbol.name
    uses = await uses_by(source, symbol, candidates, CHECKING_SECONDS)
    require_ours(files, symbol, [place.path for place in uses.found if files.definition_at(place)])

    def is_in_a_comment(edit: Edit) -> bool:
        return edit.text == new_name and edit.start not in candidates and edit.start not in uses.found

    paths = [place.path for place in candidates if place in uses.found]
    edits = [edit for edit in await source.rename(symbol, new_name, paths) if not is_in_a_comment(edit)]
    edited = {edit.start for edit in edits}
    uses.include(edited)
    guessed: set[Place] = set()
    # Where a server keeps the old name, as in `export { new as old }`, the uses that it has left may need that name.
    if all(edit.text == new_name for edit in edits):
        guessed = await asyncio.to_thread(likely_uses, files, symbol, uses, candidates)
        uses.include(guessed)
        # A use that goes by an alias does not spell the name.
        edits += [Edit.of_a_name(place, old, new_name) for place in uses.found - edited if files.spells(place, old)]
    return Rename(symbol, new_name, source, candidates, uses, edits, guessed)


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
