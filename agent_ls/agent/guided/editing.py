"""The steps for changing code: locate, rewrite, check, propose, and repair."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from agent_ls.agent.guided import review
from agent_ls.agent.guided.locate import all_units, locate
from agent_ls.agent.guided.rewrite import Rewriter, Task
from agent_ls.agent.guided.units import Unit, units_of
from agent_ls.agent.guided.work import GiveUp, Refused, Work
from agent_ls.protocol.events import FileDiff, ToolResult
from agent_ls.wording import fenced, shortened

MAX_FILES = 6
MAX_UNITS_TRIED = 2
MAX_NOTES = 3
_BACKGROUND_CHARACTERS = 900


async def edit(work: Work) -> None:
    if "edit_file" not in work.turn.runtime.tools:
        raise GiveUp("I cannot do that: agent-ls was started with --no-fs-write.")
    request, made, problems = work.request, list[FileDiff](), list[str]()
    places: list[list[str]] = [[name] for name in request.targets] or [[]]
    for files in [*places, *request.further_kinds(work.project)][:MAX_FILES]:
        if any(change.path in files for change in made):
            continue
        try:
            made += (await _edit_among(work, files, made)).changes or ()
        except Refused:
            raise
        except GiveUp as problem:
            problems.append(str(problem))
    problems += [f"I did not get to {name}." for name in request.targets[MAX_FILES:]]
    work.voice.say(" ".join([f"I changed {', '.join(change.path for change in made)}."] * bool(made) + problems))


async def _edit_among(work: Work, files: Collection[str], made: Sequence[FileDiff]) -> ToolResult:
    for name in files if len(files) == 1 else ():
        if not work.project.texts.get(name):  # It is not searched: a secret, an ignored file or a very large one.
            await work.read(name)
    candidates = await locate(work, files)
    if not candidates:
        raise GiveUp("I could not tell which file this is about. Please name it.")
    objections = {}
    for unit in candidates[:MAX_UNITS_TRIED]:
        for _ in range(MAX_NOTES):
            try:
                outcome = await rewrite_unit(work, unit, _task(work, unit, candidates, made))
                break
            except Refused as refusal:
                if not refusal.note:
                    raise
                work.request = work.request.with_note(refusal.note)
        else:
            raise GiveUp("I have not found what you want. Please ask again in other words.")
        if isinstance(outcome, ToolResult):
            return outcome
        objections[unit.file] = outcome
        if outcome != review.NO_CHANGE:  # The place was right, so another would only be damaged.
            break
    raise GiveUp(" ".join(f"I left {name} alone: I tried a rewrite, but {why}." for name, why in objections.items()))


async def rewrite_unit(work: Work, unit: Unit, task: Task) -> ToolResult | str:
    """The result of the edit, or else what was wrong with every attempt."""
    text = await work.read(unit.file, unit)
    rewrite = await Rewriter(work.voice, task, current(work, unit), text).best()
    if rewrite.objection:
        return rewrite.objection
    result = await work.change(unit.file, text, rewrite.text)
    if result.new_errors:
        await _repair(work, unit, result.new_errors)
    return result


def current(work: Work, unit: Unit) -> Unit:
    """The unit at this place, in the file as it is now."""
    units = units_of(unit.file, work.project.texts[unit.file], work.room)
    lines = work.project.texts[unit.file].split("\n")
    if not unit.is_whole and "\n".join(lines[unit.span.start :]).startswith(unit.text):
        return unit
    return max(units, key=lambda each: len(set(each.span) & set(unit.span)))


async def _repair(work: Work, unit: Unit, errors: list[str]) -> None:
    text, report = work.project.texts[unit.file], "\n".join(errors)
    task = Task(work.request.text, f"The last change caused these errors. Fix them.\n{report}")
    rewrite = await Rewriter(work.voice, task, current(work, unit), text).best()
    if rewrite.objection or (await work.change(unit.file, text, rewrite.text)).new_errors:
        work.voice.say(f"The editor reports new errors in {unit.file}, which I could not mend. /undo takes it back.")


def _task(work: Work, unit: Unit, candidates: Sequence[Unit], made: Sequence[FileDiff]) -> Task:
    request = work.request
    task = Task(request.text, f"Request: {request.whole_text}")
    shown = [each for name in request.examples for each in all_units(work, [name])[:1]]
    if not unit.is_whole:
        shown += [each for each in candidates[:3] if each != unit and each.file == unit.file][:1]
    background = [f"For reference, {each.quoted}" for each in shown if len(each.text) < _BACKGROUND_CHARACTERS * 2]
    if made:
        background += [f"This part is done already:\n{_as_diff(made)}"]
        task = replace(task, instruction=f"{task.instruction}\nDo only the part that belongs in {unit.file}.")
    elif request.follows_up and request.previous:
        background += [
            f'My last request was: "{request.previous.text}" It is done:\n{_as_diff(request.previous.changes)}'
        ]
        task = Task(f"{request.previous.text} {request.text}", f"My next request: {request.whole_text}")
    return replace(task, background=background)


def _as_diff(changes: Sequence[FileDiff]) -> str:
    changed = (line for change in changes for line in change.diff.split("\n") if re.match(r"[+-](?!--)", line))
    return fenced(shortened("\n".join(changed), _BACKGROUND_CHARACTERS), "diff")
