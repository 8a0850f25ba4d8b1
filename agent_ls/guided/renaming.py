"""The step for renaming. It tells a symbol from a file or folder, and moves those."""

import os
import re
from functools import partial
from pathlib import PurePosixPath

from agent_ls.guided import editing, intent, subjects, symbols
from agent_ls.guided.destination import destination, folder_destination
from agent_ls.guided.following import follow
from agent_ls.guided.move import Move
from agent_ls.guided.orders import END, FILES, START, Orders
from agent_ls.guided.outline import definitions
from agent_ls.guided.project import whole_word
from agent_ls.guided.references import after_move
from agent_ls.guided.work import GiveUp, NoStep, Work

_PAIR = re.compile(r"(?:\brename|,|\band) (?:the )?([\w$§]++)(?:\(\))? to ([\w$./-]*\w)", re.IGNORECASE)
_NOTHING_ELSE = rf"{START}(?:rename|move) \S++ (?:to|into) \S++{END}"
_KEEPS_THE_FILE = r"\b(?:copy|duplicate|split|extract)\b"
_WHAT_MOVES = r"\b(?:move|put) (?:the )?(?:function |class )?(\w++)"


async def rename(work: Work) -> None:
    request, orders = work.request, Orders.of(work.request)
    new_paths = [word for word in request.unknown if not word.endswith("/") and word in orders.text]
    if orders.forbids and not orders.says(r"\b(?:rename|move|put|call)"):
        raise GiveUp("I have changed nothing.")
    if orders.condition is not None:
        raise GiveUp("I cannot check that condition, so I have changed nothing.")
    if folder := subjects.folder(work.project, orders.text):
        return await _move(work, [folder], "")
    if (new_paths or orders.files) and _is_about_a_part(work, orders):
        raise NoStep(
            "I cannot carry code from one file to another in one step, so I have changed nothing. "
            "Ask me to write it in the new place, and then to remove the old one."
        )
    if len(pairs := _PAIR.findall(orders.text)) > 1 and orders.says(r"\brename\b"):
        return await _rename_each(work, orders, pairs)
    listed = orders.files_in(rf"^[^§]*+{FILES}") or ([] if orders.files else request.named)
    if listed and new_paths:
        return await _move(work, listed[:1], next(filter(partial(_is_a_goal, orders), new_paths), new_paths[-1]))
    old, new = await intent.renaming(work.voice, request, None)
    if moved := next(iter(work.project.named_in(old)), None):
        return await _move(work, listed if moved in listed else [moved], new)
    folder = work.project.folder_called(old) if orders.says(_NOTHING_ELSE) else None
    if folder and not symbols.is_defined(work.project, old):
        return await _move(work, [folder], "")
    in_request = all(
        re.fullmatch(r"[A-Za-z_$][\w$]*", name) and whole_word(name).search(orders.text) for name in (old, new)
    )
    if in_request and old != new and work.project.containing(old):
        return await symbols.rename(work, old, new)
    if new_paths:
        return await _move(work, [await subjects.described_file(work, "move")], new_paths[-1])
    return await editing.edit(work)


def _is_a_goal(orders: Orders, path: str) -> bool:
    return bool(orders.says(rf"\b(?:to|into|as|called|named) (?:\./)?{re.escape(path)}"))


def _is_about_a_part(work: Work, orders: Orders) -> bool:
    if orders.says(_KEEPS_THE_FILE):
        return not orders.says(r"\b(?:rename|move) §")
    if not (moved := orders.says(_WHAT_MOVES)):
        return False
    return any(moved[1] in definitions(work.project.texts[name]) for name in work.project.containing(moved[1]))


async def _rename_each(work: Work, orders: Orders, pairs: list[tuple[str, str]]) -> None:
    for old, new in pairs:
        if old.startswith("§"):
            await _move(work, [orders.files[int(old[1:])]], new)
        elif work.project.containing(old) and new.isidentifier():
            await symbols.rename(work, old, new)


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
