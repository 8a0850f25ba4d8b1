"""Has the model rewrite a passage as plain text, with the old text as its draft, until the result passes the checks."""

import asyncio
import re
import textwrap
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from agent_ls.agent.context import estimate
from agent_ls.guided import checks
from agent_ls.guided.passages import Passage, language_tag
from agent_ls.guided.project import Project
from agent_ls.guided.prompts import prompt
from agent_ls.guided.proposing import Proposal, Task
from agent_ls.guided.steps import Manner
from agent_ls.guided.tidying import tidied
from agent_ls.guided.work import GiveUp, Work
from agent_ls.ports import Message, Sample
from agent_ls.wording import fence_for, fenced, one_line
from agent_ls.workspace.diff import split_lines

NEW_CODE_TOKENS = 400
_PLAN_TOKENS = 70
_REPEATED_CHARACTERS = 300
_PLAN = "To do this, I will"
_DIAGNOSIS = "The cause is that"


async def rewrite(work: Work, task: Task, passage: Passage, whole: str) -> Proposal:
    """Raises `GiveUp` if no attempt passes the checks."""
    objection = None
    async with aclosing(_attempts(work, task, passage, whole)) as attempts:
        async for attempt in attempts:
            new = await asyncio.to_thread(tidied, passage.file, whole, attempt.text, task.manner, task.words)
            objection = await asyncio.to_thread(_objection, work.project, task, passage, whole, new)
            if objection is None:
                return Proposal(new, attempt.reply, whole)
    raise GiveUp(
        f"I left {passage.file} alone: I tried a rewrite, but {objection or 'the code did not come out whole'}."
    )


def _objection(project: Project, task: Task, passage: Passage, old: str, new: str) -> str | None:
    name = passage.file
    if any(new == denied.text for denied, _ in task.denials):
        return "it was what you had denied"
    return (
        checks.objection(name, old, new, checks.may_go(name, old, task.manner, task.words))
        or checks.about_imports(project, name, old, new, task.words)
        # A note may have asked for anything.
        or (None if task.denials else checks.about_size(passage, old, new, task.manner))
    )


async def _attempts(work: Work, task: Task, passage: Passage, whole: str) -> AsyncGenerator[Proposal, None]:
    """Each starts in another way, because the same start would give the same result."""
    margin = _margin(passage)
    shown = replace(passage, text=textwrap.dedent(passage.text) if margin else passage.text)
    with_a_plan = prompt("edit").format(code=shown.quoted, request=task.request)
    again = one_line(task.request, _REPEATED_CHARACTERS)
    without_a_plan = prompt("change").format(code=shown.quoted, request=task.request, again=again)
    adds_after = task.manner == Manner.DEFINE and passage.is_a_definition
    start = shown.text + _gap_after(passage, whole) if adds_after else ""
    if await _is_to_go_whole(work, task, passage):
        yield Proposal(_without(passage, whole), f"I will remove `{passage.names[0]}`.")
    openings = _openings(task)
    for opening in openings:
        chat = task.chat(with_a_plan if opening else without_a_plan)
        plan = await _plan(work, chat, opening, shown.text)
        # Without its first word, the model may give only the lines that it has changed.
        begins_as_before = opening == openings[0] and task.manner != Manner.REMOVE
        first_word = _first_word(shown.text) if begins_as_before else ""
        code = await write_code(work, chat, plan, shown, start or first_word)
        if code is not None:
            new = passage.replaced_in(whole, _fitted(code, margin, passage.text))
            yield Proposal(new, f"{plan}{fenced(code, language_tag(passage.file))}")
        if task.manner == Manner.REMOVE and opening:
            yield await _by_naming_lines(work, chat, passage, whole)


def _openings(task: Task) -> tuple[str, str]:
    """A symptom needs a diagnosis. For a request that says what to do, a plan costs time and tends to drop details."""
    if task.denials or task.manner == Manner.REMOVE:
        return _PLAN, ""
    return (_DIAGNOSIS, "") if task.manner == Manner.FIX else ("", _PLAN)


