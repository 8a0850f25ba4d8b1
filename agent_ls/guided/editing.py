"""The steps for changing code: locate, rewrite, check, propose, and repair."""

import asyncio
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from agent_ls.guided import callers, docstrings, headers, removing, review
from agent_ls.guided.locate import all_units, locate
from agent_ls.guided.outline import CONSTRUCTORS, definitions, outline
from agent_ls.guided.project import is_prose, is_test, whole_word
from agent_ls.guided.rewrite import Denial, Rewrite, Rewriter, Task
from agent_ls.guided.units import Unit, units_of
from agent_ls.guided.work import GiveUp, NoStep, Refused, Work
from agent_ls.protocol.events import FileDiff, ToolResult
from agent_ls.wording import fenced, shortened
from agent_ls.workspace.diff import split_lines

MAX_FILES = 6
MAX_UNITS_TRIED = 2
MAX_PROPOSALS = 3
NOT_FOUND_WHAT_IS_WANTED = "I have not found what you want. Please ask again in other words."
_BACKGROUND_CHARACTERS = 900
_IN_ADDITION = re.compile(r"\b(?:same|too|also|as well|likewise)\b(?!.*\binstead\b)", re.IGNORECASE)


async def edit(work: Work) -> None:
    work.require("edit_file")
    request, made, problems = work.request, list[FileDiff](), list[str]()
    places, targets, earlier = _places(work), _targets(work), dict(work.project.texts)
    for files in places:  # It grows when a change calls for another.
        if any(change.path in files for change in made):
            continue
        try:
            changes = (await edit_among(work, files, made)).changes or []
            made += changes
            halves = (headers.lacking_its_half(work.project, change, request.text) for change in changes)
            places += [[name] for name in halves if name and name not in request.spared]
        except Refused:
            raise
        except GiveUp as problem:
            if isinstance(problem, NoStep) and len(places) == 1:
                raise
            problems.append(str(problem))
    problems += [f"I did not get to {name}." for name in targets[MAX_FILES:]]
    broken = await asyncio.to_thread(callers.warnings_after, work.project, earlier)
    report = " ".join([f"I changed {', '.join(change.path for change in made)}."] * bool(made) + broken + problems)
    if problems:
        raise GiveUp(report)
    work.voice.say(report)


async def intentions(work: Work) -> list[str]:
    """What `edit` would set out to do, a sentence for each place."""
    sentences: dict[str, str] = {}
    for files in _places(work):
        if sentences.keys().isdisjoint(files) and (candidates := await locate(work, files)):
            unit, task = candidates[0], _task(work, candidates[0], candidates, ())
            plan = await Rewriter(work.voice, task, unit, work.project.texts[unit.file]).plan() if unit.text else ""
            sentences[unit.file] = f"Change `{unit.file}`. {plan.removeprefix('To do this, ')}".strip()
    return list(sentences.values()) or ["Find the place, and change it."]


def _places(work: Work) -> list[list[str]]:
    """For each change, the files to choose from. No files stand for all."""
    if work.request.is_for_the_tests and (
        tests := [name for name, text in work.project.texts.items() if text and is_test(name)]
    ):
        return [tests]
    named: list[list[str]] = [[name] for name in _targets(work)] or [[]]
    return [*named, *work.request.further_kinds(work.project)][:MAX_FILES]


def _targets(work: Work) -> list[str]:
    word = work.request.swept_word
    return [name for name in work.project.containing(word) if not is_prose(name)] if word else work.request.targets


async def edit_among(work: Work, files: Collection[str], made: Sequence[FileDiff]) -> ToolResult:
    for name in files if len(files) == 1 else ():
        if not work.project.texts.get(name):  # It is not searched: a secret, an ignored file or a very large one.
            await work.read(name)
    candidates = await locate(work, files)
    if not candidates:
        raise NoStep("I could not tell which file this is about. Please name it.")
    objections = {}
    # A small model changes whatever it is shown, so it is not sent on to a file that merely comes next in the search.
    for unit in [each for each in candidates[:MAX_UNITS_TRIED] if each.file == candidates[0].file]:
        outcome = await _rewrite_unit(work, unit, _task(work, unit, candidates, made), files)
        if isinstance(outcome, ToolResult):
            return outcome
        tried, why = outcome
        objections[tried] = why
        if why != review.NO_CHANGE or _is_named(work, unit):  # The place was right, and another would be damaged.
            break
    raise GiveUp(" ".join(f"I left {name} alone: I tried a rewrite, but {why}." for name, why in objections.items()))


