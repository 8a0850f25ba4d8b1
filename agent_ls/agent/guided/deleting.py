"""The step for deleting files and folders."""

import os
import re
from functools import partial

from agent_ls.agent.guided import editing, subjects
from agent_ls.agent.guided.following import follow
from agent_ls.agent.guided.project import is_prose
from agent_ls.agent.guided.references import after_deletion
from agent_ls.agent.guided.work import GiveUp, Refused, Work
from agent_ls.wording import one_line


async def delete(work: Work) -> None:
    names = await _unwanted(work)
    for name in names:
        await work.call("delete", path=name)
        work.voice.say(f"I deleted {name}.")
        for each in work.project.inside(name) or [name]:
            work.project.texts.pop(each, None)
    for name in names:
        await _clear_up_after(work, name)


async def _unwanted(work: Work) -> list[str]:
    """Of several files that are named, only those that come first: the others tend to be the reason."""
    request = work.request
    if folder := subjects.folder(work.project, request.text):
        return [f"{folder}/"]
    first_sentence = re.split(r"[.;!?]\s|\b(?:since|because|but|now that)\b", request.text)[0]
    names = in_question = [name for name in request.named if os.path.basename(name).lower() in first_sentence.lower()]
    if (
        not names
        and len(request.named) == 1
        and not re.search(r"\b(?:the|old|unused)\b", first_sentence, re.IGNORECASE)
    ):
        names = request.named
    if len(names) > 1 and not re.search(
        rf"{re.escape(os.path.basename(names[0]))}`?(?:,| and)\s+\S*{re.escape(os.path.basename(names[1]))}",
        request.text,
    ):
        names = []
    return names or [await subjects.described_file(work, "delete", set(request.named) - set(in_question))]


async def _clear_up_after(work: Work, gone: str) -> None:
    project, request, file_name = work.project, work.request, os.path.basename(gone)
    has_namesake = any(os.path.basename(name) == file_name for name in project.texts)
    word = gone if has_namesake or not file_name else file_name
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
    if left := project.containing(word):
        work.voice.say(f"{word} is still mentioned in {one_line(', '.join(left), 300)}.")
