"""Planning with a small model. The program makes every call, and the plan is what the guided steps would do."""

from dataclasses import dataclass, field, replace

from agent_ls.agent.driver import Driver
from agent_ls.guided import editing
from agent_ls.guided.driver import intent_of
from agent_ls.guided.intent import Intent
from agent_ls.guided.prompts import prompt
from agent_ls.guided.work import Work
from agent_ls.models.calls import make_call
from agent_ls.ports import Message, Parts, Progress
from agent_ls.wording import one_line
from agent_ls.workflows.brief import GRANTABLE, compile_plan
from agent_ls.workflows.intake import Intake
from agent_ls.workflows.intents import ProposePlan, StartExecution

_SURELY_UNRELATED = 0.7
_FIXED_STEPS = {
    Intent.CREATE: ["Write the new file."],
    Intent.RENAME: ["Rename it.", "Update what refers to it."],
    Intent.DELETE: ["Find the file.", "Ask you, and delete it."],
    Intent.RUN: ["Work out the command.", "Ask you, and run it if the shell is on."],
    Intent.FIX_TESTS: ["Find the code that makes the test fail.", "Change it."],
}


@dataclass
class GuidedPlanner(Driver):
    work: Work
    intent: Intent
    intake: Intake
    _wishes: list[str] = field(default_factory=list)
    """The steps take these wishes into account."""
    _steps: list[str] = field(default_factory=list)

    async def step(self) -> Parts:
        intake, for_later = self.intake, ""
        if intake.approved:
            yield make_call(StartExecution.name, {})
            return
        yield Progress("Planning")
        if self._steps and intake.wishes != self._wishes and await self._is_unrelated(intake.wishes[-1]):
            for_later = intake.wishes[-1]
        else:
            self._wishes = list(intake.wishes)
            self._steps = await self._worked_out(compile_plan(intake.request, self._wishes, (), ()).request)
        plan = ProposePlan(summary=intake.request, steps=self._steps, categories=list(GRANTABLE), for_later=for_later)
        yield make_call(plan.name, plan.model_dump())

    async def _worked_out(self, text: str) -> list[str]:
        work = self.work
        if self._wishes:
            named = dict.fromkeys([*work.request.named, *work.project.named_in(text)])
            work.request = replace(work.request, text=text, named=list(named))
            self.intent = await intent_of(work)
        return _FIXED_STEPS.get(self.intent) or await editing.intentions(work)

    async def _is_unrelated(self, answer: str) -> bool:
        question = prompt("aside").format(task=one_line(self.intake.request, 300), answer=one_line(answer, 300))
        chances = await self.work.voice.choose([Message("user", question)], "It is", [" a change", " a separate"])
        return chances[" a separate"] > _SURELY_UNRELATED
