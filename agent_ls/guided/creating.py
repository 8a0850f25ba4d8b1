"""The step for a new file."""

import asyncio
import re
from pathlib import PurePosixPath

from agent_ls.code import syntax
from agent_ls.guided import checks
from agent_ls.guided.locating import ask_which
from agent_ls.guided.passages import SHORT_FILE, language_tag, passage_at
from agent_ls.guided.project import Project, is_test
from agent_ls.guided.prompts import prompt
from agent_ls.guided.proposing import Proposal, Task, until_accepted
from agent_ls.guided.request import Request
from agent_ls.guided.search import search
from agent_ls.guided.steps import Kind, Manner, Step
from agent_ls.guided.tidying import with_standard_imports, without_demonstration
from agent_ls.guided.work import GiveUp, NoStep, Work
from agent_ls.ports import Message, Sample
from agent_ls.protocol.events import ToolResult
from agent_ls.tools.files import WriteFile
from agent_ls.wording import fenced, one_line

NEW_FILE_TOKENS = 1200
_SURE_OF_THE_FOLDER = 0.85


async def create(work: Work, step: Step) -> None:
    if step.subject.endswith("/"):
        raise NoStep(f"I make a folder only together with a file. Please name one for {step.subject}.")
    name = await _with_its_folder(work, step)
    if await asyncio.to_thread(work.project.existing, name):
        raise GiveUp(f"{name} exists already, so I left it alone.")
    if step.kind == Kind.TOUCH:
        await work.call(WriteFile(path=name, content=""))
        return work.say(f"I created {name}, with nothing in it.")
    background = await asyncio.to_thread(_background, work.project, work.request, name)
    task = Task(work.request.with_attachments, Manner.ADD, background=background)

    async def call(task: Task, proposal: Proposal) -> ToolResult:
        return await work.call(WriteFile(path=name, content=proposal.text), is_judged=not task.denials)

    proposal, result = await until_accepted(task, lambda task: _written(work, task, name), call)
    if result.new_errors:
        raise GiveUp(f"I created {name}, but it has errors. /undo takes it back.")
    is_checked = syntax.can_check(work.project.path(name), proposal.text)
    return work.say(f"I created {name}." + (" Its syntax is sound, but I have not run it." if is_checked else ""))


async def _with_its_folder(work: Work, step: Step) -> str:
    """The model drops a folder that is named apart from the file, so it is asked about each that the message names."""
    text, name = work.request.text, step.subject
    named = [
        each
        for each in sorted(work.project.folders)
        if re.search(rf"(?<![\w.-]){re.escape(each)}(?![\w-]|[./]\w)", text, re.ASCII)
    ]
    if "/" in name or f"./{name}" in text or not named:
        return name
    question = prompt("folder").format(request=one_line(f"{text} ({step.gist})", 600), name=name)
    options = {" the root": name} | {f" the `{each}`": f"{each}/{name}" for each in named}
    chances = await work.model.chances([Message("user", question)], "They want it in", list(options))
    paths = dict(zip(options.values(), chances, strict=True))
    if max(chances) >= _SURE_OF_THE_FOLDER:
        return max(paths, key=lambda path: paths[path])
    return await ask_which(work, "Where should the new file go?", sorted(paths, key=lambda path: -paths[path]))


async def _written(work: Work, task: Task, name: str) -> Proposal:
    chat = task.chat(prompt("create").format(request=task.request, name=name))
    fence = "````" if name.endswith(".md") else "```"
    objection = None
    for opening in (f"Here is `{name}`:", f"This is the whole of `{name}`, with all that it needs:"):
        sample = Sample(f"{opening}\n\n{fence}{language_tag(name)}\n", [fence], NEW_FILE_TOKENS, draft=task.request)
        written = await work.model.write(chat, sample, f"Writing {name}")
        if written.finish.reason == "max_tokens":
            raise GiveUp(f"I did not create {name}: it would be longer than {NEW_FILE_TOKENS:,} tokens.")
        if not written.is_whole:
            objection = "the model wrote no code"
            continue
        text = written.text.rstrip() + "\n" if written.text.strip() else ""
        text = with_standard_imports(name, "", without_demonstration(name, "", text))
        objection = checks.objection(name, "", text) if text else None
        if objection is None:
            return Proposal(text, f"{opening}\n\n{fenced(text, language_tag(name))}")
    raise GiveUp(f"I did not create {name}: I tried, but {objection}.")


def _background(project: Project, request: Request, name: str) -> list[str]:
    """Shows the code that the request names. Without any, a short file of the same kind shows the project's habits."""
    parts = [f'My last request was: "{request.previous.text}"'] if request.follows_up and request.previous else []
    named = [each for each in request.named if each in project.names]
    scores = search(project, request.text, named or None)
    wanted = [each for each in scores if named or not request.code_names.isdisjoint(each.names)]
    if wanted:
        return [*parts, *(each.quoted for each in sorted(wanted, key=lambda each: -scores[each])[:2])]
    readme = next((each for each in project.names if each.lower().startswith("readme")), "")
    if readme and project.is_code(name) and len(project.text(readme)) <= SHORT_FILE // 2:  # It may explain the data.
        parts.append(passage_at(readme, project.text(readme)).quoted)
    path = PurePosixPath(name)
    alike = [each.file for each in scores if path.suffix and each.file.endswith(path.suffix)]
    alike = [each for each in alike if is_test(each) == is_test(name)]
    alike = [
        each for each in alike if project.is_code(each) or PurePosixPath(each).parent == path.parent != PurePosixPath()
    ]
    short = [each for each in alike if 80 < len(project.text(each)) <= SHORT_FILE]
    if short:
        closest = min(short, key=lambda each: (PurePosixPath(each).parent != path.parent, len(project.text(each))))
        parts.append(f"For its style only, {passage_at(closest, project.text(closest)).quoted}")
    return parts
