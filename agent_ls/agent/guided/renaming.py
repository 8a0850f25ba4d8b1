"""The step for moving and renaming. A new name is put in by the program, which cannot mistype it."""

import os
import re
from functools import partial
from pathlib import PurePosixPath

from agent_ls.agent.guided import editing, intent, subjects
from agent_ls.agent.guided.destination import destination, folder_destination
from agent_ls.agent.guided.following import follow
from agent_ls.agent.guided.move import Move
from agent_ls.agent.guided.outline import definitions
from agent_ls.agent.guided.project import whole_word
from agent_ls.agent.guided.references import after_move, with_identifier_renamed
from agent_ls.agent.guided.work import GiveUp, Work


async def rename(work: Work) -> None:
    request = work.request
    new_paths = [word for word in request.unknown if not word.endswith("/")]
    if folder := subjects.folder(work.project, request.text):
        return await _move(work, [folder], "")
    if request.named and new_paths:
        return await _move(work, request.named[:1], new_paths[-1])
    old, new = await intent.renaming(work.voice, request, None)
    if moved := next(iter(work.project.named_in(old)), None):
        listed = subjects.in_a_row(work.project, request.text)
        return await _move(work, listed if moved in listed else [moved], new)
    in_request = all(
        re.fullmatch(r"[A-Za-z_$][\w$]*", name) and whole_word(name).search(request.text) for name in (old, new)
    )
    if in_request and old != new and work.project.containing(old):
        return await _rename_symbol(work, old, new)
    if new_paths:
        return await _move(work, [await subjects.described_file(work, "move")], new_paths[-1])
    return await editing.edit(work)


async def _move(work: Work, paths: list[str], suggested: str) -> None:
    """`suggested` is the model's idea of the new path. Of several files, it can only tell the folder."""
    project, text = work.project, work.request.text
    if len(paths) > 1 and PurePosixPath(suggested).suffix:
        suggested = f"{os.path.dirname(suggested)}/"
    for old in paths:
        is_a_folder = old not in project.texts and bool(project.inside(old))
        new = folder_destination(project, text, old) if is_a_folder else destination(project, text, old, suggested)
        if not new or new == old:
            raise GiveUp(f"Where should {old} go? Please give its new path.")
        await work.call("rename", path=old, new_path=new)
        for name in project.inside(old) or [old]:
            project.texts[new + name.removeprefix(old)] = project.texts.pop(name, "")
        has_namesake = any(name != new and os.path.basename(name) == os.path.basename(old) for name in project.texts)
        is_in_a_package = os.path.join(os.path.dirname(old), "__init__.py") in project.texts
        move = Move(old, new, is_a_folder, has_namesake, is_in_a_package)
        changed = await follow(work, list(project.texts), partial(after_move, move=move))
        work.voice.say(f"I moved {old} to {new}" + (f", and updated {', '.join(changed)}." if changed else "."))


async def _rename_symbol(work: Work, old: str, new: str) -> None:
    project, files = work.project, work.project.containing(old)
    is_distinctive = bool(re.search(r"_|[a-z][A-Z]", old))
    is_defined = any(old in definitions(project.texts[name]) for name in files)
    if not (is_distinctive or is_defined):  # It may be a local variable, and a common word.
        return await editing.edit(work)

    def renamed(name: str, text: str) -> str:
        return whole_word(old).sub(new, text) if is_distinctive else with_identifier_renamed(name, text, old, new)

    if not (changed := await follow(work, files, renamed)):
        return await editing.edit(work)
    return work.voice.say(f"I renamed {old} to {new} in {', '.join(changed)}.")
