"""The step for deleting files and folders."""

import re
from functools import partial

from agent_ls.guided import editing, subjects, usage
from agent_ls.guided.following import follow
from agent_ls.guided.orders import END, FILES, Orders
from agent_ls.guided.project import is_prose
from agent_ls.guided.references import after_deletion
from agent_ls.guided.work import GiveUp, Refused, Work

_VERB = r"\b(?:delete|remove|drop|erase|rm|trash|nuke|ditch|rid of|throw (?:away|out)|(?:no longer|don['’]?t|not) need)"
_ADJECTIVES = (
    r"(?:(?!(?:of|from|in|to|for|on|at|about|with|like|that|except|but|besides|than|and|not)\b)[\w/-]++ ){0,4}"
)
_AS_THE_OBJECT = (
    rf"{_VERB}:? {_ADJECTIVES}{FILES}(?!['’]s\b|:\d| to be\b| (?:from|in) (?:the )?(?:§|readme|docs|make|list))"
)
_CAN_GO = (
    r"(?:(?:can|should|must|has to|needs to) (?:go(?! \w)|be (?:deleted|removed))|(?:is|are) (?:no longer|not) needed)"
)
_AS_THE_SUBJECT = f"{FILES} {_CAN_GO}"
_IT = rf"{_VERB} (?:it|them|both|this|that|these)(?: files?)?(?! (?!please|and|now|too|for me|any)\w)"
_WHAT_IT_IS = (
    rf"(?:^|[,.;:] |\b(?:think|if|uses?|imports|needs?|wants?|the|old) )"
    rf"{FILES}(?=$|[,.;:]| (?:is|are|was|were|has been|any))"
)
_AS_A_PLACE = r"\b(?:from|in|inside|lines?(?: [\d-]++)? of) (?:the )?§\d|§\d+(?:['’]s\b|:\d)|^(?:empty|clear) §"
_ABOUT_USE = r"\b(?:(?:un)?use[sd]?|import|referen|mention|depend|need|dead)"
_AND_FILES = rf"^(?:(?! and )[^§,;])*+ and {FILES}{END}"
_TOO_WIDE = r"\b(?:everything|all|every|except)\b"


async def delete(work: Work) -> None:
    orders = Orders.of(work.request)
    names = _named(work, orders)
    if not names and orders.says(_VERB) and orders.says(_AS_A_PLACE):
        return await editing.edit(work)
    names = names or [await _described(work, orders)]
    if reason := await _reason_to_keep(work, orders, names):
        return work.voice.say(f"{reason}, so I have deleted nothing.")
    for name in names:
        await work.call("delete", path=name)
        work.voice.say(f"I deleted {name}.")
        for each in work.project.inside(name) or [name]:
            work.project.texts.pop(each, None)
    for name in names:
        await _clear_up_after(work, name)
    return None


def _named(work: Work, orders: Orders) -> list[str]:
    """Only what the request plainly gives up. Any other file in it may be the reason, or the one to keep."""
    request = work.request
    if (folder := subjects.folder(work.project, orders.text)) and orders.says(_gives_up(folder)):
        return [f"{folder}/", *orders.files_in(_AND_FILES)]
    if names := orders.files_in(f"{_AS_THE_OBJECT}|{_AS_THE_SUBJECT}"):
        return names
    if not orders.forbids and (names := subjects.files_of_a_kind(work.project, orders.text)):
        return names
    if orders.says(_IT):
        is_attached = not orders.files and len(request.named) == 1
        return request.named if is_attached else orders.files_in(rf"{_WHAT_IT_IS}(?=[^§]*$)")
    return orders.files_in(FILES) if request.follows_up and not orders.says(r"\b(?:not|keep|leave)\b") else []


def _gives_up(folder: str) -> str:
    """A pattern. A folder that opens the request may be there only as the reason."""
    name = re.escape(folder.rpartition("/")[2])
    return rf"{_VERB} (?:\S++ ){{0,4}}\S*?{name}|{_IT}|{name}\S* (?:\w++ )?{_CAN_GO}"


async def _described(work: Work, orders: Orders) -> str:
    if not orders.says(_VERB) or orders.says(_TOO_WIDE):
        raise GiveUp('I have deleted nothing. To delete files, say "delete" and their names.')
    if missing := [word for word in work.request.unknown if re.search(r"\w\.\w+$", word)]:
        raise GiveUp(f"There is no {missing[0]}, so I have deleted nothing.")
    if (word := orders.says(rf"{_VERB} (?:the )?([\w-]++)\W*$")) and (folder := work.project.folder_called(word[1])):
        raise GiveUp(f'I have deleted nothing. For the whole folder, say "delete {folder}/".')
    return await subjects.described_file(work, "delete", work.request.named)


async def _reason_to_keep(work: Work, orders: Orders, names: list[str]) -> str | None:
    """Why the request's condition is not met. The only one that can be checked is that nothing uses the files."""
    if orders.condition is None:
        return None
    if not all(re.search(_ABOUT_USE, part, re.IGNORECASE) for part in re.split(" and | or ", orders.condition)):
        raise GiveUp("I cannot check that condition, so I have deleted nothing.")
    for name in names:
        if users := await usage.users_of(work.project, name, names):
            return f"{name} is mentioned in {users}"
    return None


async def _clear_up_after(work: Work, gone: str) -> None:
    project, request, word = work.project, work.request, usage.short_name(work.project, gone)
    free = [name for name in project.containing(word) if name not in request.spared]
    changed = await follow(work, free, partial(after_deletion, gone=gone))
    for name in list(filter(is_prose, free))[: editing.MAX_FILES] if request.mentions_the_docs else ():
        try:
            await editing.edit_among(work, [name], ())
            changed.append(name)
        except Refused:
            raise
        except GiveUp as problem:
            work.voice.say(str(problem))
    if changed:
        work.voice.say(f"I updated {', '.join(changed)}.")
    if users := await usage.users_of(project, gone):
        work.voice.say(f"{word} is still mentioned in {users}.")
