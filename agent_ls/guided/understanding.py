"""Turns a request into steps. The model first restates it in short English, and then sorts each sentence.

Asked for both at once, a small model takes almost anything for an edit. Each time it goes on with a list of examples,
which it has to read only once.
"""

import asyncio
from dataclasses import replace

from agent_ls.guided.grounding import grounded
from agent_ls.guided.model import GuidedModel
from agent_ls.guided.project import Project
from agent_ls.guided.prompts import prompt
from agent_ls.guided.request import EarlierTurn, Request
from agent_ls.guided.search import words
from agent_ls.guided.steps import Kind, Manner, Step
from agent_ls.ports import Decoder, Message, Sample
from agent_ls.wording import one_line, quoted_line

MAX_SENTENCES = 6
_MESSAGE_CHARACTERS = 900
_RESTATEMENT_TOKENS = 120
_ARGUMENT_TOKENS = 80
_KINDS_TRIED = 3
_LEAST_CHANCE = 0.02
_LIKELY_A_PROVISO = 0.2
"""A later sentence often only says what must stay as it is."""
_ONLY_A_QUESTION = 0.125
"""In the tuning cases, the chance of a change is below this for the questions and above it for the requests."""
_ONLY_A_QUESTION_WITHOUT_ITS_MARK = 0.02
"""A bare report of a symptom may sound like a question too."""
_SYSTEM = Message("system", "You are precise.")
_RESTATING = [
    _SYSTEM,
    Message("user", "Say in short English what each message of a programmer asks for right now. Keep its file names."),
]
_SORTING = [_SYSTEM, Message("user", "Say what kind of request each of these is.")]
_ASKING = [
    _SYSTEM,
    Message(
        "user",
        "Say whether each message of a programmer wants their assistant to make a change, or only to give an answer.",
    ),
]
_LABELS = {
    " a question": Step(Kind.ANSWER),
    " a greeting": Step(Kind.CHAT),
    " a remark": Step(Kind.WAIT),
    " a change": Step(Kind.EDIT),
    " a bug fix": Step(Kind.EDIT, manner=Manner.FIX),
    " an addition": Step(Kind.EDIT, manner=Manner.ADD),
    " a new function": Step(Kind.EDIT, manner=Manner.DEFINE),
    " a deletion of lines": Step(Kind.EDIT, manner=Manner.REMOVE),
    " a deletion of files:": Step(Kind.DELETE),
    " a new file:": Step(Kind.CREATE),
    " an empty file:": Step(Kind.TOUCH),
    " a move:": Step(Kind.MOVE),
    " a copy:": Step(Kind.COPY),
    " a renaming:": Step(Kind.RENAME),
    " a gitignore entry:": Step(Kind.IGNORE),
    " a command:": Step(Kind.RUN),
    " a failing test:": Step(Kind.PASS),
    " a conditional order": Step(Kind.CONDITION),
    " an undo": Step(Kind.UNDO),
    " a restructuring": Step(Kind.OTHER),
}
"""Arguments follow a label that ends in a colon."""
_QUESTION_MARKS = ("?", "\N{FULLWIDTH QUESTION MARK}", "\N{ARABIC QUESTION MARK}")
_PAST = {"edit": "changed", "create": "created", "delete": "deleted", "rename": "moved it to"}


async def read_examples(decoder: Decoder) -> None:
    await decoder.read_ahead(_RESTATING, (), _restated_examples())
    await decoder.read_ahead(_SORTING, (), _sorted_examples())


async def understand(model: GuidedModel, project: Project, request: Request) -> tuple[Request, list[Step]]:
    """The request comes back with whether it follows up on the previous one."""
    request, sentences = await _restated(model, request)
    if request.follows_up and await asyncio.to_thread(_stands_alone, project, request, " ".join(sentences)):
        request = replace(request, follows_up=False)
    await model.decoder.read_ahead(_SORTING, (), _sorted_examples())
    steps: list[Step] = []
    for sentence in sentences:
        sorted_steps = await _sorted(model, project, request, sentence, steps)
        steps += [step for step in sorted_steps if not (_only_details(step, steps) or _repeats(step, steps))]
    if await _is_only_a_question(model, request, steps):
        return request, await asyncio.to_thread(grounded, Step(Kind.ANSWER, request.text), "", project, request, [])
    return request, [step for step in steps if not _goes_without_saying(step)] or steps[:1]


async def _is_only_a_question(model: GuidedModel, request: Request, steps: list[Step]) -> bool:
    """A question about what may be a fault tends to be restated as an order to fix it. So the message is read again."""
    is_asked = request.text.rstrip().endswith(_QUESTION_MARKS)
    if not any(step.manner == Manner.FIX or (is_asked and step.changes_files) for step in steps):
        return False
    await model.decoder.read_ahead(_ASKING, (), _asked_examples())
    case = f"{_asked_examples()}{quoted_line(request.text, _MESSAGE_CHARACTERS)[1:]} wants"
    change, _ = await model.chances(_ASKING, case, [" a change", " an answer"])
    return change < (_ONLY_A_QUESTION if is_asked else _ONLY_A_QUESTION_WITHOUT_ITS_MARK)


