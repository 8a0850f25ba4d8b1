"""Runs a brief: in manual mode with its grants, watched by the detectors."""

import asyncio
from dataclasses import dataclass, field

from agent_ls.agent import loop
from agent_ls.agent.asking import record_question
from agent_ls.agent.changes import changes_made, net_changes
from agent_ls.agent.drivers import is_guided
from agent_ls.agent.prompts import prompt
from agent_ls.agent.terms import AGREED_STEPS, Terms
from agent_ls.agent.turn import Turn
from agent_ls.errors import StoreError
from agent_ls.ports import NobodyToAsk
from agent_ls.protocol.base import RunOutcome, StopReason
from agent_ls.protocol.events import Event, ReplyEnded, RunEnded, TextDelta, ToolCancelled, UserMessage
from agent_ls.wording import listed
from agent_ls.workflows import bridge, briefs, detectors, learning
from agent_ls.workflows.answers import is_no
from agent_ls.workflows.brief import Brief, authorization
from agent_ls.workflows.brief_format import render

STOP_REASONS: dict[RunOutcome, StopReason] = {
    "completed": "end_turn",
    "blocked": "max_turn_requests",
    "stopped": "cancelled",
    "failed": "error",
}
_ENDINGS = {"completed": "Finished.", "blocked": "Not finished.", "stopped": "Stopped early.", "failed": "It failed."}
_NO_CALL_DID_THAT = "No call of yours did what you say you did. Do it now with your tools, or correct what you said."


async def replay_brief(turn: Turn, wanted: str) -> StopReason:
    brief, warnings = briefs.load(path := briefs.find(turn.runtime.home, wanted, turn.workspace.roots.primary))
    turn.enter("intake", "\n".join([f"Running {path}.", *authorization(brief, turn.runtime)]))
    for warning in warnings:
        turn.warn(warning)
    return STOP_REASONS[await Run(turn, brief).perform()]


@dataclass
class Run:
    turn: Turn
    brief: Brief
    facts: str = ""
    """How it ended, and which files changed. This comes from the log, and not from the model."""
    _since: int = field(init=False)

    async def perform(self) -> RunOutcome:
        turn, words = self.turn, bridge.command_line(self.turn.runtime.settings)
        self._since = turn.session.conversation.last_seq
        outcome: RunOutcome = "failed"
        try:
            with turn.under(Terms(models=turn.runtime.exec_models, max_steps=self._budget(), grants=self.brief.grants)):
                outcome = await (self._by_another_agent(words) if words else self._by_the_model())
        except asyncio.CancelledError:
            outcome = "stopped"
        finally:
            steps = None if words else sum(isinstance(event, ReplyEnded) for event in self._events)
            turn.emit(RunEnded(project=turn.runtime.project, outcome=outcome, steps=steps, brief=render(self.brief)))
            self.facts = f"{_ENDINGS[outcome]} {await self._changed_files()}"
            turn.enter("completion", self.facts)
        return outcome

    @property
    def _events(self) -> list[Event]:
        return [entry.event for entry in self.turn.session.conversation.entries if entry.seq > self._since]

    @property
    def _steps(self) -> str:
        return f"{AGREED_STEPS}\n{self.brief.deliverables}" if self.brief.deliverables else ""

    def _budget(self) -> int:
        runtime, brief = self.turn.runtime, self.brief
        if brief.learned_profile and "max_steps" not in runtime.settings.model_fields_set:
            file = learning.profile_file(runtime.home, brief.project or runtime.project, brief.learned_profile)
            try:
                return learning.step_budget(file)
            except StoreError as error:
                self.turn.warn(f"The learned profile is not used. {error}")
        return runtime.settings.max_steps

    async def _changed_files(self) -> str:
        files = await asyncio.to_thread(net_changes, changes_made(self.turn.session.conversation, self._since))
        names = dict.fromkeys(self.turn.workspace.roots.name(file.new_path or file.path) for file in files)
        return f"Changed files: {listed(names, 50)}." if names else "No file was changed."

    async def _by_another_agent(self, words: list[str]) -> RunOutcome:
        self.turn.enter("execution", "Handing the work to another agent.")
        await record_question(self.turn, self.brief.request, (), self._steps)
        outcome = await bridge.hand_over(self.turn, words, f"{self.brief.request}\n\n{self._steps}".strip())
        if isinstance(outcome, ToolCancelled):
            return "blocked" if outcome.source == "denied" else "stopped"
        self.turn.emit(TextDelta(text=f"The other agent has ended. {outcome.headline}"))
        self.turn.emit(ReplyEnded())
        return "failed" if outcome.is_error else "completed"

    async def _by_the_model(self) -> RunOutcome:
        turn, model = self.turn, await self.turn.model()
        turn.enter("execution", "Doing the work.")
        await record_question(turn, self.brief.request, turn.attachments, f"{prompt('run')}\n\n{self._steps}".strip())
        was_corrected, guided = False, is_guided(turn.runtime.settings.style, model)
        while (ending := await loop.work(turn)).reason != "cancelled":
            obstacle = self._obstacle(ending)
            if not (obstacle or guided) and detectors.claims_without_a_call(ending.text, self._events):
                turn.warn("The model claims work that no call has done.", "unbacked_claim")
                if not was_corrected:
                    was_corrected = True
                    turn.emit(UserMessage(text=_NO_CALL_DID_THAT, automatic=True))
                    continue
                obstacle = "The work is not really done."
            if not obstacle:
                return "completed"
            if turn.aborting:
                break
            if not (advice := await self._advice(obstacle)):
                return "blocked"
            # The guided steps know only the latest message.
            await record_question(turn, f"{self.brief.request}\n{advice}" if guided else advice, ())
        return "stopped"

    def _obstacle(self, ending: loop.Ending) -> str | None:
        if ending.stuck:
            self.turn.warn("The model keeps making the same call, with the same result.", "repeat")
            return "I am going round in circles."
        if ending.looped:
            self.turn.warn("The model only repeated itself, and was stopped.", "repeat")
            return "I am going round in circles."
        if reason := ending.text.strip().split("\n")[-1] if ending.gave_up else detectors.declared_blocker(ending.text):
            self.turn.warn("The model says that it cannot go on.", "blocker")
            return f"I am stuck: {reason}"
        if ending.reason == "max_turn_requests":
            return f"I have used my {self.turn.session.terms.max_steps} steps."
        if ending.reason != "end_turn" or not ending.text.strip():
            return "The model did not finish its answer."
        return None

    async def _advice(self, obstacle: str) -> str | None:
        self.turn.enter("blocked", obstacle)
        try:
            answer = await self.turn.ask(
                "How should I go on? You can also say it in your own words.", ["go on", "stop"]
            )
        except NobodyToAsk:
            return None
        if is_no(answer):
            return None
        self.turn.enter("execution", "Going on.")
        return answer
