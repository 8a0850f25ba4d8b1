"""The steps for creating, renaming and deleting. A new name is put in by the program, which cannot mistype it."""

import os
import re
from collections.abc import Callable, Container
from functools import partial
from pathlib import PurePosixPath

from agent_ls.agent.guided import editing, intent, ranking
from agent_ls.agent.guided.destination import destination
from agent_ls.agent.guided.locate import MAX_OFFERED, all_units, weigh
from agent_ls.agent.guided.outline import definitions
from agent_ls.agent.guided.project import is_prose, is_test, whole_word
from agent_ls.agent.guided.references import after_deletion, after_move, with_identifier_renamed
from agent_ls.agent.guided.rewrite import Denial, write_new
from agent_ls.agent.guided.units import Unit, unit_at
from agent_ls.agent.guided.work import GiveUp, Refused, Work
from agent_ls.agent.prompts import prompt
from agent_ls.ports import Message, Sample
from agent_ls.wording import one_line
from agent_ls.workspace.diff import find_hunks

MAX_FOLLOWING_FILES = 10
_SURE_ENOUGH = 0.6
_EXAMPLE_CHARACTERS = 700


async def create(work: Work) -> None:
    request, opening = work.request, "The new file is `"
    name = next((word for word in request.unknown if not word.endswith("/")), None)
    shown = [unit.quoted for unit in all_units(work, request.named)[:2]] if request.named else []
    background = "".join(f"{part}\n\n" for part in shown or [*_a_sibling(work, name), *_documentation(work)])
    question = prompt("guided_create").format(
        files=work.project.listing(), background=background, request=request.whole_text
    )
    chat = [*(request.earlier[-2:] if request.follows_up else ()), Message("user", question)]
    if name is None:
        name, _ = await work.voice.sample(chat, Sample(opening, ["`", "\n"], max_tokens=40), activity="Thinking")
        if name in work.project.texts:
            return await editing.edit(work)
    denials: list[Denial] = []
    while len(denials) < editing.MAX_PROPOSALS:
        written = await write_new(work.voice, chat, f"{opening}{name}`:", name, denials)
        if written.objection:
            raise GiveUp(f"I did not create {name}: I tried, but {written.objection}.")
        try:
            await work.call("write_file", path=name, content=written.text)
            return work.voice.say(f"I created {name}.")
        except Refused as refusal:
            if not refusal.note:
                raise
            denials.append(Denial(written, refusal.note))
    raise GiveUp(editing.NOT_FOUND_WHAT_IS_WANTED)


def _documentation(work: Work) -> list[str]:
    """A short manual may explain the data that the new file has to deal with."""
    texts = work.project.texts
    manuals = [name for name in texts if is_prose(name) and 0 < len(texts[name]) <= _EXAMPLE_CHARACTERS]
    return [unit.quoted for unit in all_units(work, manuals[:1])] if manuals else []


def _a_sibling(work: Work, name: str | None) -> list[str]:
    """A short file of the same kind shows the project's habits, such as how a module exports."""
    path, texts = PurePosixPath(name or ""), work.project.texts
    alike = [each for each in texts if name and each.endswith(path.suffix) and is_test(each) == is_test(name)]
    fitting = [each for each in alike if 100 < len(texts[each]) <= _EXAMPLE_CHARACTERS and not is_prose(each)]
    closest = min(fitting, key=lambda each: (PurePosixPath(each).parent != path.parent, len(texts[each])), default=None)
    return [f"For its style only, {all_units(work, [closest])[0].quoted}"] if closest else []


async def rename(work: Work) -> None:
    request = work.request
    new_paths = [word for word in request.unknown if not word.endswith("/")]
    if request.named and new_paths:
        return await _move(work, request.named[0], new_paths[-1])
    old, new = await intent.renaming(work.voice, request, None)
    if moved := next(iter(work.project.named_in(old)), None):
        return await _move(work, moved, new)
    in_request = all(
        re.fullmatch(r"[A-Za-z_$][\w$]*", name) and whole_word(name).search(request.text) for name in (old, new)
    )
    if in_request and old != new and work.project.containing(old):
        return await _rename_symbol(work, old, new)
    if new_paths:
        return await _move(work, await _described_file(work, "move"), new_paths[-1])
    return await editing.edit(work)


