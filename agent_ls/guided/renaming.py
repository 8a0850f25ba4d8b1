"""The step for renaming a symbol. The model gives the two names, and `rename_symbol` finds the places."""

import asyncio
from dataclasses import replace

from agent_ls.code.files import Symbol
from agent_ls.code.identity import qualified_name
from agent_ls.code.symbols import Ambiguous, Wanted, find_symbol
from agent_ls.errors import ToolError
from agent_ls.guided import editing, files
from agent_ls.guided.locating import ask_which
from agent_ls.guided.steps import Kind, Step
from agent_ls.guided.work import Unanswered, Work
from agent_ls.tools.symbols import RenameSymbol
from agent_ls.wording import listed

_MAX_OFFERED = 10


async def rename(work: Work, step: Step) -> None:
    old, new = step.subject.removesuffix("()"), step.goal.removesuffix("()").rpartition(".")[2]
    if not new or new not in work.request.with_previous:
        raise Unanswered(f"What should `{old}` be called? Please ask again, with the new name.")
    symbol = await _symbol(work, old)
    if symbol is None:
        if await asyncio.to_thread(work.project.matching, old):
            return await files.move(work, replace(step, kind=Kind.MOVE))
        # It may be a key in a file of settings, or a word in a text.
        named = next(iter(work.request.named), "")
        return await editing.edit(work, Step(Kind.EDIT, step.gist, named))
    place = work.project.files.name(symbol.in_the_project)
    result = await work.call(RenameSymbol(symbol=symbol.name, new_name=new, path=place))
    changed = listed(change.path for change in result.changes or ())
    work.say(f"I renamed `{symbol.name}` to `{new}` in {changed}. I ran nothing to test that.")
    return None


async def _symbol(work: Work, name: str) -> Symbol | None:
    """The files that the user has named or has open are asked first what the name means."""
    request = work.request
    hints = [work.project.path(each) for each in (*request.named, request.open_file) if each]
    with work.run.code() as code:
        for path in [*hints, None]:
            try:
                return await find_symbol(code, Wanted.parse(name, path, None))
            except Ambiguous as ambiguous:
                found = ambiguous.candidates[:_MAX_OFFERED]
                labels = {f"{code.files.name(each.place)} {qualified_name(code.files, each)}": each for each in found}
                answer = await ask_which(work, f"Which `{name}` should I rename?", list(labels))
                if answer not in labels:
                    raise Unanswered("That is none of them, so I have renamed nothing.") from None
                return labels[answer]
            except ToolError:
                continue
    return None
