"""The steps that delete, move, copy and ignore whole files."""

import asyncio
import posixpath
from pathlib import PurePosixPath

from agent_ls.code.moving.move import Move
from agent_ls.guided.file_tools import Copy, Ignore, UpdateReferences
from agent_ls.guided.locating import ask_which, settle
from agent_ls.guided.project import Project, folded, paths_in
from agent_ls.guided.ranking import likely_places
from agent_ls.guided.steps import Step
from agent_ls.guided.work import GiveUp, Unanswered, Work
from agent_ls.tools.files import Delete, Rename
from agent_ls.wording import listed

MAX_MATCHED_FILES = 10


async def delete(work: Work, step: Step) -> None:
    for name in await _subjects(work, step):
        await work.call(Delete(path=name), is_judged=name not in work.confirmed)
        users = await asyncio.to_thread(_mentioning, work.project, posixpath.basename(name))
        work.say(f"I deleted {name}." + (f" Its name still stands in {listed(users)}." if users else ""))


async def move(work: Work, step: Step) -> None:
    for old in await _subjects(work, step):
        new = await _destination(work, step, old)
        project = work.project
        has_namesake = sum(posixpath.basename(name) == posixpath.basename(old) for name in project.names) > 1
        is_in_a_package = posixpath.join(posixpath.dirname(old), "__init__.py") in project.names
        moved = Move(old, new, project.path(old).is_dir(), has_namesake, is_in_a_package)
        await work.call(Rename(path=old, new_path=new))
        work.say(f"I moved {old} to {new}.")
        update = await asyncio.to_thread(UpdateReferences(move=moved).in_its_files, work.project)
        if update.paths:
            await work.call(update, is_judged=False)
            work.say(f"I updated what refers to it in {listed(update.paths)}. I ran nothing to test that.")


async def copy(work: Work, step: Step) -> None:
    for name in await _subjects(work, step):
        new = await _destination(work, step, name)
        await work.call(Copy(path=name, new_path=new))
        work.say(f"I copied {name} to {new}.")


async def ignore(work: Work, step: Step) -> None:
    await work.call(Ignore(pattern=step.subject))
    work.say(f"I added `{step.subject}` to .gitignore. Files that git tracks already stay tracked.")


async def _subjects(work: Work, step: Step) -> list[str]:
    """Gives the files or folders that the step is about. One that the user has only described must be confirmed."""
    project, request, written = work.project, work.request, step.subject
    if "*" in written:
        return await asyncio.to_thread(_matching_pattern, project, written)
    question = f"Which one should I {step.kind}?"
    if not written:
        return [await _described(work, step, question)]
    found = await asyncio.to_thread(project.matching, written)
    if not found:
        raise GiveUp(f"There is no {written} in the workspace.")
    if doubtful := _rivals(work, found):
        return [await _picked(work, question, doubtful)]
    base = posixpath.basename(found[0])
    is_spelt_out = "/" in found[0] and folded(found[0]) in folded(request.with_previous)
    namesakes = [name for name in request.named if posixpath.basename(name) == base]
    if len(found) == 1 and namesakes and not is_spelt_out:
        found = namesakes
    if len(found) > 1:
        return [await _picked(work, question, found)]
    is_pointed_at = found[0] in (*request.named, request.open_file, *request.changed_before)
    if is_pointed_at or folded(base) in folded(request.with_previous) or project.path(found[0]).is_dir():
        return found
    return [await _described(work, step, question)]


def _rivals(work: Work, found: list[str]) -> list[str]:
    """Gives the files to choose from, if the message may mean another one than the model has written."""
    request, base = work.request, folded(posixpath.basename(found[0]))
    theirs = [path for path in paths_in(request.text) if folded(posixpath.basename(path)) == base]
    if theirs and all("/" in path for path in theirs):  # They have said in which folder it is.
        exact = list(filter(None, map(work.project.existing, theirs)))
        return [] if set(exact) & set(found) else exact or found
    is_from_the_last_request = base not in folded(request.text) and base in folded(request.with_previous)
    if is_from_the_last_request and request.changed_before and found[0] not in request.changed_before:
        return [*request.changed_before, *found]
    return []


async def _picked(work: Work, question: str, names: list[str]) -> str:
    answer = await ask_which(work, question, names[:MAX_MATCHED_FILES])
    found = await asyncio.to_thread(work.project.matching, answer)
    if len(found) != 1:
        raise Unanswered("That is not the path of one file, so I have left it.")
    work.confirmed.add(found[0])
    return found[0]


async def _described(work: Work, step: Step, question: str) -> str:
    return (await settle(work, await likely_places(work, step, whole_files=True), step, question)).file


def _matching_pattern(project: Project, pattern: str) -> list[str]:
    anchored = f"/{pattern.removeprefix('./')}" if "/" in pattern.removeprefix("**/") else pattern.removeprefix("**/")
    found = [name for name in project.names_with_ignored if PurePosixPath("/", name).match(anchored)]
    if not found:
        raise GiveUp(f"No file matches `{pattern}`.")
    if len(found) > MAX_MATCHED_FILES:
        raise GiveUp(f"`{pattern}` matches {len(found):,} files, and I take {MAX_MATCHED_FILES} at most by a pattern.")
    return found


async def _destination(work: Work, step: Step, old: str) -> str:
    """Every part of the new path must be in the old one, exist, or stand in the message."""
    folder, base = posixpath.split(old)
    new, ending = step.goal, PurePosixPath(old).suffix
    if "*" in new:
        new = posixpath.join(posixpath.dirname(new), PurePosixPath(old).stem + (PurePosixPath(new).suffix or ending))
        new = new if "/" in step.goal else posixpath.join(folder, new)
    elif new.endswith("/") or new == "." or new.removeprefix("./") in work.project.folders:
        new = posixpath.join(new, base)
    elif ending and "." not in posixpath.basename(new) and work.project.path(old).is_file():
        as_a_file = new if "/" in new else posixpath.join(folder, new)
        new = await ask_which(work, f"Where should {old} go?", [posixpath.join(new, base), as_a_file])
    elif "/" not in new and new != base:
        new = posixpath.join(folder, new)
    new = new.removeprefix("./")
    known = folded(" ".join([old, work.request.with_previous, *work.project.folders]))
    is_grounded = all(folded(PurePosixPath(part).stem) in known for part in new.split("/"))
    if not step.goal or new == old or not is_grounded:
        raise Unanswered(f"Where should {old} go? Please ask again, with its new path.")
    return new


def _mentioning(project: Project, name: str) -> list[str]:
    return [each for each in project.names if "." in name and name in project.searched_text(each)]
