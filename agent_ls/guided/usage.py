"""Which files depend on a file or folder. The program can tell that, and a small model would guess."""

import asyncio
import os
from collections.abc import Collection

from agent_ls.guided import answering, subjects
from agent_ls.guided.move import Move
from agent_ls.guided.orders import Orders
from agent_ls.guided.project import Project
from agent_ls.guided.references import after_move
from agent_ls.guided.work import Work
from agent_ls.wording import one_line

_TAKING_IT_AWAY = (
    r"\b(?:delet|remov|drop|renam|mov|rid of|need)\w*+ (?:the |file )*+§\d++(?!['’]s| (?:from|in) (?:the )?§)"
    r"|\b(?:delet|remov|renam|mov)\w*+ it\b|§\d++ (?:safe to|be) (?:delet|remov|renam|mov)"
)


async def answer(work: Work) -> None:
    """The program answers "is it safe to delete a.txt?", and the model any other question."""
    orders = Orders.of(work.request)
    if not orders.only_wonders:
        return await answering.explain(work)
    if folder := subjects.folder(work.project, orders.text):
        names = [f"{folder}/"]
    elif not (names := orders.files if orders.says(_TAKING_IT_AWAY) else []):
        return await answering.explain(work)
    found = {name: await users_of(work.project, name) for name in names}
    facts = (f"{name} is mentioned in {users or 'no other file that I search'}." for name, users in found.items())
    return work.voice.say(f"{' '.join(facts)} I have changed nothing.")


def short_name(project: Project, path: str) -> str:
    """The least that tells it from other files. A folder's path ends in a slash."""
    file_name = os.path.basename(path)
    has_namesake = any(name != path and os.path.basename(name) == file_name for name in project.texts)
    return path if has_namesake or not file_name else file_name


async def users_of(project: Project, path: str, apart_from: Collection[str] = ()) -> str:
    """The files that name or import it, as a list for a sentence."""
    word, old = short_name(project, path), path.rstrip("/")
    elsewhere = Move(old, f"elsewhere/{old}", path.endswith("/"), word != os.path.basename(path))
    # An import has no file name in it, but a move would change it.
    importers = (name for name, text in project.texts.items() if after_move(name, text, elsewhere) != text)
    users = dict.fromkeys([*project.containing(word), *await asyncio.to_thread(list, importers)])
    return one_line(", ".join(name for name in users if name not in (path, *project.inside(path), *apart_from)), 300)
