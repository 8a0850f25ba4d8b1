"""Runs the calls of one reply. Each gets exactly one outcome, and the outcomes are logged in the calls' order."""

import asyncio
from collections.abc import Iterator, Sequence

from agent_ls.agent.calls.approval import Denied
from agent_ls.agent.calls.call import Call
from agent_ls.agent.calls.stages import perform
from agent_ls.agent.driver import Prepared
from agent_ls.agent.repeats import Repeats
from agent_ls.agent.run import Run
from agent_ls.models.calls import make_call
from agent_ls.protocol.events import ToolCall, ToolCancelled, ToolResult
from agent_ls.tools.base import Tool

MOST_AT_ONCE = 8


async def run_calls(
    run: Run, requests: Sequence[ToolCall], repeats: Repeats, prepared: Prepared | None = None
) -> Denied | None:
    """Returns the denial that has kept the later calls from running, if there is one."""
    wish = prepared.wish if prepared else run.history.last_wish
    if prepared and prepared.tool:
        calls = [Call(run, request, type(prepared.tool), repeats, prepared.tool, wish) for request in requests]
    else:
        calls = [Call(run, request, run.tools.get(request.name), repeats, wish=wish) for request in requests]
    denial = None
    try:
        for group in _groups(calls):
            if denial or run.turn.aborting:
                break
            await _run_together(run, group)
            # The later calls may count on a denied one, and the model has yet to read the user's note.
            denial = next((call.denial for call in group if call.denial), None)
    finally:
        for call in calls:
            if not call.reported:
                call.report_not_run(after_a_denial=denial is not None and not denial.stops_turn)
    return denial


async def run_own_call(run: Run, tool: Tool) -> ToolResult | ToolCancelled:
    """Runs a call that a workflow makes. It passes the gate and is shown like any other, but is not in the history."""
    request = make_call(tool.name, tool.model_dump(exclude_unset=True))
    call = Call(run, request, type(tool), Repeats(), tool, is_the_models=False)
    await _run_together(run, [call])
    assert call.reported
    return call.reported


def _groups(calls: list[Call]) -> Iterator[list[Call]]:
    """Groups neighbours that only read. Any other call runs alone, so that two edits cannot lose each other."""
    group: list[Call] = []
    for call in calls:
        joins_the_group = call.only_reads and len(group) < MOST_AT_ONCE and all(each.only_reads for each in group)
        if group and not joins_the_group:
            yield group
            group = []
        group.append(call)
    if group:
        yield group


async def _run_together(run: Run, calls: list[Call]) -> None:
    """Runs each call as a task of its own, so that the user can cancel the calls and let the turn go on."""
    tasks: list[asyncio.Task[None]] = []
    try:
        for call in calls:
            tasks.append(asyncio.create_task(_perform_and_report(call, earlier=list(tasks))))
            await call.next_may_start.wait()  # The user is asked about one call at a time.
            if run.turn.aborting or any(each.denial for each in calls):
                break
        await asyncio.wait(tasks)
    except asyncio.CancelledError:
        run.turn.cancel_calls()
        await asyncio.wait(tasks)
        raise
    for task in tasks:
        task.result()


async def _perform_and_report(call: Call, earlier: list[asyncio.Task[None]]) -> None:
    try:
        with call.run.turn.cancellable_call():
            outcome = await perform(call)
    finally:
        call.next_may_start.set()
    if earlier:
        await asyncio.wait(earlier)
    call.report(outcome)
