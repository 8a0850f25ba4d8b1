"""The step for a new file."""

import re
from itertools import pairwise
from pathlib import PurePosixPath

from agent_ls.guided import editing
from agent_ls.guided.locate import all_units
from agent_ls.guided.project import is_prose, is_test
from agent_ls.guided.prompts import prompt
from agent_ls.guided.rewrite import Denial, write_new
from agent_ls.guided.work import GiveUp, Refused, Work
from agent_ls.ports import Message, Sample

_EXAMPLE_CHARACTERS = 700


async def create(work: Work) -> None:
    """The first new path in the request, and those that are listed with it."""
    paths = [word for word in work.request.unknown if not word.endswith("/")]
    await _create(work, paths[0] if paths else None)
    for before, name in pairwise(paths):
        if not re.search(rf"{re.escape(before)}`?(?:,? and|,) (?:an? )?`?{re.escape(name)}", work.request.text):
            break
        await _create(work, name)


async def _create(work: Work, name: str | None) -> None:
    request, opening = work.request, "The new file is `"
    shown = [unit.quoted for unit in all_units(work, request.named)[:2]] if request.named else []
    background = "".join(f"{part}\n\n" for part in shown or [*_a_sibling(work, name), *_documentation(work)])
    question = prompt("create").format(files=work.project.listing(), background=background, request=request.whole_text)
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
