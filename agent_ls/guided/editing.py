"""The step for changing code: locate, rewrite, check, propose, and report what has not been checked."""

import asyncio
from dataclasses import replace

from agent_ls.code import syntax
from agent_ls.guided import checks
from agent_ls.guided.locating import candidates, locate, with_its_short_file
from agent_ls.guided.passages import LONGEST_DEFINITION, SHORT_FILE, Passage, passage_at
from agent_ls.guided.rewriting import MAX_PROPOSALS, Task, rewrite
from agent_ls.guided.search import words
from agent_ls.guided.steps import Manner, Step
from agent_ls.guided.work import GiveUp, Refused, Work
from agent_ls.protocol.events import FileDiff
from agent_ls.wording import fenced, one_line, shortened

_BACKGROUND_CHARACTERS = 900
_MAX_NEIGHBOURS = 6


async def edit(work: Work, step: Step) -> None:
    passage = await _place(work, step)
    name = passage.file
    if work.has_rewritten(passage) and step.manner != Manner.DEFINE:
        return
    background = [*_background(work, name), *await asyncio.to_thread(_neighbours, work, step, passage)]
    task = Task(work.request.with_attachments, step.manner, step.gist, background)
    for _ in range(MAX_PROPOSALS):
        old, passage = await _read(work, passage)
        proposal = await rewrite(work, task, passage, old)
        warnings = await checks.about_callers(work.run, name, old, proposal.text)
        for warning in warnings:
            work.say(warning)
        try:
            result = await work.change(name, old, proposal.text)
            break
        except Refused as refusal:
            if not refusal.note:
                raise
            task = task.after_a_denial(proposal, refusal.note)
            work.confirmed.add(name)
    else:
        raise GiveUp("I have not found what you want. Please ask again in other words.")
    growth = (await work.text_now(name)).count("\n") - old.count("\n")
    work.rewritten.append(replace(passage, lines=range(passage.lines.start, passage.lines.stop + growth)))
    if result.new_errors and not await _mended(work, passage, result.new_errors):
        raise GiveUp(f"I changed {name}, but that brought errors which I could not mend. /undo takes it back.")
    checked = "Its syntax is sound, but I ran" if syntax.can_check(work.project.path(name), old) else "I ran"
    work.say(f"I changed {name}. {checked} nothing to test the change.")


async def _place(work: Work, step: Step) -> Passage:
    """Gives the text to rewrite. For a new definition it is the one that the new one will follow."""
    request, name = work.request, step.subject
    if name:  # It may be a file that an earlier step has made.
        request = work.request = replace(request, named=(*request.named, name))
        if name not in work.project.names:  # It is ignored or secret, so it is not looked at before the gate agrees.
            await work.read(name)
        is_settled = step.manner == Manner.DEFINE or len(work.project.text(name)) <= SHORT_FILE
        if is_settled and not any(each.path == name and each.attached and each.start_line for each in request.focus):
            return await asyncio.to_thread(_within, work, step, name)
    passage = await locate(work, step)
    if step.manner == Manner.DEFINE and not passage.is_a_definition:
        return await asyncio.to_thread(_within, work, step, passage.file)
    return passage if step.manner == Manner.DEFINE else with_its_short_file(work.project, passage)


def _within(work: Work, step: Step, name: str) -> Passage:
    """A short file is rewritten whole, unless a new definition is all that it needs."""
    project, text = work.project, work.project.text(name)
    found = [each.passage for each in candidates(project, work.request, step, [name])]
    definitions = [each for each in found if each.is_a_definition]
    if len(text) > SHORT_FILE and found:
        return (definitions or found)[0]
    # A name that recurs outside all functions is likely in a list of exports, which the new one must join.
    outside = "".join(each.text for each in found if not each.is_a_definition)
    if step.manner == Manner.DEFINE and definitions and not any(each.names[0] in outside for each in definitions):
        return max(definitions, key=lambda each: each.lines.start)
    return passage_at(name, text)


async def _read(work: Work, passage: Passage) -> tuple[str, Passage]:
    """Gives the file's text and the passage as they are now, because the user may have typed meanwhile."""
    if len(passage.text) > 2 * LONGEST_DEFINITION:
        raise GiveUp(f"Line {passage.lines.start + 1} of {passage.file} is too long for me to rewrite.")
    is_whole = passage.text == work.project.text(passage.file) and not passage.is_a_definition
    text = await work.read(passage.file, passage)
    if is_whole and len(text) <= 2 * SHORT_FILE:
        return text, passage_at(passage.file, text)
    if passage_at(passage.file, text, passage.lines).text == passage.text:
        return text, passage
    if text.count(passage.text) != 1:
        raise GiveUp(f"That part of {passage.file} has changed meanwhile, so I left it alone. Please ask again.")
    start = text.count("\n", 0, text.index(passage.text))
    return text, passage_at(passage.file, text, range(start, start + len(passage.lines)))


async def _mended(work: Work, changed: Passage, errors: list[str]) -> bool:
    report = "\n".join(errors)
    places = await asyncio.to_thread(work.project.places_in, report)
    if not places or any(each.file != changed.file for each in places):
        return False
    task = Task(f"{work.request.text}\nThe last change brought these errors. Fix them.\n{report}", Manner.FIX)
    old, passage = await _read(work, with_its_short_file(work.project, places[0]))
    try:
        proposal = await rewrite(work, task, passage, old)
    except GiveUp:
        return False
    return not (await work.change(passage.file, old, proposal.text, is_judged=False)).new_errors


def _background(work: Work, name: str) -> list[str]:
    request, parts = work.request, list[str]()
    changed = {change.path for change in work.changes}
    for other in request.named:
        text = work.project.text(other) if other in work.project.names else ""
        if other != name and other not in changed and 0 < len(text) <= _BACKGROUND_CHARACTERS and not parts:
            parts.append(f"For reference, {passage_at(other, text).quoted}")
    if request.follows_up and request.previous:
        parts.append(f'My last request was: "{request.previous.text}"')
        parts += [_described(change) for change in request.previous.changes[:2] if change.diff]
    return [*parts, *(_described(change) for change in work.changes[-2:] if change.diff)]


def _neighbours(work: Work, step: Step, passage: Passage) -> list[str]:
    """A model that sees one function makes up the rest of the file, unless it is told what there is."""
    lines, asked = work.project.text(passage.file).split("\n"), set(words(f"{step.gist} {work.request.text}"))
    definitions = work.project.files.definitions(work.project.path(passage.file))
    others = [each for each in definitions if each.line not in passage.lines]
    shared = {each: sum(len(word) > 3 for word in asked.intersection(words(each.name))) for each in others}
    fitting = sorted((each for each in others if shared[each]), key=lambda each: -shared[each])[:_MAX_NEIGHBOURS]
    listing = "\n".join(one_line(lines[each.line], 100) for each in sorted(fitting, key=lambda each: each.line))
    return [f"Elsewhere, {passage.file} has:\n{fenced(listing)}"] if listing else []


def _described(change: FileDiff) -> str:
    """It is not given as a diff, which the model would answer with another."""
    lines = change.diff.split("\n")[2:]
    old, new = ("\n".join(line[1:] for line in lines if line.startswith(sign)) for sign in "-+")
    old, new = (shortened(text, _BACKGROUND_CHARACTERS // 2) for text in (old, new))
    if old and new:
        return f"Done already: in {change.path}, this:\n{fenced(old)}\nbecame:\n{fenced(new)}"
    return f"Done already: {change.path} {'got' if new else 'lost'} these lines:\n{fenced(new or old)}"
