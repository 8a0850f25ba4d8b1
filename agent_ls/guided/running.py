"""The steps for running a command, and for making tests pass."""

import re
from dataclasses import dataclass

from agent_ls.guided import editing, ranking, suites
from agent_ls.guided.locate import all_units, chosen
from agent_ls.guided.looping import CHECK_TOOL
from agent_ls.guided.outline import definitions
from agent_ls.guided.project import is_prose, is_settings, is_test
from agent_ls.guided.prompts import prompt
from agent_ls.guided.ranking import terms
from agent_ls.guided.rewrite import Rewriter, Task
from agent_ls.guided.units import Unit
from agent_ls.guided.work import GiveUp, NoStep, Work
from agent_ls.models.calls import make_call
from agent_ls.ports import Message, Sample
from agent_ls.protocol.events import ToolResult
from agent_ls.wording import fenced

MAX_TRIES = 5
_ORDER_OF_SAMPLES = (0, 0, 1, 0, 2, 0, 1, 0)
"""Which candidate each one rewrites. A rewrite that is unsound or known already costs no try."""


async def run(work: Work) -> None:
    request = work.request
    command = suites.command_for(request, work.project) if "test" in terms(request.text) else None
    command = command or await _command_by_the_model(work)
    if "run_command" not in work.run.tools:
        raise GiveUp(f"You can run this; I could too, with --allow-shell.\n\n{fenced(command, 'sh')}")
    if (result := await _run(work, command)).is_error:
        raise GiveUp(f"It failed. {result.headline}")
    work.voice.say("It succeeded.")


async def fix_tests(work: Work) -> None:
    check = work.check.command if work.check else None
    if not check and "run_command" not in work.run.tools:
        return await editing.edit(work)
    command = check or suites.command_for(work.request, work.project) or await _command_by_the_model(work)
    if not (failure := await _failure(work, command)):
        return work.voice.say(f"`{command}` passes already, so I changed nothing.")
    for _ in range(2):  # Mending one fault may uncover another.
        if not (failure := await _Mending(work, command, failure).attempt()):
            return work.voice.say(f"`{command}` passes now.")
    raise GiveUp(f"I mended some of it, but `{command}` still fails.")


@dataclass
class _Mending:
    work: Work
    command: str
    failure: str

    async def attempt(self) -> str | None:
        """What still fails after a change that helped. A change that does not help is taken back."""
        work, rewriters, tried = self.work, dict[Unit, tuple[Unit, Rewriter]](), set[str]()
        test, workspace = suites.failing_test(self.failure, work.project), work.run.workspace
        task = Task(
            work.request.text,
            "The test is right, and this code has a bug that makes it fail. Fix the bug.",
            [f"This test fails:\n{fenced(test)}"] * bool(test) + [f"The output:\n{fenced(self.failure)}"],
            is_bug=True,
        )
        suspects = await self._suspects(test)
        order = [suspects[rank] for rank in _ORDER_OF_SAMPLES if rank < len(suspects)]
        for position, suspect in enumerate(order):
            if len(tried) == MAX_TRIES:
                break
            unit, rewriter = rewriters[suspect] = rewriters.get(suspect) or await editing.prepared(work, suspect, task)
            if workspace.roots.resolve(unit.file) in workspace.buffers.unsaved():  # A right fix would seem not to help.
                raise GiveUp(f"Please save {unit.file} first: the tests see only what is on disk.")
            if order[:position].count(suspect) >= 2:  # Both with its diagnosis and without, the model has failed.
                await rewriter.plan()
            before, rewrite = work.project.texts[unit.file], await rewriter.best(attempts=1)
            if rewrite.objection or rewrite.text in tried:
                continue
            tried.add(rewrite.text)
            await work.change(unit.file, before, rewrite.text)
            failure = await _failure(work, self.command)
            if not failure or 0 < _count(failure) < _count(self.failure):
                return failure
            work.voice.say("That did not help, so I am taking it back.")
            await work.change(unit.file, rewrite.text, before)  # Only our own lines, not what the user has typed.
        raise GiveUp(f"I could not make `{self.command}` pass, and have taken back what did not help.")

    async def _suspects(self, test: str) -> list[Unit]:
        """What the test calls or the output names, and what that calls in turn, comes first."""
        work, about = self.work, f"{test}\n{self.failure}"
        units = [unit for unit in all_units(work) if not (is_test(unit.file) or is_prose(unit.file))]
        found = ranking.scores(units, dict.fromkeys(terms(about), 1.0) | work.request.query)
        called = _called_by(about, units)
        indirectly = _called_by("".join(unit.text for unit in called), units)
        scored = {
            unit: score * (2 if unit in called else 1.3 if unit in indirectly else 1)
            for unit, score in zip(units, found, strict=True)
            if not called or unit in called or unit in indirectly or (is_settings(unit.file) and score == max(found))
        }
        return await chosen(work, scored, f"This test fails: {test or self.failure}")


def _called_by(code: str, units: list[Unit]) -> list[Unit]:
    names = set(re.findall(r"([\w$]+)\(", code))
    return [unit for unit in units if names.intersection(definitions(unit.text))]


def _count(failure: str) -> int:
    return len(re.findall(r"^\s*(?:FAIL|ERROR|not ok|✖|--- FAIL)", failure, re.MULTILINE))


async def _failure(work: Work, command: str) -> str | None:
    result = await _run(work, command)
    failure = suites.failure_in(result.content, str(work.run.workspace.roots.primary))
    return failure or result.headline if result.is_error else None


async def _run(work: Work, command: str) -> ToolResult:
    tool = CHECK_TOOL if work.check and command == work.check.command else "run_command"
    return await work.perform(make_call(tool, {"command": command}))


async def _command_by_the_model(work: Work) -> str:
    question = prompt("run").format(files=work.project.listing(), request=work.request.whole_text)
    chat = [*work.request.earlier, Message("user", question)]
    command, ending = await work.voice.sample(chat, Sample("```sh\n", ["\n```"], 200), activity="Thinking")
    if ending.reason == "max_tokens" or not command.strip():
        raise NoStep("I could not work out a command for that.")
    return command.strip()
