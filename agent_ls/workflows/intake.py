"""The talk in which a request becomes a plan that the user has agreed to."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from agent_ls.agent.turn import Turn
from agent_ls.errors import UsageError
from agent_ls.ports import NobodyToAsk
from agent_ls.protocol.base import AskTopic, StopReason
from agent_ls.protocol.events import AskResolved, PhaseChanged, ToolCall, ToolCancelled, UserMessage
from agent_ls.protocol.log import standing
from agent_ls.sessions.runtime import Runtime
from agent_ls.sessions.session import Session
from agent_ls.workflows.answers import ask_yes_or_no, is_no, is_yes
from agent_ls.workflows.brief import Brief, authorization, compile_plan, flattened
from agent_ls.workflows.detectors import claims_without_a_call
from agent_ls.workflows.intents import INTENTS, AskClarification, ProposePlan, SummarizeResult
from agent_ls.workflows.planner import Drift, Planner, Stopped

DRIFTS_UNTIL_FALLBACK = 3
DRIFTS_UNTIL_HALT = 5
MAX_ROUNDS = 50
FALLBACK = "I am having trouble making a plan. What exactly should be different when I am done, and in which file?"
HOW_TO_RESUME = "Nothing was changed. /plan, with nothing after it, resumes the planning."


@dataclass
class Intake:
    turn: Turn
    runtime: Runtime
    request: str
    wishes: list[str] = field(default_factory=list)
    """The user has added these, in their own words."""
    for_later: list[str] = field(default_factory=list)
    approved: Brief | None = None
    """Only the user's yes sets this, and any later question clears it."""

    async def agree(self, planner: Planner) -> Brief | SummarizeResult | StopReason:
        """Gives the plan to run, or the answer to what was only a question, or why there is neither."""
        drifts = 0
        try:
            for _ in range(MAX_ROUNDS):
                try:
                    if result := await self._round(planner):
                        return result
                    drifts = 0
                except Drift as drift:
                    drifts += 1
                    await self._correct(planner, drift, drifts)
                    if drifts == DRIFTS_UNTIL_HALT:
                        break
        except (Stopped, asyncio.CancelledError):
            self.turn.say(f"Planning has stopped. {HOW_TO_RESUME}")
            return "cancelled"
        finally:
            planner.close_open_calls()
        self.turn.warn(f"Planning has halted, because the model does not come to a plan. {HOW_TO_RESUME}")
        return "max_turn_requests"

    async def _round(self, planner: Planner) -> Brief | SummarizeResult | StopReason | None:
        call, intent = await planner.intent()
        if isinstance(intent, AskClarification | ProposePlan):
            self._set_aside(intent.for_later.strip())
            self.approved = None
            return await self._put_to_the_user(planner, call, intent)
        if isinstance(intent, SummarizeResult):
            if self.approved or claims_without_a_call(intent.summary, ()):
                raise Drift("reported a result, though nothing has been done")
            planner.answer(call, "Shown to the user.", "Done.")
            return intent
        if not self.approved:
            raise Drift("tried to start, though the user has not said a plain yes to the latest plan")
        planner.answer(call, "Started.", "Started.")
        return self.approved

    async def _put_to_the_user(
        self, planner: Planner, call: ToolCall, intent: AskClarification | ProposePlan
    ) -> StopReason | None:
        turn, brief = self.turn, None
        if isinstance(intent, ProposePlan):
            brief = compile_plan(self.request, self.wishes, intent.steps, intent.categories)
            markdown = _as_markdown(intent.summary, brief, authorization(brief, self.runtime, emphasis="**"))
        else:
            markdown = "\n".join(f"{number}. {flattened(each)}" for number, each in enumerate(intent.questions, 1))
        topic: AskTopic = "plan" if brief else "clarification"
        try:
            answer = await (ask_yes_or_no(turn, markdown, topic) if brief else turn.ask(markdown, topic=topic))
        except NobodyToAsk:
            turn.say(markdown)
            return self._decline(call, "There is nobody to answer, so nothing was changed.")
        if not answer:
            raise Stopped
        if brief and is_no(answer):
            return self._decline(call, "The user said no, so nothing was changed.")
        if brief and is_yes(answer):
            self.approved = brief
            planner.answer(call, "The user said yes. Call start_execution.", "You said yes.")
        else:
            self.wishes.append(_as_wish(topic, markdown, answer))
            advice = "That is no yes. Propose a plan again." if brief else ""
            planner.answer(call, f"The user said: {answer}\n{advice}".strip(), f"You said: {flattened(answer)}")
        return None

    def _decline(self, call: ToolCall, reason: str) -> StopReason:
        self.turn.emit(
            ToolCancelled(
                call_id=call.id, tool=call.name, kind="think", summary=call.name, source="denied", reason=reason
            )
        )
        return "end_turn"

    def _set_aside(self, unrelated: str) -> None:
        """An answer may hold a wish as well, so only one that is nothing else leaves the brief."""
        if unrelated and unrelated not in self.for_later:
            self.for_later.append(unrelated)
            self.turn.say(f"Noted for afterwards: {flattened(unrelated)}")
            if unrelated in self.wishes:
                self.wishes.remove(unrelated)
            else:
                self.wishes.append(f"Leave this for later: {flattened(unrelated)}")

    async def _correct(self, planner: Planner, drift: Drift, drifts: int) -> None:
        self.turn.warn(f"The model {drift}.", "drift")
        advice = f"Make exactly one of these calls: {', '.join(INTENTS)}."
        if drifts == DRIFTS_UNTIL_FALLBACK:
            with suppress(NobodyToAsk):
                answer = await self.turn.ask(FALLBACK, topic="goal")
                if not answer:
                    raise Stopped
                self.wishes.append(answer)
                self.approved = None
                advice += f"\nThe user says: {answer}"
        planner.correct(drift, advice)


def _as_markdown(summary: str, brief: Brief, authorized: list[str]) -> str:
    paragraphs = [f"**Plan:** {flattened(summary)}", brief.deliverables]
    if brief.constraints:
        paragraphs.append(f"As you said:\n\n{brief.constraints}")
    return "\n\n".join([*paragraphs, *authorized, "Go ahead? Answer yes or no, or say what to change."])


def _as_wish(topic: AskTopic, question: str, answer: str) -> str:
    """A bare "no" or "the second" means nothing without the model's question."""
    if topic == "clarification":
        return " ".join([*map(flattened, question.split("\n")), answer])
    return answer


def unfinished(session: Session, turn: Turn) -> Intake:
    """Gives the conversation's last planning, as far as it got."""
    found: Intake | None = None
    awaits_the_request = False
    for entry in standing(session.conversation.entries):
        match entry.event:
            case PhaseChanged(phase="intake"):
                awaits_the_request = True
            case PhaseChanged():
                found, awaits_the_request = None, False
            case UserMessage(text=request) if awaits_the_request:
                awaits_the_request = False
                if not found or found.request != request:
                    found = Intake(turn, session.runtime, request)
            case AskResolved(topic=topic, markdown=str(question), answer=answer) if found and topic and answer:
                if topic != "plan" or not (is_yes(answer) or is_no(answer)):
                    found.wishes.append(_as_wish(topic, question, answer))
    if not found:
        raise UsageError("There is no planning to resume. Give it as /plan request.")
    return found
