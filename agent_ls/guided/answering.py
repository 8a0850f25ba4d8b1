"""The steps that end in words: about the code, about another tool's result, or about nothing."""

import asyncio
from contextlib import aclosing
from dataclasses import replace

from agent_ls.agent.context import tool_specs
from agent_ls.guided.locating import pointed_at, with_its_short_file
from agent_ls.guided.passages import Passage
from agent_ls.guided.project import Project, is_document, is_test, keys_in
from agent_ls.guided.prompts import prompt
from agent_ls.guided.ranking import likely_places
from agent_ls.guided.request import Request
from agent_ls.guided.steps import Step
from agent_ls.guided.work import GiveUp, NoStep, Unanswered, Work
from agent_ls.ports import Message, Sample
from agent_ls.protocol.events import ToolCall
from agent_ls.tools import toolset
from agent_ls.wording import fenced, listed, one_line, shortened

ANSWER_TOKENS = 600
MAX_PASSAGES = 4
_ROOM = 1800
_MAX_RELATED_LINES = 8
_MAX_OTHER_PASSAGES = 12
_LEAST_CHANCE = 0.03
_WITH_STEPS_OF_THEIR_OWN = {*toolset(changing=True, shell=True), "request_permission", "apply_patch"}


async def chat(work: Work, step: Step) -> None:
    await _reply(work, [*work.request.conversation, Message("user", work.request.with_attachments)])


async def wait(work: Work, step: Step) -> None:
    work.say("I found nothing in your message to do right now, so I have changed nothing.")


async def leave_the_condition(work: Work, step: Step) -> None:
    raise Unanswered("That depends on a condition that I cannot check reliably. If it holds, ask again without it.")


async def point_to_undo(work: Work, step: Step) -> None:
    work.say("I have changed nothing. Type /undo to take back my last changes.")


async def decline(work: Work, step: Step) -> None:
    raise NoStep("That is more than I can do at once. Please ask for one change at a time.")


async def answer(work: Work, step: Step) -> None:
    request = work.request
    for name in request.named:
        if name not in work.project.names:  # It is ignored or secret, so it is not looked at before the gate agrees.
            await work.read(name)
    passages, others = await _passages(work, step)
    for passage in passages:
        await work.read(passage.file, passage)
    related = await asyncio.to_thread(_related_lines, work.project, request, passages, others)
    # The model heeds most what stands nearest to the question.
    code = "\n\n".join([*related, *(shortened(each.quoted, 2 * _ROOM) for each in reversed(passages))])
    question = prompt("answer").format(
        files=listed(work.project.names, 12), code=code, request=request.with_attachments
    )
    earlier = request.conversation if request.follows_up else ()
    await _reply(work, [*earlier, Message("user", question)], draft=code)
    if passages:
        work.say(f"I read {listed(f'{each.file}:{each.lines.start + 1}' for each in passages)} for this.")


async def use_another_tool(work: Work) -> bool:
    """A tool that has no step of its own is called under a grammar. Returns whether the model wanted one."""
    request, model = work.request, work.model
    specs = {spec.name: spec for spec in tool_specs(work.run.offered_tools)}
    specs = {name: spec for name, spec in specs.items() if name not in _WITH_STEPS_OF_THEIR_OWN}
    if not specs:
        return False
    tools = "\n".join(f"- `{name}`: {one_line(spec.description, 120)}" for name, spec in specs.items())
    question = prompt("tool").format(tools=tools, request=one_line(request.text, 400))
    picked = await model.pick([Message("user", question)], "`", [f"{name}`" for name in ("none", *specs)])
    spec = specs.get(picked.removesuffix("`"))
    if spec is None:
        return False
    async with aclosing(model.decoder.call([Message("user", request.with_attachments)], [spec])) as parts:
        call = await anext((part async for part in parts if isinstance(part, ToolCall)), None)
    if call is None or call.problem:
        raise GiveUp(f"I could not work out a call to {spec.name}.")
    result = fenced(shortened((await work.hand_over(call)).content, 2 * _ROOM))
    question = f"{spec.name} gave:\n{result}\n\n{request.with_attachments}"
    await _reply(work, [*request.conversation, Message("user", question)])
    return True


async def _reply(work: Work, chat: list[Message], draft: str = "") -> None:
    sample = Sample(max_tokens=ANSWER_TOKENS, draft=draft)
    work.finish = (await work.model.write(chat, sample, "Thinking", work.replies.show)).finish


async def _passages(work: Work, step: Step) -> tuple[list[Passage], list[Passage]]:
    """Gives those to show, and the next likeliest."""
    project, request, room = work.project, work.request, min(_ROOM, work.run.output_limit)
    if any(each.attached and each.start_line for each in request.focus):  # The selection is in the message.
        return [], []
    if pointed := await asyncio.to_thread(pointed_at, project, request, step):
        return [pointed], []
    found = await likely_places(work, replace(step, subject=step.subject if len(request.named) == 1 else ""))
    likely = [each.passage for each in found if each.chance >= _LEAST_CHANCE or each == found[0]]
    chosen: list[Passage] = []
    for passage in dict.fromkeys(with_its_short_file(project, each) for each in likely):
        if len(chosen) < MAX_PASSAGES and (not chosen or len(passage.text) <= room):
            chosen.append(passage)
            room -= len(passage.text)
    return chosen, [each.passage for each in found[:_MAX_OTHER_PASSAGES]]


def _related_lines(project: Project, request: Request, passages: list[Passage], others: list[Passage]) -> list[str]:
    """Gives the lines that set a value which the passages use, and those that have a name from the question."""
    shown = "".join(each.text for each in passages)
    lines = []
    for file in dict.fromkeys(each.file for each in passages):
        text = project.text(file).split("\n")
        values = [each for each in project.files.definitions(project.path(file)) if each.is_a_value]
        lines += [(file, each.line, text[each.line]) for each in values if not each.within and each.name in shown]
    for other in others:  # Code says how a value is used, and the settings say what it is.
        for number, line in zip(other.lines, other.text.split("\n"), strict=False):
            if not project.is_code(other.file) and any(len(key) > 3 and key in shown for key in keys_in(line)):
                lines.append((other.file, number, line))
    names = [name for name in request.code_names if name.isidentifier() and len(name) > 3]
    lines += _mentions(project, names) if names else []
    further = [f"{file}:{number + 1}: {one_line(line, 100)}" for file, number, line in lines if line not in shown]
    further = list(dict.fromkeys(further))
    if len(further) > _MAX_RELATED_LINES:
        further[_MAX_RELATED_LINES:] = [f"And {len(further) - _MAX_RELATED_LINES} more such lines."]
    return ["\n".join(further)] if further else []


def _mentions(project: Project, names: list[str]) -> list[tuple[str, int, str]]:
    """Only a few fit, so those in the code itself come before those in its tests and documents."""
    files = sorted(project.names, key=lambda file: is_test(file) or is_document(file))
    return [
        (file, number, line)
        for file in files
        for number, line in enumerate(project.searched_text(file).split("\n"))
        if any(name in line for name in names)
    ]
