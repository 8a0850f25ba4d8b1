"""Finds the passage that a step is about. Unless one clearly wins, the user picks: a wrong place is worse."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from agent_ls.guided.passages import LONGEST_DEFINITION, SHORT_FILE, Passage, passage_at
from agent_ls.guided.project import Project, is_document, is_test
from agent_ls.guided.prompts import prompt
from agent_ls.guided.request import Request
from agent_ls.guided.search import best_lines, search
from agent_ls.guided.steps import Step
from agent_ls.guided.work import GiveUp, NoStep, Unanswered, Work
from agent_ls.ports import Message, NobodyToAsk
from agent_ls.wording import fenced, one_line

CLEAR_WIN = 0.6
MAX_OFFERED = 6
_SHOWN_TO_THE_MODEL = 4
_HOPELESS = 0.2
_SURE_WITHOUT_THE_MODEL = 0.85
"""Only between these two chances could the model's view of the code change the outcome."""
_SMALL_PROJECT = 20
_LEAST_BELIEF = 0.02
"""The model may be wrong, so its word never rules a place out."""
_SHARPNESS = 4
"""A passage with half the best score is 2 to this power times less likely."""
_EVIDENCE = 6
"""Each piece of evidence makes a passage so many times likelier."""


class Candidate(NamedTuple):
    passage: Passage
    chance: float


async def locate(work: Work, step: Step, question: str = "Where should I make the change?") -> Passage:
    if pointed := await asyncio.to_thread(pointed_at, work.project, work.request, step):
        return pointed
    found = await likely_places(work, step)
    return await settle(work, step, _one_for_each_short_file(work.project, found), question)


async def likely_places(work: Work, step: Step, *, wants_code: bool = True) -> list[Candidate]:
    """In a small project, the model can tell much from the files' names, where a search finds no word in common."""
    project = work.project
    found = await asyncio.to_thread(candidates, project, work.request, step, wants_code=wants_code)
    if work.rewritten:
        found = await asyncio.to_thread(_after_earlier_steps, work, found)
    files = sorted({each.passage.file for each in found})
    if not 1 < len(files) <= _SMALL_PROJECT:
        return found
    listing = "\n".join(f"- {name}: {project.summary(name)}" for name in files)
    question = prompt("file").format(files=listing, task=step.gist or one_line(work.request.text, 300))
    chances = await work.model.chances([Message("user", question)], "It is about `", [f"{name}`" for name in files])
    by_file = dict(zip(files, chances, strict=True))
    return normalised({passage: chance * (_LEAST_BELIEF + by_file[passage.file]) for passage, chance in found})


async def settle(work: Work, step: Step, found: list[Candidate], question: str) -> Passage:
    if not found:
        raise NoStep("I could not tell which file this is about. Please name it.")
    viewed = found
    if _HOPELESS < found[0].chance < _SURE_WITHOUT_THE_MODEL:
        viewed = await _with_the_models_view(work, step, found)
    if viewed[0].chance >= CLEAR_WIN:
        return viewed[0].passage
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


def candidates(
    project: Project, request: Request, step: Step, among: Sequence[str] | None = None, *, wants_code: bool = True
) -> list[Candidate]:
    """The likeliest comes first, and the chances sum to 1. A file that the user has named is the only one searched."""
    if among is None and step.subject in request.named:
        among = [step.subject]
    traced = project.places_in(request.with_attachments)
    hinted = [step.subject, request.open_file, *request.named, *request.changed_before]
    hinted += [each.file for each in traced]
    also = [name for name in hinted if name and name in project.names] if among is None else []
    scores = search(project, f"{step.gist} {request.with_previous} {request.attached}", among, also)
    best = max(scores.values(), default=0) or 1
    code_names = request.code_names
    quotations = [each for each in request.quotations if len(each) > 3]
    cursors = [(each.path, each.start_line - 1) for each in request.focus if each.start_line]

    is_large = len(project.names) > _SMALL_PROJECT

    def weight(passage: Passage) -> float:
        file = passage.file
        evidence = [
            file in hinted,
            passage in traced,
            any(path == file and line in passage.lines for path, line in cursors),
            not code_names.isdisjoint(passage.names),
            any(each in passage.text for each in quotations),
        ]
        # Tests, documents and imports repeat the words of the functions that they are about.
        doubts = [is_test(file) or is_document(file), is_large and not passage.is_in_a_function]
        against = sum(doubts) if wants_code and file not in hinted else 0
        return float((0.2 + scores[passage] / best) ** _SHARPNESS * _EVIDENCE ** (sum(evidence) - against))

    return normalised({passage: weight(passage) for passage in scores})


def normalised(weights: dict[Passage, float]) -> list[Candidate]:
    total = sum(weights.values())
    return [Candidate(each, weights[each] / total) for each in sorted(weights, key=lambda each: -weights[each])]


def with_its_short_file(project: Project, passage: Passage) -> Passage:
    text = project.text(passage.file)
    return passage_at(passage.file, text) if len(text) <= SHORT_FILE else passage


def _after_earlier_steps(work: Work, found: list[Candidate]) -> list[Candidate]:
    """A further step is seldom about the same place, and often about a file that it names, such as its header."""
    named = {name for each in work.rewritten for name in work.project.named_in(work.project.text(each.file))}
    weights = dict(found)
    for passage in weights:
        weights[passage] *= _EVIDENCE ** (2 * (passage.file in named) - work.has_rewritten(passage))
    return normalised(weights)


def _one_for_each_short_file(project: Project, found: list[Candidate]) -> list[Candidate]:
    """A short file is rewritten whole, so its passages are no rivals. The likeliest stands for them all."""
    first: dict[str, Passage] = {}
    weights: dict[Passage, float] = {}
    for passage, chance in found:
        if len(project.text(passage.file)) <= SHORT_FILE:
            passage = first.setdefault(passage.file, passage)
        weights[passage] = weights.get(passage, 0) + chance
    return normalised(weights)


async def _with_the_models_view(work: Work, step: Step, found: list[Candidate]) -> list[Candidate]:
    """The model's choice shifts the chances among the first few. It says nothing of the rest."""
    shown, query = found[:_SHOWN_TO_THE_MODEL], f"{step.gist} {work.request.with_previous}"
    letters = [chr(ord("A") + number) for number in range(len(shown))]
    parts = []
    for letter, (passage, _) in zip(letters, shown, strict=True):
        lines = best_lines(with_its_short_file(work.project, passage), query, 3)
        parts.append("\n".join([f"{letter}) {passage.label}", *(f"   {one_line(line, 90)}" for line in lines)]))
    question = prompt("locate").format(parts="\n".join(parts), request=one_line(work.request.with_previous, 500))
    chances = await work.model.chances([Message("user", question)], "Part", [f" {letter}" for letter in letters])
    weights = dict(found)
    for (passage, prior), chance in zip(shown, chances, strict=True):
        weights[passage] = prior * (_LEAST_BELIEF + chance) * len(shown)
    return normalised(weights)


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
    return await settle(work, step, _one_for_each_short_file(project, found), "Where exactly?")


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