async def _rewrite_unit(work: Work, unit: Unit, task: Task, files: Collection[str]) -> ToolResult | tuple[str, str]:
    """The result of the edit, or else the file that was tried and what was wrong with every attempt."""
    for _ in range(MAX_PROPOSALS):
        rewrite = await _reworded(work, unit) or (None if task.denials else await _removed(work, unit))
        if not rewrite:
            unit, rewriter = await prepared(work, unit, task, files)
            rewrite = await rewriter.best()
        if rewrite.objection:
            return unit.file, rewrite.objection
        try:
            result = await work.change(unit.file, work.project.texts[unit.file], rewrite.text)
        except Refused as refusal:
            if not refusal.note:
                raise
            task, work.request = task.after(Denial(rewrite, refusal.note)), work.request.with_note(refusal.note)
            continue
        if result.new_errors:
            await _repair(work, unit, result.new_errors)
        return result
    raise GiveUp(NOT_FOUND_WHAT_IS_WANTED)


async def _reworded(work: Work, unit: Unit) -> Rewrite | None:
    """The program cannot mistype a quoted phrase, nor miss a second place. None if this is no such request."""
    if not (wording := work.request.new_wording) or wording[0] not in unit.text:
        return None
    (old, new), text = wording, await work.read(unit.file, unit)
    phrase, lines = whole_word(old), split_lines(text)
    holding = {number for number, line in enumerate(lines) if phrase.search(line)}
    unquoted = work.request.text.replace(old, "").replace(new, "").replace(PurePosixPath(unit.file).name, "")
    named = [each.span for each in outline(text) if whole_word(each.name).search(unquoted) and holding & set(each.span)]
    span = work.request.lines_in_focus(unit.file) or min(named, key=len, default=range(len(lines)))
    for number in holding.intersection(span):
        lines[number] = phrase.sub(lambda match: new, lines[number])
    if (changed := "".join(lines)) == text:
        return None
    objection = review.objection(unit.file, text, changed, work.request.text)
    return Rewrite(changed, objection, f'I will put "{new}" for "{old}" everywhere.')


async def _removed(work: Work, unit: Unit) -> Rewrite | None:
    """None unless all that is asked is to remove a function that nothing uses."""
    if not removing.without_function(work.project, unit.file, work.request.text):
        return None
    text = await work.read(unit.file, unit)
    if not (removal := removing.without_function(work.project, unit.file, work.request.text)):
        return None
    name, rest = removal
    objection = review.objection(unit.file, text, rest, work.request.text)
    return None if objection else Rewrite(rest, None, f"I will remove the `{name}` function.")


async def prepared(work: Work, unit: Unit, task: Task, files: Collection[str] = ()) -> tuple[Unit, Rewriter]:
    """If the model's plan is about a definition that is not in the unit, that is rewritten instead."""
    for may_move_on in (True, False):
        text = await work.read(unit.file, unit)
        unit = _current(work, unit)
        rewriter = Rewriter(work.voice, task, unit, text)
        named = re.findall(
            r"`(?:[\w.]+\.)?(\w+)(?:\(\))?` (?:function|method)|(?:function|method) `(\w+)", await rewriter.plan()
        )
        name = "".join(named[0]) if named else None
        if not (may_move_on and name) or name in (*unit.within, *definitions(unit.text)):
            break
        others = [each for each in all_units(work, files) if name in definitions(each.text) and not is_test(each.file)]
        if len(others) != 1:
            break
        unit, task = (
            others[0],
            replace(task, background=[part for part in task.background if others[0].quoted not in part]),
        )
    return unit, rewriter


def _current(work: Work, unit: Unit) -> Unit:
    """The unit at this place, in the file as it is now."""
    units = units_of(unit.file, work.project.texts[unit.file], work.room)
    lines = work.project.texts[unit.file].split("\n")
    if not unit.is_whole and "\n".join(lines[unit.span.start :]).startswith(unit.text):
        return unit
    return max(units, key=lambda each: len(set(each.span) & set(unit.span)))