def _stands_alone(project: Project, request: Request, restatement: str) -> bool:
    """The model takes most messages for follow-ups. One is not if it names its subject, and needed nothing else."""
    assert request.previous
    added = set(words(restatement)) - set(words(request.text))
    earlier = words(" ".join([request.previous.text, *request.changed_before]))
    if any(len(word) > 3 for word in added.intersection(earlier)):
        return False
    is_about_other_files = bool(request.named) and set(request.named).isdisjoint(request.changed_before)
    return is_about_other_files or project.is_defined_outside(request.own_names, request.changed_before)


def _only_details(step: Step, earlier: list[Step]) -> bool:
    """A new file is written from the whole request, and a rename reaches every use. What follows adds nothing."""
    is_vague = step.kind in (Kind.EDIT, Kind.ANSWER, Kind.OTHER) and not step.subject and not step.gist.endswith("?")
    return (
        is_vague
        and step.manner != Manner.FIX
        and bool(earlier)
        and earlier[-1].kind in (Kind.CREATE, Kind.RENAME, Kind.MOVE)
    )


def _repeats(step: Step, earlier: list[Step]) -> bool:
    return step.kind != Kind.EDIT and any(replace(each, gist=step.gist) == step for each in earlier if each.subject)


def _goes_without_saying(step: Step) -> bool:
    """Beside other steps, "leave the rest alone" needs no answer, and a folder comes with the first file in it."""
    return step.kind in (Kind.WAIT, Kind.CHAT) or (
        step.kind in (Kind.CREATE, Kind.TOUCH) and step.subject.endswith("/")
    )


async def _restated(model: GuidedModel, request: Request) -> tuple[Request, list[str]]:
    await model.decoder.read_ahead(_RESTATING, (), _restated_examples())
    before = f"Done before: {_in_short(request.previous)}\n" if request.previous else ""
    about = f" (about {request.open_file})" if request.open_file else ""
    so_far = (
        f"{_restated_examples()}{before}Message: {quoted_line(request.text, _MESSAGE_CHARACTERS)}{about}\nIn short:"
    )
    sample = Sample(so_far, ["\n"], _RESTATEMENT_TOKENS, draft=f" {request.text}")
    restatement = (await model.write(_RESTATING, sample, "Thinking")).text
    if request.previous:
        refers_back = await model.pick(_RESTATING, f"{so_far}{restatement}\nRefers back:", [" yes", " no"])
        request = replace(request, follows_up=refers_back == " yes")
    sentences = list(dict.fromkeys(filter(None, map(str.strip, restatement.split(". | ")))))
    return request, [each if each[-1] in ".?!" else f"{each}." for each in sentences[:MAX_SENTENCES]] or [request.text]


async def _sorted(
    model: GuidedModel, project: Project, request: Request, sentence: str, earlier: list[Step]
) -> list[Step]:
    """Takes the likeliest kind whose arguments fit what exists."""
    so_far, labels = f'{_sorted_examples()}{one_line(sentence, _MESSAGE_CHARACTERS)}" is', list(_LABELS)
    chances = dict(zip(labels, await model.chances(_SORTING, so_far, labels), strict=True))
    if any(step.changes_files for step in earlier) and chances[" a remark"] > _LIKELY_A_PROVISO:
        return []
    for label in sorted(labels, key=lambda label: -chances[label])[:_KINDS_TRIED]:
        if chances[label] < _LEAST_CHANCE:
            break
        arguments = ""
        if label.endswith(":"):
            sample = Sample(so_far + label, ["\n"], _ARGUMENT_TOKENS, draft=f" {sentence}")
            arguments = (await model.write(_SORTING, sample, "Thinking")).text.strip()
        step = replace(_LABELS[label], gist=sentence)
        if steps := await asyncio.to_thread(grounded, step, arguments, project, request, earlier):
            return steps
    return [Step(Kind.OTHER, sentence)]


def _in_short(turn: EarlierTurn) -> str:
    done = dict.fromkeys(f"{_PAST[change.kind]} {change.new_path or change.path}" for change in turn.changes[:3])
    return f"{quoted_line(turn.text, _MESSAGE_CHARACTERS)} ({', '.join(done) or 'changed nothing'})"


def _restated_examples() -> str:
    return f"{prompt('restate')}\n\n"


def _sorted_examples() -> str:
    return f'{prompt("sort")}\n"'


def _asked_examples() -> str:
    return f'{prompt("asks")}\n"'
