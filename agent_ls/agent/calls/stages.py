"""Takes one call through its stages: parse, propose, decide, checkpoint and do. `Call.report` is the last one."""

import asyncio
import json

from agent_ls.agent.calls import hooking
from agent_ls.agent.calls.approval import Denied
from agent_ls.agent.calls.asking_ahead import ask_ahead
from agent_ls.agent.calls.background import jobs_at_work
from agent_ls.agent.calls.call import Call
from agent_ls.agent.calls.changing import apply_accepted, change_needs
from agent_ls.agent.calls.confining import run_command
from agent_ls.agent.judging import Action, actions_in
from agent_ls.errors import ToolError, explain, os_reason
from agent_ls.permissions.needs import INSIDE_WORKSPACE, Category
from agent_ls.protocol.events import ToolCancelled, ToolResult
from agent_ls.tools.base import ChangingTool, DirectTool, Outcome, Tool
from agent_ls.tools.command_output import CommandOutput
from agent_ls.tools.request_permission import RequestPermission
from agent_ls.tools.run_command import RunCommand


async def perform(call: Call) -> ToolResult | ToolCancelled:
    """Gives the event that ends the call, whatever becomes of it."""
    try:
        outcome = await _through_the_stages(call)
    except Denied as denial:
        return call.denied(denial)
    except asyncio.CancelledError:
        return call.interrupted()
    except ToolError as error:
        outcome = Outcome(str(error), is_error=True, headline=error.problem.partition("\n")[0])
    except OSError as error:
        outcome = Outcome(f"{call.summary} failed: {os_reason(error)}.", is_error=True)
    except Exception as error:
        outcome = Outcome(explain(error), is_error=True)
    return call.result(outcome)


async def _through_the_stages(call: Call) -> Outcome:
    tool = call.tool or _parse(call)
    if not isinstance(tool, ChangingTool):  # A change is put to the hooks once its files are known.
        await hooking.before(call, tool)
    outcome = await _by_kind(call, tool)
    try:
        await hooking.after(call, tool, outcome)
    except (Denied, asyncio.CancelledError):  # The call has been made, and its result must be told.
        call.notes.append("The hooks after this call did not run to their end.")
    return outcome


async def _by_kind(call: Call, tool: Tool) -> Outcome:
    match tool:
        case ChangingTool():
            return await _change_files(call, tool)
        case DirectTool():
            return await _run_directly(call, tool)
        case RunCommand():
            await call.judge([Action("run", tool.command)])
            return await run_command(call, tool)
        case CommandOutput():
            await call.decide([])
            call.start()
            async with jobs_at_work(call.run):
                return await tool.run(call.context)
        case RequestPermission():
            return await ask_ahead(call, tool)
    raise TypeError(f"{tool.name} is neither a DirectTool nor a ChangingTool.")


def _parse(call: Call) -> Tool:
    request = call.request
    if request.problem:
        raise ToolError(request.problem)
    if call.tool_type is None:
        raise ToolError(f"There is no tool {request.name}.", f"The tools are: {', '.join(call.run.tools)}.")
    call.tool = call.tool_type.parse(request.arguments)
    masks = call.run.secrets.masks_in(json.dumps(request.arguments, ensure_ascii=False))
    if masks and call.tool.may_change_files():
        raise ToolError(
            f"{masks[0]} is a mask for a secret, and not its text, so nothing was changed or run.",
            "Leave that "
            "place as it is: use edit_file, with an old_string and a new_string that stop short of the mask.",
        )
    return call.tool


async def _change_files(call: Call, tool: ChangingTool) -> Outcome:
    proposed = await tool.propose(call.context)
    await hooking.before(call, tool, list(proposed.paths))
    await call.judge(actions_in(proposed, call.run.workspace.roots))
    answer = await call.decide(change_needs(tool, proposed, call.run.workspace.roots), proposed)
    accepted = proposed if answer.hunks is None else proposed.only(answer.hunks)
    await call.checkpoint_files(accepted)
    call.start()
    return await apply_accepted(call, proposed, accepted, answer.hunks)


async def _run_directly(call: Call, tool: DirectTool) -> Outcome:
    run = call.run
    tool.check(call.context)
    needs = tool.needs(run.workspace)
    if tool.category in INSIDE_WORKSPACE:  # No mode covers any other that does more than read.
        await call.judge([Action("run", call.summary)])
    await call.decide(needs)
    if secret_files := [need.target for need in needs if need.category == Category.SECRET_FILE and need.target]:
        await asyncio.to_thread(run.secrets.learn_files, map(run.workspace.roots.anchored, secret_files))
    if not tool.may_change_files():
        call.start()
        return await tool.run(call.context)
    async with call.checkpoint_workspace():
        call.start()
        return await tool.run(call.context)
