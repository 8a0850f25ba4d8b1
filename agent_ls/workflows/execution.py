"""Runs a brief: in manual mode with its grants, watched by the detectors."""

import asyncio
from dataclasses import replace

from agent_ls.agent import loop
from agent_ls.agent.asking import record_question
from agent_ls.agent.changes import changes_made, net_changes
from agent_ls.agent.driver import Ending
from agent_ls.agent.prompts import prompt
from agent_ls.agent.run import Run
from agent_ls.agent.turn import Turn
from agent_ls.errors import StoreError
from agent_ls.ports import NobodyToAsk
from agent_ls.protocol.base import RunOutcome, StopReason
from agent_ls.protocol.events import Event, ReplyEnded, RunEnded, TextDelta, ToolCancelled, UserMessage
from agent_ls.protocol.parts import StepsPart, TextPart
from agent_ls.sessions.runs import new_run, run_with_all_tools
from agent_ls.sessions.session import Session
from agent_ls.sessions.styles import StyleChoice, is_guided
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


async def replay_brief(session: Session, turn: Turn, wanted: str) -> StopReason:
    runtime = session.runtime
    path = briefs.find(runtime.home, wanted, turn.workspace.roots.primary)
    brief, warnings = briefs.load(path)
    turn.enter("intake", "\n".join([f"Running {path}.", *authorization(brief, runtime)]))
    for warning in warnings:
        turn.warn(warning)
    return STOP_REASONS[await Execution(session, turn, brief).perform()]


class Execution:
    def __init__(self, session: Session, turn: Turn, brief: Brief) -> None:
        self.session, self.turn, self.brief = session, turn, brief
        self.facts = ""
        """This says how it ended and which files changed. It comes from the log, and not from the model."""
        self._runtime = session.runtime
        self._since = session.conversation.last_seq
        self._steps = [StepsPart(text=brief.deliverables)] if brief.deliverables else []

    async def perform(self) -> RunOutcome:
        other_agent = bridge.command_line(self._runtime.settings)
        outcome: RunOutcome = "failed"
        try:
            outcome = await (self._by_another_agent(other_agent) if other_agent else self._by_the_model())
        except asyncio.CancelledError:
            outcome = "stopped"
        finally:
            steps = None if other_agent else sum(isinstance(event, ReplyEnded) for event in self._events)
            ended = RunEnded(project=self._runtime.project, outcome=outcome, steps=steps, brief=render(self.brief))
            self.turn.emit(ended)
            self.facts = f"{_ENDINGS[outcome]} {await self._changed_files()}"
            self.turn.enter("completion", self.facts)
        return outcome

    def _within_the_brief(self, run: Run) -> Run:
        return replace(
            run.held_in("manual"),
            models=self._runtime.exec_models,
            start_driver=StyleChoice(self._runtime.settings.style).start,
            max_steps=self._budget(),
            plan_grants=self.brief.grants,
        )

    @property
    def _events(self) -> list[Event]:
        return [entry.event for entry in self.session.conversation.entries if entry.seq > self._since]

    def _budget(self) -> int:
        runtime, brief = self._runtime, self.brief
        if brief.learned_profile and "max_steps" not in runtime.settings.model_fields_set:
            file = learning.profile_file(runtime.home, brief.project or runtime.project, brief.learned_profile)
            try:
                return learning.step_budget(file)
            except StoreError as error:
                self.turn.warn(f"The learned profile is not used. {error}")
        return runtime.settings.max_steps

    async def _changed_files(self) -> str:
        files = await asyncio.to_thread(net_changes, changes_made(self.session.conversation, self._since))
        names = dict.fromkeys(self.turn.workspace.roots.name(file.new_path or file.path) for file in files)
        return f"Changed files: {listed(names, 50)}." if names else "No file was changed."

    async def _by_another_agent(self, command_line: list[str]) -> RunOutcome:
        run = self._within_the_brief(new_run(self.session, self.turn))
        self.turn.enter("execution", "Handing the work to another agent.")
        await record_question(run, self.brief.request, instructions=self._steps)
        task = "\n\n".join([self.brief.request, *(part.as_text() for part in self._steps)])
        outcome = await bridge.hand_over(run, command_line, task.strip())
        if isinstance(outcome, ToolCancelled):
            return "blocked" if outcome.source == "denied" else "stopped"
        self.turn.emit(TextDelta(text=f"The other agent has ended. {outcome.headline}"))
        self.turn.emit(ReplyEnded())
        return "failed" if outcome.is_error else "completed"

    async def _by_the_model(self) -> RunOutcome:
        turn = self.turn
        turn.enter("execution", "Doing the work.")
        run = self._within_the_brief(await run_with_all_tools(self.session, turn))
        guided = is_guided(self._runtime.settings.style, await run.model())
        await record_question(run, self.brief.request, turn.attachments, [TextPart(text=prompt("run")), *self._steps])
        was_corrected = False
        while (ending := await loop.work(run)).reason != "cancelled":
            obstacle = self._obstacle(ending, run.max_steps)
            if not (obstacle or guided) and detectors.claims_without_a_call(ending.last_words, self._events):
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
            advice = await self._advice(obstacle)
            if not advice:
                return "blocked"
            # The guided steps know only the latest message.
            await record_question(run, f"{self.brief.request}\n{advice}" if guided else advice)
        return "stopped"

    def _obstacle(self, ending: Ending, max_steps: int) -> str | None:
        if ending.stuck:
            self.turn.warn("The model keeps making the same call, with the same result.", "repeat")
            return "I am going round in circles."
        if ending.looped:
            self.turn.warn("The model only repeated itself, and was stopped.", "repeat")
            return "I am going round in circles."
        words = ending.last_words
        reason = words.strip().split("\n")[-1] if ending.gave_up else detectors.declared_blocker(words)
        if reason:
            self.turn.warn("The model says that it cannot go on.", "blocker")
            return f"I am stuck: {reason}"
        if ending.reason == "max_turn_requests":
            return f"I have used my {max_steps} steps."
        if ending.reason != "end_turn" or not words.strip():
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
