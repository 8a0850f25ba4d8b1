"""The talk in which a request becomes a plan that the user has agreed to."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, field

from agent_ls.agent.turn import Turn
from agent_ls.errors import UsageError
from agent_ls.ports import NobodyToAsk
from agent_ls.protocol.base import StopReason
from agent_ls.protocol.events import AskResolved, PhaseChanged, ToolCall, ToolCancelled, UserMessage
from agent_ls.protocol.log import standing
from agent_ls.workflows.answers import ask_yes_or_no, is_no, is_yes
from agent_ls.workflows.brief import Brief, authorization, compile_plan, flattened
from agent_ls.workflows.detectors import claims_without_a_call
from agent_ls.workflows.intents import INTENTS, AskClarification, ProposePlan, SummarizeResult
from agent_ls.workflows.planner import Drift, Planner, Stopped

DRIFTS_UNTIL_FALLBACK = 3
DRIFTS_UNTIL_HALT = 5
MAX_ROUNDS = 50
FALLBACK = "I am having trouble making a plan. What exactly should be different when I am done, and in which file?"
_PLAN = "**Plan:**"
HOW_TO_RESUME = "Nothing was changed. /plan, with nothing after it, resumes the planning."


@dataclass
class Intake:
    turn: Turn
    request: str
    wishes: list[str] = field(default_factory=list)
    """What the user has added, in their own words."""
    for_later: list[str] = field(default_factory=list)
    approved: Brief | None = None
    """Set by the user's yes alone, and cleared by any later question."""

    async def agree(self, planner: Planner) -> Brief | SummarizeResult | StopReason:
        """The plan to run, or the answer to what was only a question, or why there is neither."""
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
            for outcome in self.turn.session.history.unanswered_calls():
                self.turn.emit(outcome)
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
            markdown = _as_markdown(intent.summary, brief, authorization(brief, turn.runtime))
        else:
            markdown = "\n".join(f"{number}. {flattened(each)}" for number, each in enumerate(intent.questions, 1))
        try:
            answer = await (ask_yes_or_no(turn, markdown) if brief else turn.ask(markdown))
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
            self.wishes.append(_as_wish(markdown, answer))
            advice = "That is no yes. Propose a plan again." if brief else ""
            planner.answer(call, f"The user said: {answer}\n{advice}".strip(), f"You said: {flattened(answer)}")
        return None

    def _decline(self, call: ToolCall, reason: str) -> StopReason:
        self.turn.emit(
            ToolCancelled(call_id=call.id, tool=call.name, summary=call.name, source="denied", reason=reason)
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
                if not (answer := await self.turn.ask(FALLBACK)):
                    raise Stopped
                self.wishes.append(answer)
                self.approved, advice = None, f"{advice}\nThe user says: {answer}"
        planner.correct(drift, advice)


def _as_markdown(summary: str, brief: Brief, sentences: list[str]) -> str:
    sentences = [re.sub(r"^((?:Not a|A)uthorized:)", r"**\1**", sentence) for sentence in sentences]
    closing = "Go ahead? Answer yes or no, or say what to change."
    wishes = [f"As you said:\n\n{brief.constraints}"] * bool(brief.constraints)
    return "\n\n".join([f"{_PLAN} {flattened(summary)}", brief.deliverables, *wishes, *sentences, closing])


def _as_wish(question: str, answer: str) -> str:
    """A bare "no" or "the second" means nothing without the model's question."""
    is_numbered = question.startswith("1. ")
    return " ".join([*map(flattened, question.split("\n") if is_numbered else ()), answer])


def unfinished(turn: Turn) -> Intake:
    """The conversation's last planning, as far as it got."""
    found, is_next = None, False
    for event in (entry.event for entry in standing(turn.session.conversation.entries)):
        if isinstance(event, PhaseChanged):
            found, is_next = found if event.phase == "intake" else None, event.phase == "intake"
        elif isinstance(event, UserMessage) and is_next:
            found, is_next = found if found and found.request == event.text else Intake(turn, event.text), False
        elif isinstance(event, AskResolved) and found and (question := event.markdown or "") and event.answer:
            is_ours = question.startswith((_PLAN, FALLBACK, "1. "))
            if is_ours and not (question.startswith(_PLAN) and (is_yes(event.answer) or is_no(event.answer))):
                found.wishes.append(_as_wish(question, event.answer))
    if not found:
        raise UsageError("There is no planning to resume. Give it as /plan request.")
    return found
