"""Keeps the renaming of a variable to the functions that the request means."""

import keyword
import re
from functools import reduce

from agent_ls.guided import editing, variables
from agent_ls.guided.following import follow
from agent_ls.guided.outline import outline
from agent_ls.guided.project import Project, whole_word
from agent_ls.guided.work import GiveUp, Work
from agent_ls.workspace.diff import split_lines

_PLACES = re.compile(
    r"(?<!used )\b(?:in|inside|within|of) (?:the )?(?:functions? |methods? )?"
    r"([\w.`()]++(?:(?:, |,? and )[\w.`()]++(?! (?!and|only|please)\w))*+)"
)


async def rename(work: Work, old: str, new: str) -> bool:
    """False if nothing ties the name to certain functions."""
    functions = _named_functions(work.project, work.project.containing(old), work.request.text)
    if functions and re.search(r"\b(?:except|not|apart from)\b", work.request.text, re.IGNORECASE):
        raise GiveUp(f"I have changed nothing. Please name the functions in which to rename {old}.")
    if meant := _variables_meant(work, old, functions):
        await _rename_variables(work, meant, new)
    elif _is_local_elsewhere_too(work.project, old, functions):
        await editing.edit(work)
    else:
        return False
    return True


def _named_functions(project: Project, files: list[str], request: str) -> set[str]:
    """Those that the request gives as the place, each with its class if that is given."""
    places = re.findall(r"(?:\w++\.)?\w++", " ".join(_PLACES.findall(request)))
    defined = {each.name for name in files for each in outline(project.texts[name]) if not each.is_group}
    return {place for place in places if place.rpartition(".")[2] in defined}


def _is_local_elsewhere_too(project: Project, old: str, functions: set[str]) -> bool:
    """In a language other than Python, where only the layout can tell."""
    names, word = {each.rpartition(".")[2] for each in functions}, whole_word(old)
    for file in project.containing(old) if functions else ():
        inside = {number for each in outline(project.texts[file]) if each.name in names for number in each.span}
        lines = enumerate(split_lines(project.texts[file]))
        if inside and not file.endswith(".py") and any(word.search(line) and at not in inside for at, line in lines):
            return True
    return False


def _variables_meant(work: Work, old: str, functions: set[str]) -> list[variables.Variable]:
    everywhere = work.project.containing(old)
    files = [name for name in work.request.targets or everywhere if name in everywhere]
    found = variables.called(old, work.project, files)
    if functions:
        return [each for each in found if functions & {each.function.name, each.function.dotted_name}]
    is_called_so = re.search(r"\b(?:parameter|param|argument|arg|local)\b", work.request.text, re.IGNORECASE)
    return found if is_called_so and len(found) == 1 else []


async def _rename_variables(work: Work, meant: list[variables.Variable], new: str) -> None:
    texts, old = work.project.texts, meant[0].name
    for each in meant:
        if each.clashes(texts[each.function.file], new) or keyword.iskeyword(new):
            raise GiveUp(f"I did not rename {old}: {new} means something else in {each.function.name}.")
    if not all(each.is_plain(texts[each.function.file]) for each in meant):
        return await editing.edit(work)

    def renamed(name: str, text: str) -> str:
        return reduce(lambda text, each: each.renamed(name, text, new), meant, text)

    users = [name for name in work.project.containing(old) if name not in work.request.spared]
    changed = await follow(work, users, renamed)
    functions = ", ".join(dict.fromkeys(each.function.name for each in meant))
    work.voice.say(f"I renamed {old} of {functions} to {new} in {', '.join(changed)}.")
    if left := [name for name in users if any(each.may_be_passed_in(name, texts[name]) for each in meant)]:
        work.voice.say(f"Please check the calls with {old}= in {', '.join(left)}: I cannot tell what they call.")
    return None
