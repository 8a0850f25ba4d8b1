"""The step for changing code: locate, rewrite, check, propose, and report what has not been checked."""

import asyncio
from dataclasses import replace

from agent_ls.code import syntax
from agent_ls.guided import checks
from agent_ls.guided.background import background_for
from agent_ls.guided.bypassing import bypassed_place, redefined_value
from agent_ls.guided.locating import locate, with_its_short_file, with_the_file_meant
from agent_ls.guided.passages import LONGEST_DEFINITION, SHORT_FILE, Passage, passage_at
from agent_ls.guided.programs import modules_behind
from agent_ls.guided.proposing import Proposal, Task, until_accepted
from agent_ls.guided.ranking import candidates
from agent_ls.guided.rewriting import rewrite
from agent_ls.guided.steps import Manner, Step
from agent_ls.guided.work import GiveUp, Work
from agent_ls.protocol.events import ToolResult


async def edit(work: Work, step: Step) -> None:
    step = await with_the_file_meant(work, step)
    passage = await _place(work, step)
    if work.has_rewritten(passage) and not _was_out_of_reach(step.manner, work.last_manner):
        return
    work.last_manner = step.manner
    background = await asyncio.to_thread(background_for, work, step, passage)
    # "The same for the other one" is hard to carry out, and the restatement has spelt it out.
    spelt_out = f" ({step.gist})" if work.request.follows_up else ""
    task = Task(work.request.with_attachments + spelt_out, step.manner, step.gist, background)

    async def write(task: Task) -> Proposal:
        nonlocal passage
        old, passage = await _read(work, passage)
        proposal = await rewrite(work, task, passage, old)
        if value := await asyncio.to_thread(redefined_value, passage, proposal):
            old, passage = await _read(work, value)
            manner = Manner.ADD if task.manner == Manner.DEFINE else task.manner
            return await rewrite(work, replace(task, manner=manner), passage, old)
        is_our_choice = step.manner != Manner.DEFINE and not (step.subject or work.confirmed or task.denials)
        if is_our_choice and (place := await asyncio.to_thread(bypassed_place, work, step.manner, passage, proposal)):
            old, passage = await _read(work, place)
            return await rewrite(work, task, passage, old)
        return proposal

    async def call(task: Task, proposal: Proposal) -> ToolResult:
        name = passage.file
        for warning in await checks.about_callers(work.run, name, proposal.old, proposal.text):
            work.say(warning)
        return await work.change(name, proposal.old, proposal.text, is_judged=not task.denials)

    proposal, result = await until_accepted(task, write, call)
    name, old = passage.file, proposal.old
    growth = (await work.text_now(name)).count("\n") - old.count("\n")
    work.rewritten.append(replace(passage, lines=range(passage.lines.start, passage.lines.stop + growth)))
    if result.new_errors and not await _mended(work, passage, result.new_errors):
        raise GiveUp(f"I changed {name}, but that brought errors which I could not mend. /undo takes it back.")
    path = work.project.path(name)
    checked = "Its syntax is sound, but I ran" if syntax.can_check(path, old) else "I ran"
    if errors := await asyncio.to_thread(syntax.syntax_errors, path, await work.text_now(name)):
        checked = f"Line {errors[0].lines.start + 1} still does not parse, and I ran"
    work.say(f"I changed {name}. {checked} nothing to test the change.")


def _was_out_of_reach(manner: Manner, earlier: Manner) -> bool:
    """The earlier rewrite had the whole request before it. But it may have been allowed only to add, or to append."""
    if manner == Manner.REMOVE:
        return earlier in (Manner.ADD, Manner.DEFINE)
    return manner == Manner.DEFINE or (manner == Manner.FIX and earlier == Manner.DEFINE)


async def _place(work: Work, step: Step) -> Passage:
    """Gives the text to rewrite. For a new definition it is the one that the new one will follow."""
    request, name = work.request, step.subject
    if name:  # It may be a file that an earlier step has made.
        request = work.request = replace(request, named=(*request.named, name))
        if name not in work.project.names:  # It is ignored or secret, so it is not looked at before the gate agrees.
            await work.read(name)
        if step.manner == Manner.FIX and (
            modules := await asyncio.to_thread(modules_behind, work.project, request, name)
        ):
            return with_its_short_file(work.project, await locate(work, step, among=[name, *modules]))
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
