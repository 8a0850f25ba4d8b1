"""Carries a rename or a deletion into the files that it affects."""

from collections.abc import Callable

from agent_ls.guided.units import unit_at
from agent_ls.guided.work import Work
from agent_ls.workspace.diff import find_hunks

MAX_FOLLOWING_FILES = 10


async def follow(work: Work, names: list[str], updated: Callable[[str, str], str]) -> list[str]:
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
