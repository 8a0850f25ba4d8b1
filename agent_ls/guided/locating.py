"""Finds the passage that a step is about. Unless one clearly wins, the user picks: a wrong place is worse."""

import asyncio
import posixpath
from collections.abc import Sequence
from dataclasses import replace

from agent_ls.guided.passages import LONGEST_DEFINITION, SHORT_FILE, Passage, passage_at
from agent_ls.guided.project import Project, is_test
from agent_ls.guided.prompts import prompt
from agent_ls.guided.ranking import Candidate, candidates, likely_places, merged, normalised
from agent_ls.guided.request import Request
from agent_ls.guided.steps import Kind, Step
from agent_ls.guided.work import GiveUp, NoStep, Unanswered, Work
from agent_ls.ports import Message, NobodyToAsk
from agent_ls.wording import fenced, one_line

CLEAR_WIN = 3 / 4
"""The place must be three times as likely as all others together. Just below that, a pick is often wrong."""
MAX_OFFERED = 6


async def locate(
    work: Work, step: Step, question: str = "Where should I make the change?", among: Sequence[str] | None = None
) -> Passage:
    pointed = await asyncio.to_thread(pointed_at, work.project, work.request, step)
    if pointed and not (step.kind == Kind.PASS and is_test(pointed.file)):
        return pointed
    return await settle(work, await likely_places(work, step, among), step, question)


async def with_the_file_meant(work: Work, step: Step) -> Step:
    """A message may speak of a document, as in "the README", and then name the file that only holds the facts."""
    project, message = work.project, work.request.text
    if step.subject not in project.names or work.rewritten:
        return step
    rivals = await asyncio.to_thread(project.documents_in, message.partition(posixpath.basename(step.subject))[0])
    files = list(dict.fromkeys([step.subject, *rivals]))[:MAX_OFFERED]
    if len(files) == 1:
        return step
    listing = "\n".join(f"{file}: {project.summary(file)}" for file in files)
    chat = [Message("user", prompt("locate").format(parts=listing, task=one_line(message, 400)))]
    chances = await work.model.chances(chat, "To do that, I would change the file `", [f"{file}`" for file in files])
    file = files[chances.index(max(chances))]
    # The order of the user's words speaks for the document, so the model alone does not rule it out.
    if max(chances) < CLEAR_WIN or file == step.subject:
        file = await ask_which(work, "Which file should I change?", files)
    if file not in project.names:
        raise Unanswered("I know no such file, so I have left it.")
    return replace(step, subject=file)


async def settle(work: Work, found: list[Candidate], step: Step, question: str) -> Passage:
    if not found:
        raise NoStep("I could not tell which file this is about. Please name it.")
    if found[0].chance >= CLEAR_WIN:
        return found[0].passage
    offered = {each.passage.label: each.passage for each in found[:MAX_OFFERED]}
    answer = await ask_which(work, question, list(offered))
    passage = offered.get(answer) or await _place_in_the_answer(work, step, answer)
    work.confirmed.add(passage.file)
    return passage


async def ask_which(work: Work, question: str, choices: list[str]) -> str:
    """The answer is one of the choices, or the user's own words. With nobody to ask, the list ends the turn."""
    try:
        answer = await work.run.turn.ask(question, choices)
    except NobodyToAsk:
        listing = fenced("\n".join(choices))
        raise Unanswered(f"{question} Ask again, and name one of these or another.\n\n{listing}") from None
    if not answer:
        raise Unanswered("You picked none, so I have left it.")
    return answer


def pointed_at(project: Project, request: Request, step: Step) -> Passage | None:
    """Gives what the user has selected, or the one line that their message names."""
    is_elsewhere = step.subject in request.named
    for focus in request.focus:
        if focus.attached and focus.start_line and focus.end_line and (focus.path == step.subject or not is_elsewhere):
            if not project.existing(focus.path):
                raise GiveUp(f"The selection is in {focus.path}, which is no file of the workspace.")
            return _around(project, focus.path, range(focus.start_line - 1, focus.end_line))
    places = [each for each in project.places_in(request.text) if each.file == step.subject or not is_elsewhere]
    return places[0] if len(places) == 1 else None


def with_its_short_file(project: Project, passage: Passage) -> Passage:
    text = project.text(passage.file)
    return passage_at(passage.file, text) if len(text) <= SHORT_FILE else passage


async def _place_in_the_answer(work: Work, step: Step, answer: str) -> Passage:
    project = work.project
    if places := await asyncio.to_thread(project.places_in, answer):
        return places[0]
    named = await asyncio.to_thread(project.named_in, answer)
    request = Request(f"{answer} {work.request.text}" if named else f"`{answer}`")
    found = await asyncio.to_thread(candidates, project, request, Step(step.kind), named or None)
    if not named:
        found = normalised({passage: chance for passage, chance in found if answer.rstrip("()") in passage.names})
    if not found:
        raise Unanswered("I know no such place, so I have left it. Name a file, a line in one, or a function.")
    return await settle(work, merged(project, found), step, "Where exactly?")


def _around(project: Project, name: str, span: range) -> Passage:
    """Gives the definition that holds these lines, or else the lines with the rest of what they cut through."""
    touched = [each for each in project.passages(name) if each.lines.start < span.stop and span.start < each.lines.stop]
    if len(touched) == 1:
        return touched[0]
    if touched:
        span = range(touched[0].lines.start, touched[-1].lines.stop)
    passage = passage_at(name, project.text(name), span)
    if len(passage.text) > 2 * LONGEST_DEFINITION:
        raise NoStep(f"Please select at most {2 * LONGEST_DEFINITION:,} characters, in whole functions.")
    return passage
