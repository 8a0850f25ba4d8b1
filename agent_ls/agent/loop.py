"""The loop: ask the driver for a reply, run its calls, and go round until the driver says that it is over."""

from contextlib import aclosing, closing
from typing import NamedTuple

from agent_ls.agent.calls.background import jobs_at_work
from agent_ls.agent.calls.running import run_calls
from agent_ls.agent.code_blocks import code_blocks
from agent_ls.agent.driver import Driver, Ending, Prepared
from agent_ls.agent.repeats import Repeats, has_one_call_over_and_over
from agent_ls.agent.run import Run
from agent_ls.models.calls import new_call_id
from agent_ls.ports import Finish, Looped, Progress, Speed
from agent_ls.protocol.events import ReplyEnded, TextDelta, ToolCall

_CANCELLED = Ending("cancelled")


class ModelReply(NamedTuple):
    text: str
    calls: list[ToolCall]
    finish: Finish


async def work(run: Run) -> Ending:
    """Works on the question at the end of the history."""
    repeats = Repeats()
    with closing(await run.start_driver(run)) as driver:
        run.warn_of_instructions()
        for _ in range(run.max_steps):
            if ending := await _step(run, driver, repeats):
                return ending
    return Ending("max_turn_requests")


async def _step(run: Run, driver: Driver, repeats: Repeats) -> Ending | None:
    if run.take_steering and driver.can_be_steered and not run.turn.aborting and await run.take_steering(run):
        repeats.forget()
    await driver.make_room()
    if run.turn.aborting:
        return _CANCELLED
    async with jobs_at_work(run):
        reply = await next_reply(run, driver)
    if not reply.calls:
        return driver.ending_after_answer(reply.finish, reply.text)
    prepared = reply.finish if isinstance(reply.finish, Prepared) else None
    denial = await run_calls(run, reply.calls, repeats, prepared)
    if run.turn.aborting or (denial and denial.stops_turn):
        return _CANCELLED
    return driver.ending_after_calls(repeats)


async def next_reply(run: Run, driver: Driver) -> ModelReply:
    """Shows one reply as it comes, and puts it into the history."""
    run.turn.send_status()
    await run.workspace.catch_up()
    text, calls, finish = await _streamed(run, driver)
    if finish.reason == "max_tokens" and has_one_call_over_and_over(calls):
        finish = Looped(finish.reason, finish.usage, history_tokens=finish.history_tokens)
    if isinstance(finish, Looped):
        calls = []  # They may be one command, written thirty times.
    calls = _with_unique_ids(calls, run.history.call_ids)
    run.turn.emit(
        ReplyEnded(calls=calls, usage=finish.usage, replay=finish.replay, context_tokens=finish.history_tokens)
    )
    return ModelReply(text, calls, finish)


async def _streamed(run: Run, driver: Driver) -> ModelReply:
    turn = run.turn
    text, calls, finish = "", [], Finish()
    try:
        async with aclosing(driver.step()) as parts:
            async for part in parts:
                if not isinstance(part, Progress | Speed):
                    turn.report(None)
                match part:
                    case Progress():
                        turn.report(part)
                    case Speed():
                        turn.report_speed(part)
                    case ToolCall():
                        calls.append(part)
                    case Finish():
                        finish = part
                    case TextDelta():
                        text += part.text
                        turn.emit(part)
                    case _:
                        turn.emit(part)
    finally:
        turn.report_speed(None)
        if blocks := code_blocks(text):
            turn.emit(blocks)
    return ModelReply(text, calls, finish)


def _with_unique_ids(calls: list[ToolCall], earlier_ids: set[str]) -> list[ToolCall]:
    """Gives a new id to a call whose id is taken, since some servers number the calls of each reply from 0."""
    by_id: dict[str, ToolCall] = {}
    for call in calls:
        if call.id in earlier_ids or call.id in by_id:
            call = call.model_copy(update={"id": new_call_id()})
        by_id[call.id] = call
    return list(by_id.values())
