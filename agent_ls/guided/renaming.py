"""The step for renaming a symbol. The model gives the two names, and `rename_symbol` finds the places."""

import asyncio
from dataclasses import replace

from agent_ls.code.files import Symbol
from agent_ls.code.identity import qualified_name
from agent_ls.code.references import candidates_for, has_several_words, is_unmistakable
from agent_ls.code.symbols import Ambiguous, Wanted, find_symbol
from agent_ls.errors import ToolError
from agent_ls.guided import editing, files
from agent_ls.guided.file_tools import RenameKey, RenameUnmistakable
from agent_ls.guided.locating import ask_which
from agent_ls.guided.project import Project, keys_in
from agent_ls.guided.steps import Kind, Step
from agent_ls.guided.work import GiveUp, Unanswered, Work
from agent_ls.tools.base import Tool
from agent_ls.tools.symbols import RenameSymbol
from agent_ls.wording import listed

_MAX_OFFERED = 10


async def rename(work: Work, step: Step) -> None:
    old, new = step.subject.removesuffix("()"), step.goal.removesuffix("()").rpartition(".")[2]
    if not new or new not in work.request.with_previous:
        raise Unanswered(f"What should `{old}` be called? Please ask again, with the new name.")
    tool = await _tool_for(work, old, new)
    if tool is None:
        return await _rename_something_else(work, step, old)
    changed = listed(change.path for change in (await work.call(tool)).changes or ())
    work.say(f"I renamed `{old}` to `{new}` in {changed}. I ran nothing to test that.")
    if isinstance(tool, RenameKey):
        work.say("I did not look into files that are secret, ignored, generated or very large, such as `.env`.")
    return None


async def _rename_something_else(work: Work, step: Step, old: str) -> None:
    """What is neither a symbol nor a key may be a file, or a word in a text."""
    if await asyncio.to_thread(work.project.matching, old):
        await files.move(work, replace(step, kind=Kind.MOVE))
    else:
        await editing.edit(work, Step(Kind.EDIT, step.gist, next(iter(work.request.named), "")))


async def _tool_for(work: Work, old: str, new: str) -> Tool | None:
    project = work.project
    if await asyncio.to_thread(_is_only_a_key, project, old, new):
        tool = await asyncio.to_thread(RenameKey(key=old, new_name=new).in_its_files, project)
        if not new.isidentifier() and (users := list(filter(project.is_code, tool.paths))):
            raise GiveUp(f"I renamed nothing: `{new}` could not stand as a name in {listed(users)}.")
        return tool
    symbol = await _symbol(work, old)
    if symbol is None:
        return None
    with work.run.code() as code:
        is_plain = await asyncio.to_thread(is_unmistakable, code.files, symbol, await candidates_for(code, symbol))
    tool_type = RenameUnmistakable if is_plain else RenameSymbol
    return tool_type(symbol=symbol.name, new_name=new, path=project.files.name(symbol.in_the_project))


def _is_only_a_key(project: Project, name: str, new_name: str) -> bool:
    """A key of one word may be anything else too, and a new name that is in use would merge two things."""
    texts = {each: text for each in project.names if name in (text := project.searched_text(each))}
    is_a_key = any(name in keys_in(text) and not project.is_code(each) for each, text in texts.items())
    is_defined = project.files.defining(map(project.path, texts), name)
    return is_a_key and has_several_words(name) and not (is_defined or any(new_name in text for text in texts.values()))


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
