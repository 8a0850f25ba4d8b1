"""Planning with a small model. The program makes every call, and the plan is what the guided steps would do."""

import asyncio
from dataclasses import dataclass, field, replace

from agent_ls.agent.driver import Driver
from agent_ls.agent.run import Run
from agent_ls.guided.model import GuidedModel
from agent_ls.guided.prompts import prompt
from agent_ls.guided.replies import Replies
from agent_ls.guided.steps import Step
from agent_ls.guided.understanding import understand
from agent_ls.guided.work import Work
from agent_ls.models.calls import make_call
from agent_ls.ports import Decoder, Message, Parts, Progress
from agent_ls.wording import one_line
from agent_ls.workflows.brief import GRANTABLE, compile_plan
from agent_ls.workflows.intake import Intake
from agent_ls.workflows.intents import ProposePlan, StartExecution

_SURELY_UNRELATED = 0.7


@dataclass
class GuidedPlanner(Driver):
    work: Work
    intake: Intake
    steps: list[Step]
    _wishes: list[str] = field(default_factory=list)
    """The steps take these wishes into account."""
    _has_proposed: bool = False

    @classmethod
    async def begin(cls, run: Run, decoder: Decoder, intake: Intake) -> "GuidedPlanner":
        work = await Work.begin(run, GuidedModel(run, decoder), Replies())
        if (await run.model()).info.is_tiny:
            return cls(work, intake, [])
        _, steps = await understand(work.model, work.project, work.request)
        return cls(work, intake, steps)

    async def step(self) -> Parts:
        intake, for_later = self.intake, ""
        if intake.approved:
            yield make_call(StartExecution.name, {})
            return
        yield Progress("Planning")
        if intake.wishes != self._wishes:
            if self._has_proposed and await self._is_unrelated(intake.wishes[-1]):
                for_later = intake.wishes[-1]
            else:
                await self._take_in(list(intake.wishes))
        self._has_proposed = True
        steps = [step.description for step in self.steps]
        plan = ProposePlan(summary=intake.request, steps=steps, categories=list(GRANTABLE), for_later=for_later)
        yield make_call(plan.name, plan.model_dump())

    async def _take_in(self, wishes: list[str]) -> None:
        work, self._wishes = self.work, wishes
        text = compile_plan(self.intake.request, wishes, (), ()).request
        named = dict.fromkeys([*work.request.named, *await asyncio.to_thread(work.project.named_in, text)])
        _, self.steps = await understand(work.model, work.project, replace(work.request, text=text, named=tuple(named)))

    async def _is_unrelated(self, answer: str) -> bool:
        question = prompt("aside").format(task=one_line(self.intake.request, 300), answer=one_line(answer, 300))
        _, separate = await self.work.model.chances([Message("user", question)], "It is", [" a change", " a separate"])
        return separate > _SURELY_UNRELATED
