"""Hears what the planning model intends. Anything but one sound call is drift."""

from dataclasses import dataclass

from agent_ls.agent import history, loop
from agent_ls.agent.calls import run_call
from agent_ls.agent.compaction import RoomKeeper
from agent_ls.agent.drivers import Driver, NativeDriver
from agent_ls.agent.repeats import Repeats
from agent_ls.agent.terms import Terms
from agent_ls.agent.turn import Turn
from agent_ls.errors import ToolError
from agent_ls.ports import Parts
from agent_ls.protocol.events import ToolCall, ToolResult, ToolStarted, UserMessage
from agent_ls.tools import toolset
from agent_ls.workflows.intents import INTENTS, Intent

READING = toolset(changing=False, shell=False)
PLANNING = Terms(tools={**READING, **INTENTS})


class Drift(Exception):
    """Says what the model did, so that it reads on from "you" and from "the model"."""


class Stopped(Exception):
    """By the user."""


class PlanningDriver(NativeDriver):
    """Our own engine can make sure that a reply is a call."""

    def step(self) -> Parts:
        if not (decoder := self.model.decoder):
            return super().step()
        session = self.turn.session
        return decoder.call(history.to_messages(session.system_prompt(), session.history.items), session.tool_specs)


@dataclass
class Planner:
    turn: Turn
    driver: Driver

    async def intent(self) -> tuple[ToolCall, Intent]:
        """The model may read first. The intent's call is left for `answer` or `correct`."""
        turn, room, repeats = self.turn, RoomKeeper(self.turn), Repeats()
        for _ in range(turn.runtime.settings.max_steps):
            if self.driver.sends_history:
                await room.make_room()
            if turn.aborting:
                raise Stopped
            calls, _ = await loop.next_reply(room, turn, self.driver)
            if turn.aborting:
                raise Stopped
            declared = _declared(calls)
            for call in calls:
                denial = await run_call(turn, call, repeats) if call.name in READING else None
                if denial and denial.stops_turn:
                    raise Stopped
            if declared:
                return declared
            if repeats.stuck:
                break
        raise Drift("kept reading, and came to no plan")

    def answer(self, call: ToolCall, content: str, headline: str, *, is_error: bool = False) -> None:
        self.turn.emit(
            ToolStarted(call_id=call.id, tool=call.name, arguments=call.arguments, summary=call.name, kind="think")
        )
        self.turn.emit(
            ToolResult(
                call_id=call.id, tool=call.name, kind="think", content=content, headline=headline, is_error=is_error
            )
        )

    def correct(self, drift: Drift, advice: str) -> None:
        last, correction = self.turn.session.history.whole[-1], f"You {drift}. {advice}"
        open_calls = (
            [call for call in last.calls if call.id not in last.outcomes] if isinstance(last, history.Reply) else []
        )
        for call in open_calls:
            self.answer(call, correction, "Not accepted.", is_error=True)
        if not open_calls:
            self.turn.emit(UserMessage(text=correction, automatic=True))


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
