"""Requests that have one right outcome, which the model would miss: it would edit, move or delete the named file."""

import re
import shlex
from dataclasses import replace

from agent_ls.guided import deleting, renaming
from agent_ls.guided.orders import END, FILES, START, Orders
from agent_ls.guided.units import unit_at
from agent_ls.guided.work import GiveUp, Work

_UNDO = (
    rf"{START}(?:(?:undo|revert|roll back)(?: (?:that|it|this|(?:the|that|your)(?: last)? (?:change|edit|rename)s?))?"
    rf"|(?:take|put|change|bring) (?:that|it) back|restore (?:it|[\w/-]++\.\w++)){END}"
)
_IGNORE = rf"{START}(?:(?:make )?git ?ignore {FILES}|ignore {FILES} in git){END}"
_IGNORE_A_KIND = rf"{START}(?=.*\bgit)(?:(?:make )?git ?)?ignore (?:all |the )*+\*?\.?(\w++) files(?: in git)?{END}"
_ADD_TO = rf"{START}add {FILES} to (?:the )?\S+{END}"
_UNTRACK = rf"{START}(?:(?:stop tracking|untrack) {FILES}|(?:remove|delete) {FILES} from (?:git|version control)\b)"
_COPY = rf"{START}(?:copy|duplicate|make a copy of) §0 (?:to|as|called|named) (?P<copy>[\w./-]*[\w/]|§1){END}"
_DELETION = rf"{START}(?:delete|remove|rm) {FILES}{END}"
_MOVE = rf"{START}(?:move|rename) {FILES} (?:to|into) \S++{END}"
_NEXT_ORDER = re.compile(r"(?:[.;,]|,? and|,? (?:and )?then) (?=(?:delete|remove|rm|move|rename) )", re.IGNORECASE)
_IGNORE_FILE = ".gitignore"


async def do_one(work: Work) -> bool:
    """Whether the request was a chore."""
    orders = Orders.of(work.request)
    if orders.says(_UNDO):
        work.voice.say("I have changed nothing. Type /undo to take back my last changes.")
    elif names := orders.files_in(_ADD_TO if f" {_IGNORE_FILE}" in work.request.text else _IGNORE):
        await _ignore(work, [re.sub(r"[\\*?\[]|^[#!]", r"\\\g<0>", name) for name in names if name != _IGNORE_FILE])
    elif (found := orders.says(_IGNORE_A_KIND)) and work.project.path_like_words(f"a.{found[1]}"):
        await _ignore(work, [f"*.{found[1]}"])
    elif names := orders.files_in(_UNTRACK):
        await _untrack(work, names)
    elif found := orders.says(_COPY):
        await _copy(work, orders.files[0], found["copy"].replace("§1", orders.files[-1]))
    else:
        return await _delete_and_move(work)
    return True


async def _delete_and_move(work: Work) -> bool:
    """The model would name one of the two as the topic, and the other would be left undone."""
    parts = [replace(work.request, text=clause) for clause in _NEXT_ORDER.split(work.request.text)]
    steps = [
        deleting.delete if orders.says(_DELETION) else renaming.rename if orders.says(_MOVE) else None
        for orders in map(Orders.of, parts)
    ]
    if set(steps) != {deleting.delete, renaming.rename}:
        return False
    for step, part in zip(filter(None, steps), parts, strict=True):
        named = [
            name for name in Orders.of(part).files if await work.exists(name)
        ]  # An earlier step may have taken it.
        words = work.project.path_like_words(part.text)
        unknown = [word for word in words if not any(f"/{name}".endswith(f"/{word}") for name in named)]
        await step(replace(work, request=replace(part, named=named, unknown=unknown)))
    return True


async def _ignore(work: Work, entries: list[str]) -> None:
    old = await work.read(_IGNORE_FILE) if await work.exists(_IGNORE_FILE) else ""
    lines = old.splitlines()
    if not (missing := [entry for entry in entries if entry not in lines]):
        return work.voice.say(f"{_IGNORE_FILE} has that already.")
    new = "".join(f"{line}\n" for line in (*lines, *missing))
    if old:  # A long file is not shown whole, and then it may not be replaced whole.
        await work.change(_IGNORE_FILE, old, new)
    else:
        await work.call("write_file", path=_IGNORE_FILE, content=new)
    return work.voice.say(f"I added {', '.join(missing)} to {_IGNORE_FILE}.")


async def _untrack(work: Work, names: list[str]) -> None:
    command = shlex.join(["git", "rm", "--cached", "--", *names])
    if "run_command" not in work.run.tools:
        raise GiveUp(f"The shell is off. This takes it out of git, and leaves it on disk:\n\n```sh\n{command}\n```")
    await work.call("run_command", command=command)
    work.voice.say(f"I took {', '.join(names)} out of git, and not off the disk.")


async def _copy(work: Work, name: str, copy: str) -> None:
    if copy.endswith("/") or work.project.inside(copy):
        copy = f"{copy.rstrip('/')}/{name.rpartition('/')[2]}"
    if await work.exists(copy):
        raise GiveUp(f"{copy} exists already, so I left it.")
    text = await work.read(name, unit_at(name, work.project.texts.get(name, ""), range(1)))
    await work.call("write_file", path=copy, content=text)
    work.voice.say(f"I copied the text of {name} to {copy}.")