async def _by_naming_lines(work: Work, chat: list[Message], passage: Passage, whole: str) -> Proposal:
    """A model that copies a text tends to copy all of it, but it can say which lines are to go."""
    opening = "I will delete these lines, and only these:\n\n"
    unwanted = await write_code(work, chat, opening, passage) or ""
    stripped = set(map(str.strip, unwanted.split("\n"))) - {""}
    lines = split_lines(passage.text)
    found = [line for line in lines if line.strip() in stripped]
    is_clear = len(found) == len(stripped) and len(found) < sum(bool(line.strip()) for line in lines)
    kept = "".join(line for line in lines if line not in found) if is_clear else passage.text
    return Proposal(passage.replaced_in(whole, kept), f"{opening}{fenced(unwanted)}")


async def write_code(
    work: Work, chat: list[Message], plan: str, like: Passage, start: str = "", *, may_be_cut: bool = False
) -> str | None:
    """Gives the code that the model writes after the plan and `start`, or None if it does not come to an end."""
    fence = fence_for(like.text)
    forced = f"{plan}{fence}{language_tag(like.file)}\n{start}"
    most = estimate(like.text) + (NEW_CODE_TOKENS // 8 if may_be_cut else NEW_CODE_TOKENS)
    sample = Sample(forced, [f"\n{fence}"], most, draft=like.text)
    written = await work.model.write(chat, sample, f"Rewriting {like.file}")
    if not (written.is_whole or (may_be_cut and written.text)):
        return None
    if written.text.startswith(fence):
        return start
    heading, _, rest = written.text.partition("\n")
    code = rest if not start and heading == f"{like.file}:" else start + written.text
    return work.run.secrets.restored(code, like.text)


async def _plan(work: Work, chat: list[Message], opening: str, code: str) -> str:
    if not opening:
        return ""
    plan = ""
    for words in [_DIAGNOSIS, "To fix it, I will"] if opening == _DIAGNOSIS else [opening]:
        sample = Sample(plan + words, ["\n", ". "], _PLAN_TOKENS, draft=code)
        if rest := await _spoken_sentence(work, chat, sample, words):
            plan += f"{words}{rest.rstrip(' .:')}. "
    work.replies.end_paragraph()
    return f"{plan}Here is the updated code:\n\n"


async def _spoken_sentence(work: Work, chat: list[Message], sample: Sample, first_words: str) -> str:
    """Gives what follows the first words. The user sees those only if the model goes on from them."""
    unshown = f" {first_words}"

    def show(piece: str) -> None:
        nonlocal unshown
        if piece:
            work.replies.show(unshown + piece)
            unshown = ""

    rest = (await work.model.write(chat, sample, "Thinking", show)).text
    if rest and not rest.endswith((".", ":")):
        work.replies.show(".")
    return rest


async def _is_to_go_whole(work: Work, task: Task, passage: Passage) -> bool:
    """A model that is shown one function will not answer with nothing."""
    if (
        task.manner != Manner.REMOVE
        or task.denials
        or not (passage.is_a_definition and passage.names[0] in task.request)
    ):
        return False
    question = prompt("remove").format(request=task.request, name=passage.names[0])
    whole, _ = await work.model.chances([Message("user", question)], "They want", [" all", " only"])
    return whole > 0.8


def _first_word(text: str) -> str:
    match = re.match(r"[^\w\n]*[^\W\d_]*", text)
    return match[0].rstrip() if match else ""


def _margin(passage: Passage) -> str:
    """A model writes a method as if it stood alone, so it is shown one that does."""
    first_line, dedented = passage.text.partition("\n")[0], textwrap.dedent(passage.text).partition("\n")[0]
    return first_line.removesuffix(dedented) if passage.is_a_definition else ""


def _fitted(code: str, margin: str, old: str) -> str:
    """Gives the code the indentation and the ending of the text that it replaces."""
    ending = old[len(old.rstrip()) :] if old.strip() else "\n"
    return textwrap.indent(code.rstrip(), margin) + ending if code.strip() else ""


def _gap_after(passage: Passage, whole: str) -> str:
    is_apart_by_two = passage.text.rstrip() + "\n\n\n" in whole or "\n\n\n" + passage.text in whole
    return "\n" * (1 + is_apart_by_two + (not passage.text.endswith("\n")))


def _without(passage: Passage, whole: str) -> str:
    before, _, after = passage.replaced_in(whole, "\0").partition("\0")
    return before + after.lstrip("\n") if after.strip() else before.rstrip("\n") + "\n"
