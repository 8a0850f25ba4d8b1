"""Planning with a small model. It writes the plan, under a grammar, and the program makes every other move."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

from agent_ls.agent.guided.locate import likeliest
from agent_ls.agent.guided.work import Work
from agent_ls.agent.prompts import prompt
from agent_ls.models.calls import make_call
from agent_ls.ports import Finish, Message, Parts, Progress
from agent_ls.protocol.events import TextDelta, ToolCall
from agent_ls.wording import one_line
from agent_ls.workflows.brief import GRANTABLE
from agent_ls.workflows.intake import Intake
from agent_ls.workflows.intents import ProposePlan, StartExecution

MAX_STEPS = 4
_SURELY_UNRELATED = 0.7
_SENTENCE = {"type": "string", "minLength": 1, "maxLength": 200}
_SPEC = replace(
    ProposePlan.spec(),
    description="Show the user a plan.",
    parameters={
        "type": "object",
        "properties": {
            "summary": _SENTENCE,
            "steps": {"type": "array", "items": _SENTENCE, "minItems": 1, "maxItems": MAX_STEPS},
        },
        "required": ["summary", "steps"],
    },
)


@dataclass
class GuidedPlanner:
    work: Work
    intake: Intake
    sends_history = False
    _judged: int = 0
    _last_plan: ToolCall | None = None

    async def step(self) -> Parts:
        wishes = self.intake.wishes
        if self.intake.approved:
            yield make_call(StartExecution.name, {})
            return
        yield Progress("Planning")
        is_new, self._judged = len(wishes) > self._judged, len(wishes)
        if is_new and self._last_plan and await self._is_unrelated(wishes[-1]):
            self._judged -= 1
            yield make_call(ProposePlan.name, self._last_plan.arguments | {"for_later": wishes[-1]})
            return
        async with aclosing(self.work.voice.decoder.call(await self._chat(wishes), [_SPEC])) as parts:
            async for part in parts:
                if isinstance(part, ToolCall):
                    self._last_plan = part.model_copy(
                        update={"arguments": part.arguments | {"categories": [*map(str, GRANTABLE)]}}
                    )
                    yield self._last_plan
                    break
                if not isinstance(part, TextDelta | Finish):
                    yield part

    def close(self) -> None:
        """It holds nothing between two steps."""

    async def _chat(self, wishes: Sequence[str]) -> list[Message]:
        work, request = self.work, "\n".join([self.work.request.whole_text, *wishes])
        code = "".join(f"{unit.quoted}\n\n" for unit in (await likeliest(work, work.request.named))[:1] if unit.text)
        question = prompt("guided_plan").format(files=work.project.listing(20), code=code, request=request)
        return [Message("system", work.voice.system), Message("user", question)][not work.voice.system :]

    async def _is_unrelated(self, answer: str) -> bool:
        question = prompt("guided_aside").format(task=one_line(self.intake.request, 300), answer=one_line(answer, 300))
        chances = await self.work.voice.choose([Message("user", question)], "It is", [" a change", " a separate"])
        return chances[" a separate"] > _SURELY_UNRELATED
