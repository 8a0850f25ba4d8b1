"""Hears what the planning model intends. Anything but one sound call is drift."""

from dataclasses import dataclass
from typing import Any

from agent_ls.agent import loop
from agent_ls.agent.calls.running import run_calls
from agent_ls.agent.history import Reply
from agent_ls.agent.repeats import Repeats
from agent_ls.agent.run import Run
from agent_ls.errors import ToolError
from agent_ls.protocol.events import ToolCall, ToolResult, ToolStarted, UserMessage
from agent_ls.tools import toolset
from agent_ls.workflows.intents import INTENTS, Intent

READING = toolset(changing=False, shell=False)
PLANNING = {**READING, **INTENTS}


class Drift(Exception):
    """Its text says what the model did, so that it reads on from "you" and from "the model"."""


class Stopped(Exception):
    """The user has stopped the planning."""


@dataclass
class Planner:
    run: Run

    async def intent(self) -> tuple[ToolCall, Intent]:
        """The model may read first. The intent's call is left for `answer` or `correct`."""
        run, repeats = self.run, Repeats()
        driver = await run.start_driver(run)
        for _ in range(run.max_steps):
            await driver.make_room()
            if run.turn.aborting:
                raise Stopped
            reply = await loop.next_reply(run, driver)
            if run.turn.aborting:
                raise Stopped
            declared = _declared(reply.calls)
            denial = await run_calls(run, [call for call in reply.calls if call.name in READING], repeats)
            if run.turn.aborting or (denial and denial.stops_turn):
                raise Stopped
            if declared:
                return declared
            if repeats.stuck:
                break
        raise Drift("kept reading, and came to no plan")

    def answer(self, call: ToolCall, content: str, headline: str, *, is_error: bool = False) -> None:
        identity: dict[str, Any] = {"call_id": call.id, "tool": call.name, "kind": Intent.call_kind}
        self.run.turn.emit(ToolStarted(**identity, arguments=call.arguments, summary=call.name))
        self.run.turn.emit(ToolResult(**identity, content=content, headline=headline, is_error=is_error))

    def correct(self, drift: Drift, advice: str) -> None:
        correction = f"You {drift}. {advice}"
        last = self.run.history.whole[-1]
        open_calls = last.open_calls if isinstance(last, Reply) else []
        for call in open_calls:
            self.answer(call, correction, "Not accepted.", is_error=True)
        if not open_calls:
            self.run.turn.emit(UserMessage(text=correction, automatic=True))

    def close_open_calls(self) -> None:
        for outcome in self.run.history.unanswered_calls():
            self.run.turn.emit(outcome)


def _declared(calls: list[ToolCall]) -> tuple[ToolCall, Intent] | None:
    intents = [call for call in calls if call.name not in READING]
    if not calls:
        raise Drift("answered in plain text instead of a call")
    if unknown := [call.name for call in intents if call.name not in INTENTS]:
        raise Drift(f"called {unknown[0]}, which is not there while planning")
    if len(intents) > 1:
        raise Drift("declared several intents at once")
    for call in intents:
        try:
            if call.problem:
                raise ToolError(call.problem)
            return call, INTENTS[call.name].parse(call.arguments)
        except ToolError as error:
            raise Drift(f"gave bad arguments: {str(error).removesuffix('.')}") from error
    return None
