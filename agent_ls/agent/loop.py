"""The turn loop: ask the model, run its calls, and go round until it has none."""

from contextlib import aclosing
from dataclasses import dataclass

from agent_ls.agent.calls import run_call
from agent_ls.agent.code_blocks import code_blocks
from agent_ls.agent.compaction import RoomKeeper
from agent_ls.agent.drivers import Driver
from agent_ls.agent.effects import Effects
from agent_ls.agent.history import Reply
from agent_ls.agent.repeats import Repeats, has_one_call_over_and_over
from agent_ls.agent.styles import Styles
from agent_ls.agent.turn import Turn
from agent_ls.errors import ContextOverflow, ModelError
from agent_ls.models.calls import new_call_id
from agent_ls.ports import Finish, Looped, Progress, Speed
from agent_ls.protocol.base import StopReason
from agent_ls.protocol.events import ReplyEnded, TextDelta, ToolCall

HOW_TO_GO_ON = 'Say "continue" to go on.'


@dataclass(frozen=True)
class Ending:
    reason: StopReason
    text: str = ""
    """Of the last reply."""
    stuck: bool = False
    gave_up: bool = False
    looped: bool = False


async def answer(turn: Turn) -> StopReason:
    """Works on the question at the end of the history, for a user who can say how to go on."""
    ending = await work(turn, may_leave_guided=True)
    if ending.looped:
        raise ModelError("The model only repeated itself, and was stopped. Try /retry, or another model.")
    if failure := _failure(ending, Effects.of(turn.session.history)):
        raise ModelError(failure)
    if ending.stuck:
        turn.warn(f"Paused: the model keeps making the same call, with the same result. {HOW_TO_GO_ON}", "repeat")
    elif ending.reason == "max_turn_requests":
        turn.warn(f"Paused after {turn.runtime.settings.max_steps} steps. {HOW_TO_GO_ON}")
    elif ending.reason == "max_tokens":
        turn.warn(f"The answer was cut off at the model's token limit. {HOW_TO_GO_ON}")
    elif ending.reason == "end_turn" and not ending.text.strip():
        turn.warn("The model ended without saying what it has done.")
    return ending.reason


def _failure(ending: Ending, effects: Effects) -> str | None:
    """Why the turn neither answered nor did anything, if it did not."""
    if ending.reason not in ("end_turn", "max_tokens") or effects.has_acted or effects.was_denied:
        return None
    if ending.gave_up:
        return "The request was not carried out: nothing was changed or run."
    if ending.text.strip():
        return None
    if effects.replies[0].reasoning.strip():
        how_long = " until its token limit" if ending.reason == "max_tokens" else ""
        return f"The model only reasoned{how_long}, and gave no answer. Try /retry, after /reasoning off if need be."
    if ending.reason == "max_tokens":
        return "The model reached its token limit before it had said anything. Try /compact, and then /retry."
    after_what = " after its calls" if len(effects.replies) > 1 else ""
    return f"The model gave an empty answer{after_what}, and changed nothing. Try /retry, or another model."


async def work(turn: Turn, *, may_leave_guided: bool = False) -> Ending:
    """A workflow judges an ending by the style that it began in, so there the guided steps keep the turn."""
    await turn.runtime.outside_tools.ready(turn.report, turn.warn)
    styles = Styles(turn, await turn.model(), may_leave_guided=may_leave_guided)
    repeats, room = Repeats(), RoomKeeper(turn)
    turn.session.warn_of_instructions(turn)
    try:
        for step in range(turn.session.terms.max_steps or turn.runtime.settings.max_steps):
            if styles.driver.sends_history or step == 0:
                await room.make_room()
            if turn.aborting:
                return Ending("cancelled")
            calls, finish = await next_reply(room, turn, styles.driver)
            if not calls:
                reply = turn.session.history.whole[-1]
                assert isinstance(reply, Reply)
                if finish.reason != "refusal" and styles.switched_after_reply(finish, reply.text):
                    continue
                if isinstance(finish, Looped):
                    return Ending("max_tokens", looped=True)
                return Ending(finish.reason, reply.text, gave_up=styles.has_given_up(finish))
            if not await _run_calls(turn, calls, repeats) or turn.aborting:
                return Ending("cancelled")
            if styles.switched_after_calls(is_stuck=repeats.stuck):
                repeats = Repeats()
            if repeats.stuck and styles.driver.sends_history:  # The guided steps count their own tries.
                return Ending("max_turn_requests", stuck=True)
    finally:
        styles.driver.close()
    return Ending("max_turn_requests")


async def next_reply(room: RoomKeeper, turn: Turn, driver: Driver) -> tuple[list[ToolCall], Finish]:
    try:
        return await _reply(turn, driver)
    except ContextOverflow:
        if not (driver.sends_history and await room.recover()):
            raise
    return await _reply(turn, driver)


async def _reply(turn: Turn, driver: Driver) -> tuple[list[ToolCall], Finish]:
    taken = set(turn.session.history.call_ids)
    calls, finish, text = [], Finish(), ""
    turn.emit(turn.session.status())
    await turn.workspace.catch_up()
    try:
        async with aclosing(driver.step()) as parts:
            async for part in parts:
                if isinstance(part, Speed):
                    turn.session.report_speed(part, turn.id)
                    continue
                turn.report(part if isinstance(part, Progress) else None)
                if isinstance(part, ToolCall):
                    calls.append(part.model_copy(update={"id": new_call_id()}) if part.id in taken else part)
                    taken.add(part.id)
                elif isinstance(part, Finish):
                    finish = part
                elif not isinstance(part, Progress):
                    text += part.text if isinstance(part, TextDelta) else ""
                    turn.emit(part)
    finally:
        turn.session.report_speed(None, turn.id)
        if blocks := code_blocks(text):
            turn.emit(blocks)
    if finish.reason == "max_tokens" and has_one_call_over_and_over(calls):
        finish = Looped(finish.reason, finish.usage)
    if isinstance(finish, Looped):
        calls = []  # They may be one command, written thirty times.
    usage = finish.usage
    counted = usage.input_tokens + usage.output_tokens if usage and driver.sends_history else None
    turn.emit(ReplyEnded(calls=calls, usage=usage, replay=finish.replay, context_tokens=counted))
    return calls, finish


async def _run_calls(turn: Turn, calls: list[ToolCall], repeats: Repeats) -> bool:
    """In order, so that two edits of one file cannot lose each other. False if the user stopped the turn."""
    reason = None
    try:
        for call in calls:
            if turn.aborting:
                return False
            if denial := await run_call(turn, call, repeats):
                # The later calls may count on this one, and the model has yet to read the user's note.
                reason = None if denial.stops_turn else "An earlier call of the same reply was denied."
                return not denial.stops_turn
        return True
    finally:
        for outcome in turn.session.history.unanswered_calls():
            turn.emit(outcome.model_copy(update={"reason": reason}) if reason else outcome)