async def _repair(work: Work, unit: Unit, errors: list[str]) -> None:
    text, report = work.project.texts[unit.file], "\n".join(errors)
    task = Task(work.request.text, f"The last change caused these errors. Fix them.\n{report}")
    rewrite = await Rewriter(work.voice, task, _current(work, unit), text).best()
    if rewrite.objection or (await work.change(unit.file, text, rewrite.text)).new_errors:
        work.voice.say(f"There are new errors in {unit.file}, which I could not mend. /undo takes it back.")


def _task(work: Work, unit: Unit, candidates: Sequence[Unit], made: Sequence[FileDiff]) -> Task:
    request = work.request
    task = Task(
        request.text,
        f"Request: {request.whole_text}",
        is_bug=request.reports_a_bug and not _gives_the_cause(work, unit),
    )
    shown = [
        each
        for name in (request.named if request.is_for_the_tests else request.examples)
        for each in all_units(work, [name])[:1]
    ]
    if not unit.is_whole:
        near = [
            *([] if _is_named(work, unit) else _constructors(work, unit)),
            *(each for each in candidates[:3] if each.file == unit.file),
        ]
        near = [replace(each, text=docstrings.folded(each.text)) for each in near if each != unit]
        shown += [each for each in near if len(each.text) < _BACKGROUND_CHARACTERS][:1]
    background = [f"For reference, {each.quoted}" for each in shown if len(each.text) < _BACKGROUND_CHARACTERS * 2]
    if made:
        background += [f"This part is done already:\n{_described(made)}"]
        task = replace(task, instruction=f"{task.instruction}\nDo only the part that belongs in {unit.file}.")
    elif request.follows_up and request.previous:
        background += [
            f'My last request was: "{request.previous.text}" It is done:\n{_described(request.previous.changes)}'
        ]
        task = Task(f"{request.previous.text} {request.text}", f"My next request: {request.whole_text}")
        if _IN_ADDITION.search(request.text):
            task = replace(task, to_keep=_added_lines(request.previous.changes, unit.file))
    return replace(task, background=background)


def _gives_the_cause(work: Work, unit: Unit) -> bool:
    """As "201, not 200" does. Asked for a diagnosis all the same, the model would invent one."""
    wrong = re.search(r"\d,? (?:instead of|rather than|not) (\d+)\b", work.request.text)
    return bool(wrong and len(wrong[1]) > 1 and whole_word(wrong[1]).search(unit.text))


def _is_named(work: Work, unit: Unit) -> bool:
    """Whether the request names the function that the unit is."""
    return any(name[0].islower() and whole_word(name).search(work.request.text) for name in definitions(unit.text)[:1])


def _constructors(work: Work, unit: Unit) -> list[Unit]:
    """They show what a class has to work with, which a new method needs to know."""
    group = unit.within or tuple(definitions(unit.text)[:1])
    members = (each for each in all_units(work, [unit.file]) if each.within == group)
    return [each for each in members if CONSTRUCTORS.intersection(definitions(each.text))]


def _added_lines(changes: Sequence[FileDiff], name: str) -> list[str]:
    """Those that took the place of no others."""
    runs = (
        run for change in changes if change.path == name for run in re.findall(r"(?m)^ .*\n((?:\+.*\n)+)", change.diff)
    )
    return [line[1:] for run in runs for line in split_lines(run)]


def _described(changes: Sequence[FileDiff]) -> str:
    """Not as a diff, which the model would answer with another."""
    parts = []
    for change in changes:
        old, new = (
            "\n".join(re.findall(rf"^[{sign}](?![{sign}]{{2}} )(.*)", change.diff, re.MULTILINE)) for sign in "-+"
        )
        old, new = (fenced(shortened(text, _BACKGROUND_CHARACTERS // 2)) if text else "" for text in (old, new))
        parts += [
            f"In {change.path}, this:\n{old}\nbecame:\n{new}" if old else f"{change.path} got these lines:\n{new}"
        ]
    return "\n".join(parts)
