"""The steps that end in an answer: about the code, from another tool's result, or from nothing."""

import re
from collections.abc import Sequence
from contextlib import aclosing

from agent_ls.agent.context import tool_specs
from agent_ls.guided.locate import locate
from agent_ls.guided.looping import CHECK_TOOL
from agent_ls.guided.project import is_prose, is_settings, is_test
from agent_ls.guided.prompts import prompt
from agent_ls.guided.ranking import terms
from agent_ls.guided.units import Unit, unit_at
from agent_ls.guided.work import GiveUp, Work
from agent_ls.ports import Message, Sample
from agent_ls.protocol.events import ToolCall
from agent_ls.tools import toolset
from agent_ls.wording import fenced, one_line, shortened

ANSWER_TOKENS = 600
MAX_EXCERPTS = 4
_MAX_CONSTANTS = 6
_THE_WHOLE = set(terms("project repo repository codebase package library app application program"))
_IN_GENERAL = set(terms("about overview purpose explain describe summarize summarise summary tell give work briefly"))


async def chat(work: Work) -> None:
    await _answer(work, work.request.whole_text)


async def explain(work: Work) -> None:
    request, units, room = work.request, list[Unit](), work.room * 3 // 4
    for name in request.named:
        if not work.project.texts.get(name):
            await work.read(name)
    found = _introduction(work) or await locate(work, request.named)
    # Code says how a value is used, and the settings say what it is.
    wanted = set(terms(request.text))
    settings = [unit for unit in found if is_settings(unit.file) and wanted.intersection(terms(unit.text))]
    for unit in dict.fromkeys([*found[:1], *settings[:1], *found]):
        if len(units) == MAX_EXCERPTS or (units and len(unit.text) > room):
            continue
        room -= len(unit.text)
        await work.read(unit.file, unit)
        units.append(unit)
    code = "\n\n".join([*_constants(work, units), *(unit.quoted for unit in reversed(units))])
    question = prompt("explain").format(files=work.project.listing(20), code=code, request=request.whole_text)
    answer = await _answer(work, question, draft=code)
    if source := _source(units, answer):
        work.voice.say(f"See {source}.")


async def use_another_tool(work: Work) -> bool:
    """Tools that have no steps of their own are called natively, under a grammar. False if none is wanted."""
    request = work.request
    own = {*toolset(changing=True, shell=True), "request_permission", "apply_patch", CHECK_TOOL}
    if not (specs := {spec.name: spec for spec in tool_specs(work.run.offered_tools) if spec.name not in own}):
        return False
    tools = "\n".join(f"- `{name}`: {one_line(spec.description, 120)}" for name, spec in specs.items())
    asking = [Message("user", prompt("tool").format(tools=tools, request=one_line(request.text, 400)))]
    chances = await work.voice.choose(asking, "`", [f"{name}`" for name in ("none", *specs)])
    if not (spec := specs.get(max(chances, key=lambda name: chances[name]).removesuffix("`"))):
        return False
    async with aclosing(work.voice.decoder.call([Message("user", request.whole_text)], [spec])) as parts:
        call = await anext((part async for part in parts if isinstance(part, ToolCall)), None)
    if call is None or call.problem:
        raise GiveUp(f"I could not work out a call to {spec.name}.")
    result = await work.perform(call)
    await _answer(work, f"{spec.name} gave:\n{fenced(shortened(result.content, work.room))}\n\n{request.whole_text}")
    return True


async def _answer(work: Work, question: str, draft: str = "") -> str:
    chat = [*work.request.earlier, Message("user", question)]
    text, ending = await work.voice.sample(chat, Sample(max_tokens=ANSWER_TOKENS, draft=draft))
    work.voice.cut_off = ending.reason == "max_tokens"
    return text


def _introduction(work: Work) -> list[Unit]:
    """The start of the README, for a question about the whole project, which has no words to search for."""
    asked, texts = set(terms(work.request.text)), work.project.texts
    readme = next((name for name in texts if re.fullmatch(r"(?i)readme(?:\.\w+)?", name) and texts[name]), None)
    if not (readme and asked & _THE_WHOLE and asked <= _THE_WHOLE | _IN_GENERAL) or work.request.named:
        return []
    lines = (texts[readme].rstrip() + "\n").count("\n", 0, work.room * 3 // 4)
    return [unit_at(readme, texts[readme], range(lines or 1))]


def _constants(work: Work, units: Sequence[Unit]) -> list[str]:
    """Where the constants that the excerpts use get their values."""
    shown, lines = "".join(unit.text for unit in units), list[str]()
    for name in dict.fromkeys(re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", shown)):
        setting = re.compile(rf"^(?:#define {name}\b|[\w ]*\b{name}\b[\w :]*=).*", re.MULTILINE)
        found = ((file, setting.search(work.project.texts[file])) for file in work.project.containing(name))
        lines += [f"{file}: {one_line(match[0], 120)}" for file, match in found if match and match[0] not in shown][:1]
    return ["\n".join(lines[:_MAX_CONSTANTS])] if lines else []


def _source(units: Sequence[Unit], answer: str) -> str | None:
    """The line that has most in common with the answer. A small model cannot count lines itself."""
    said = set(terms(answer))
    lines = {
        f"{unit.file}:{number}": sum(1 + 2 * term[0].isdigit() for term in said.intersection(terms(line)))
        / (2 if is_prose(unit.file) or is_test(unit.file) else 1)
        for unit in units
        for number, line in enumerate(unit.text.split("\n"), unit.span.start + 1)
    }
    return max((place for place in lines if lines[place]), key=lambda place: lines[place], default=None)
