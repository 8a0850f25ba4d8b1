"""Runs one tool call: check it, take it through its stages, and log exactly one outcome."""

import asyncio
import json
import time
from dataclasses import dataclass, field
from typing import Any

from agent_ls.agent import history
from agent_ls.agent.applying import apply_accepted, change_needs
from agent_ls.agent.approval import Denied, pass_gate
from agent_ls.agent.asking_ahead import ask_ahead
from agent_ls.agent.call_stages import Stages
from agent_ls.agent.confining import CommandRun
from agent_ls.agent.context import output_limit
from agent_ls.agent.repeats import Repeats
from agent_ls.agent.turn import Turn
from agent_ls.errors import ToolError, explain, os_reason
from agent_ls.models.calls import make_call
from agent_ls.permissions.needs import Category
from agent_ls.protocol.events import ToolCall, ToolCancelled, ToolOutput, ToolResult
from agent_ls.tools.base import ChangingTool, DirectTool, Outcome, Tool, ToolContext
from agent_ls.tools.request_permission import RequestPermission
from agent_ls.tools.run_command import RunCommand


async def run_call(turn: Turn, call: ToolCall, repeats: Repeats, tool: Tool | None = None) -> Denied | None:
    """Returns the denial, if there was one. The call is a task of its own, so that it can be cancelled alone."""
    stages = Stages(turn, call, tool)
    task = turn.running_call = asyncio.create_task(_Call(stages, repeats).run())
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        turn.cancel_call()
        await asyncio.wait([task])
        raise
    finally:
        turn.running_call = None
    if task.cancelled():  # Before it began.
        turn.emit(history.cut_short(call, started=False))
    else:
        task.result()
    return stages.denial


async def run_own_call(turn: Turn, tool: Tool) -> ToolResult | ToolCancelled:
    """A call that a workflow makes. It passes the gate and is shown like any other, but is not in the history."""
    call = make_call(tool.name, tool.model_dump(exclude_unset=True))
    await run_call(turn, call, Repeats(), tool)
    events = (entry.event for entry in reversed(turn.session.conversation.entries))
    return next(event for event in events if isinstance(event, ToolResult | ToolCancelled) and event.call_id == call.id)


@dataclass
class _Call:
    stages: Stages
    repeats: Repeats
    context: ToolContext = field(init=False)

    def __post_init__(self) -> None:
        self.turn, self.call = turn, call = self.stages.turn, self.stages.call
        seen = turn.session.conversation.seen
        seen.digests, seen.coverage = turn.session.history.seen, turn.session.history.coverage
        self.context = ToolContext(
            turn.workspace,
            seen,
            turn.runtime.shell,
            output_limit(turn.session.window),
            lambda text: turn.emit(ToolOutput(call_id=call.id, text=text)),
            lambda summary, needs: pass_gate(turn, call, summary, needs, None),
        )

    async def run(self) -> None:
        try:
            self._finish(await self._perform())
        except Denied as denial:
            self.stages.denial = denial
            self.repeats.notice(self.call, "denied")
            self._cancel(source="not_run" if denial.stops_turn else "denied", reason=denial.reason, note=denial.note)
        except asyncio.CancelledError:
            if self.stages.started_at is None:
                self._cancel(source="not_run", reason="The user stopped it before it ran.")
            else:
                output = self.context.partial_output or None
                self._cancel(source="interrupted", reason="The user interrupted it.", partial_output=output)
        except OSError as error:
            self._finish(Outcome(f"{self.stages.summary} failed: {os_reason(error)}.", is_error=True))
        except Exception as error:
            self._finish(Outcome(explain(error), is_error=True))

    async def _perform(self) -> Outcome:
        tool = self.stages.tool = self.stages.tool or self._parse()
        if isinstance(tool, RequestPermission):
            return await ask_ahead(self.turn, self.call, tool)
        if isinstance(tool, ChangingTool):
            return await self._change(tool)
        if isinstance(tool, RunCommand):
            return await CommandRun(self.stages, tool, self.context).perform()
        assert isinstance(tool, DirectTool)
        return await self._do(tool)

    async def _change(self, tool: ChangingTool) -> Outcome:
        change = await tool.propose(self.context)
        passed = await self.stages.decide(change_needs(self.turn, tool, change), change)
        hunks = passed.answer.hunks
        await self.stages.keep_copies(change if hunks is None else change.only(hunks))
        self.stages.start()
        return await apply_accepted(self.turn, self.call, change, hunks)

    async def _do(self, tool: DirectTool) -> Outcome:
        tool.check(self.context)
        needs = tool.needs(self.turn.workspace)
        await self.stages.decide(needs)
        if secrets := [need.target for need in needs if need.category == Category.SECRET_FILE and need.target]:
            await asyncio.to_thread(
                self.turn.runtime.secrets.learn_files, map(self.turn.workspace.roots.anchored, secrets)
            )
        if not tool.may_change_files():
            self.stages.start()
            return await tool.run(self.context)
        async with self.stages.watching():
            self.stages.start()
            return await tool.run(self.context)

    def _parse(self) -> Tool:
        tools = self.turn.session.tools
        if self.call.problem:
            raise ToolError(self.call.problem)
        if self.call.name not in tools:
            raise ToolError(f"There is no tool {self.call.name}. The tools are: {', '.join(tools)}.")
        tool = self.stages.tool = tools[self.call.name].parse(self.call.arguments)
        masks = self.turn.runtime.secrets.masks_in(json.dumps(self.call.arguments, ensure_ascii=False))
        if masks and tool.may_change_files():
            raise ToolError(
                f"{masks[0]} is a mask for a secret, and not its text, so nothing was changed or run. Leave that "
                "place as it is: use edit_file, with an old_string and a new_string that stop short of the mask."
            )
        return tool

    def _finish(self, outcome: Outcome) -> None:
        started_at, outcome = self.stages.start(), self.stages.reported(outcome)
        self.turn.emit(
            ToolResult(
                call_id=self.call.id,
                tool=self.call.name,
                kind=self.stages.kind,
                content=outcome.content + self.repeats.notice(self.call, outcome.content),
                headline=outcome.headline or "",
                is_error=outcome.is_error,
                malformed=self.stages.tool is None or None,
                duration_ms=round(1000 * (time.monotonic() - started_at)),
                changes=outcome.changes,
                records=outcome.records,
                new_errors=outcome.new_errors,
                seen=self.context.seen.keep(outcome.shown),
                shown_lines=outcome.shown_lines,
            )
        )

    def _cancel(self, **fields: Any) -> None:
        self.turn.emit(
            ToolCancelled(
                call_id=self.call.id, tool=self.call.name, kind=self.stages.kind, summary=self.stages.summary, **fields
            )
        )
