"""Gives each passage its chance of being the one that a step is about: from the evidence, and then from the model."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from agent_ls.guided.passages import SHORT_FILE, Passage
from agent_ls.guided.project import Project, is_document, is_test
from agent_ls.guided.prompts import prompt
from agent_ls.guided.request import Request
from agent_ls.guided.search import best_lines, search
from agent_ls.guided.steps import Kind, Manner, Step
from agent_ls.guided.work import Work
from agent_ls.ports import Message
from agent_ls.wording import one_line

_SURE_WITHOUT_THE_MODEL = 0.9
_HOPELESS = 0.5
"""Unless the places that the model could be shown have this chance together, its choice cannot settle anything."""
_SHOWN_TO_THE_MODEL = 10
_LEAST_BELIEF = 0.01
"""The model may be wrong, so its word never rules a place out."""
_TRUST_IN_THE_SEARCH = 0.7
"""Its chances are raised to this power. In a small project any word is rare, so there it is trusted half as much."""
_FAVOUR_FOR_THE_SHOWN = 3
"""The many places that come after the first few are less likely than the search says."""
_SMALL_PROJECT = 20
_SHARPNESS = 4
"""A passage with half the best score is 2 to this power times less likely."""
_EVIDENCE = 6
"""Each piece of evidence makes a passage so many times likelier."""


class Candidate(NamedTuple):
    passage: Passage
    chance: float


async def likely_places(
    work: Work, step: Step, among: Sequence[str] | None = None, *, whole_files: bool = False
) -> list[Candidate]:
    """Gives one candidate for each short file, or with `whole_files` for each file of any kind."""
    project = work.project
    # The rest of the message is about the steps that are done.
    request = Request(step.gist, named=tuple(filter(None, [step.subject]))) if work.rewritten else work.request
    found = await asyncio.to_thread(candidates, project, request, step, among, wants_code=not whole_files)
    if work.rewritten:
        found = await asyncio.to_thread(_after_earlier_steps, work, found)
    found = await asyncio.to_thread(merged, project, found, whole_files)
    shown = _from_several_files(found)
    if len(shown) < 2 or _is_sure(project, shown[0]) or sum(each.chance for each in shown) < _HOPELESS:
        return found
    return normalised(dict(found) | await _with_the_models_view(work, step, shown, whole_files))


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
    scores = search(
        project, f"{step.gist} {request.with_previous} {request.answered_before} {request.attached}", among, also
    )
    best = max(scores.values(), default=0) or 1
    code_names = request.code_names | request.capitalised
    own_names = request.own_names
    quotations = [each for each in request.quotations if len(each) > 3]
    cursors = [(each.path, each.start_line - 1) for each in request.focus if each.start_line]

    is_large = len(project.names) > _SMALL_PROJECT

    def weight(passage: Passage) -> float:
        file, is_named = passage.file, passage.is_a_definition and passage.names[0] in own_names
        hints = [file in hinted, any(path == file and line in passage.lines for path, line in cursors)]
        exact = [
            passage in traced,
            not code_names.isdisjoint(passage.names),
            any(each in passage.text for each in quotations),
            bool(passage.within and passage.within.within and passage.within.qualified_name in request.text),
        ]
        # Tests, documents and imports repeat the words of the functions that they are about.
        doubts = [is_test(file) or is_document(file), is_large and not (passage.is_in_a_function or is_named)]
        doubts.append(step.manner == Manner.FIX and not project.is_code(file))
        against = sum(doubts) if wants_code and file not in hinted else 0
        likeness = 1 if is_named else scores[passage] / best  # A short definition has few words to match.
        return float((0.2 + likeness) ** _SHARPNESS * _EVIDENCE ** (sum(hints) + 2 * sum(exact) - against))

    # A test is never changed to make it pass.
    return normalised({each: weight(each) for each in scores if not (step.kind == Kind.PASS and is_test(each.file))})


def normalised(weights: dict[Passage, float]) -> list[Candidate]:
    total = sum(weights.values())
    return [Candidate(each, weights[each] / total) for each in sorted(weights, key=lambda each: -weights[each])]


def merged(project: Project, found: list[Candidate], whole_files: bool = False) -> list[Candidate]:
    """The passages of a file that is taken whole are no rivals. The likeliest stands for them all."""
    first: dict[str, Passage] = {}
    weights: dict[Passage, float] = {}
    for passage, chance in found:
        if _is_taken_whole(project, passage, whole_files):
            passage = first.setdefault(passage.file, passage)
        weights[passage] = weights.get(passage, 0) + chance
    return normalised(weights)


def _after_earlier_steps(work: Work, found: list[Candidate]) -> list[Candidate]:
    """A further step is seldom about the same place, and often about a file that it names, such as its header."""
    named = {name for each in work.rewritten for name in work.project.named_in(work.project.text(each.file))}
    weights = dict(found)
    for passage in weights:
        weights[passage] *= _EVIDENCE ** (2 * (passage.file in named) - 2 * work.has_rewritten(passage))
    return normalised(weights)


def _from_several_files(found: list[Candidate]) -> list[Candidate]:
    """The functions of one long file would crowd out all other files, so its later ones come last."""
    seen = Counter[str]()
    first, later = list[Candidate](), list[Candidate]()
    for each in found[: 10 * _SHOWN_TO_THE_MODEL]:
        seen[each.passage.file] += 1
        (first if seen[each.passage.file] <= _SHOWN_TO_THE_MODEL // 2 else later).append(each)
    return [*first, *later][:_SHOWN_TO_THE_MODEL]


def _is_sure(project: Project, leader: Candidate) -> bool:
    """A bug report quotes its input, so data or a test may match it best without being the place."""
    file = leader.passage.file
    return leader.chance > _SURE_WITHOUT_THE_MODEL and project.is_code(file) and not is_test(file)


def _is_taken_whole(project: Project, passage: Passage, whole_files: bool) -> bool:
    return whole_files or len(project.text(passage.file)) <= SHORT_FILE


async def _with_the_models_view(
    work: Work, step: Step, shown: list[Candidate], whole_files: bool
) -> dict[Passage, float]:
    """Shares the chance of these candidates out anew. The model picks a name, because it picks letters at random."""
    request = work.request
    task = one_line(request.text, 400)
    if step.gist and (work.rewritten or request.follows_up or not task.isascii()):
        task = step.gist
    shown = sorted(shown, key=lambda each: (each.passage.file, each.passage.lines.start))
    names, listing = _listing(work.project, [each.passage for each in shown], f"{step.gist} {task}", whole_files)
    chat = [Message("user", prompt("locate").format(parts=listing, task=task))]
    # Each way of asking has its own bias, so the two answers are averaged.
    file_first = [f"{file}`, and there about `{name}`" if name else f"{file}`." for file, name in names]
    by_file = await work.model.chances(chat, "It is about the file `", file_first)
    opening = "To do that, I would change the code of `" if step.kind == Kind.EDIT else "It is about `"
    by_name = await work.model.chances(chat, opening, [f"{name or file}`" for file, name in names])
    trust = _TRUST_IN_THE_SEARCH / (1 if len(work.project.names) > _SMALL_PROJECT else 2)
    weights = {
        passage: prior**trust * (_LEAST_BELIEF + (one + other) / 2)
        for (passage, prior), one, other in zip(shown, by_file, by_name, strict=True)
    }
    scale = _FAVOUR_FOR_THE_SHOWN * sum(each.chance for each in shown) / sum(weights.values())
    return {passage: weight * scale for passage, weight in weights.items()}


def _listing(
    project: Project, passages: list[Passage], query: str, whole_files: bool
) -> tuple[list[tuple[str, str]], str]:
    """Gives each passage's file and name, and the list of them all. One that stands for its file has no name."""
    names, lines = list[tuple[str, str]](), []
    for passage in passages:
        file, place = passage.file, f"line {passage.lines.start + 1}"
        if _is_taken_whole(project, passage, whole_files):
            names.append((file, ""))
            lines.append(f"{file}: {project.summary(file)}")
            continue
        if not names or names[-1][0] != file:
            lines.append(f"{file}:")
        name = next(iter(passage.names), place)
        names.append((file, f"{name} ({place})" if (file, name) in names else name))
        lines.append(f"- {names[-1][1]}: {one_line(best_lines(passage, query, 1)[0], 70)}")
    return names, "\n".join(lines)