async def _move(work: Work, old: str, suggested: str) -> None:
    new = suggested and destination(work.project, work.request.text, old, suggested)
    if not new or new == old:
        raise GiveUp(f"Where should {old} go? Please give its new path.")
    await work.call("rename", path=old, new_path=new)
    texts = work.project.texts
    texts[new] = texts.pop(old, "")
    has_namesake = any(name != new and os.path.basename(name) == os.path.basename(old) for name in texts)
    changed = await _follow(work, list(texts), partial(after_move, old=old, new=new, has_namesake=has_namesake))
    work.voice.say(f"I moved {old} to {new}" + (f", and updated {', '.join(changed)}." if changed else "."))


async def _rename_symbol(work: Work, old: str, new: str) -> None:
    project, files = work.project, work.project.containing(old)
    is_distinctive = bool(re.search(r"_|[a-z][A-Z]", old))
    is_defined = any(old in definitions(project.texts[name]) for name in files)
    if not (is_distinctive or is_defined):  # It may be a local variable, and a common word.
        return await editing.edit(work)

    def renamed(name: str, text: str) -> str:
        return whole_word(old).sub(new, text) if is_distinctive else with_identifier_renamed(name, text, old, new)

    if not (changed := await _follow(work, files, renamed)):
        return await editing.edit(work)
    return work.voice.say(f"I renamed {old} to {new} in {', '.join(changed)}.")


async def _follow(work: Work, names: list[str], updated: Callable[[str, str], str]) -> list[str]:
    wanted = {name: updated(name, work.project.texts[name]) for name in names}
    affected = [name for name in names if wanted[name] != work.project.texts[name]]
    for name in affected[:MAX_FOLLOWING_FILES]:
        known = work.project.texts[name]
        first = find_hunks(known, wanted[name])[0].start
        # One line passes the gate as well as the whole file, which would fill the window.
        text = await work.read(name, unit_at(name, known, range(first, first + 1)))
        await work.change(name, text, updated(name, text))
    if left := affected[MAX_FOLLOWING_FILES:]:
        work.voice.say(f"These still use the old name, and are more than I change in one turn: {', '.join(left)}.")
    return affected[:MAX_FOLLOWING_FILES]


async def delete(work: Work) -> None:
    """Of several files that are named, only those that come first: the others tend to be the reason."""
    request = work.request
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
    names = names or [await _described_file(work, "delete", set(request.named) - set(in_question))]
    for name in names:
        await work.call("delete", path=name)
        work.voice.say(f"I deleted {name}.")
        work.project.texts.pop(name, None)
    for name in names:
        await _clear_up_after(work, name)


async def _clear_up_after(work: Work, gone: str) -> None:
    project, request, file_name = work.project, work.request, os.path.basename(gone)
    has_namesake = any(os.path.basename(name) == file_name for name in project.texts)
    word = gone if has_namesake else file_name
    free = [name for name in project.containing(word) if name not in request.spared]
    changed = await _follow(work, free, partial(after_deletion, gone=gone))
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


async def _described_file(work: Work, verb: str, spared: Container[str] = ()) -> str:
    """Only if the search and the model agree on it."""
    texts = work.project.texts
    units = [Unit(name, range(0), texts[name][:1000], True) for name in texts]
    scores = dict(zip(units, ranking.scores(units, work.request.query), strict=True))
    best = sorted((unit for unit in units if unit.file not in spared), key=lambda unit: -scores[unit])[:MAX_OFFERED]
    chances = await weigh(work, best, work.request.text) if best else {}
    if not (sure := [unit for unit in best[:2] if chances[unit] > _SURE_ENOUGH and scores[unit]]):
        raise GiveUp(f"Which file should I {verb}? Please name it.")
    return sure[0].file
