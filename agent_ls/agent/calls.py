"""Runs one tool call: check it, pass the gate, do it, and log exactly one outcome."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from agent_ls.agent import history
from agent_ls.agent.applying import apply_accepted, change_needs
from agent_ls.agent.approval import Denied, pass_gate
from agent_ls.agent.asking_ahead import ask_ahead
from agent_ls.agent.context import output_limit
from agent_ls.agent.plain_words import doing
from agent_ls.agent.repeats import Repeats
from agent_ls.agent.turn import Turn
from agent_ls.errors import ToolError, explain, os_reason
from agent_ls.models.calls import make_call
from agent_ls.permissions.ledger import Rule
from agent_ls.protocol.events import ToolCall, ToolCancelled, ToolOutput, ToolResult, ToolStarted
from agent_ls.tools.base import ChangingTool, DirectTool, Outcome, Tool, ToolContext
from agent_ls.tools.request_permission import RequestPermission


async def run_call(turn: Turn, call: ToolCall, repeats: Repeats, tool: Tool | None = None) -> bool:
    """False if the user stopped the turn. The call is a task of its own, so that it can be cancelled alone."""
    task = turn.running_call = asyncio.create_task(_Call(turn, call, repeats, tool).run())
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
        return True
    return task.result()


async def run_own_call(turn: Turn, tool: Tool) -> ToolResult | ToolCancelled:
    """A call that a workflow makes. It passes the gate and is shown like any other, but is not in the history."""
    call = make_call(tool.name, tool.model_dump())
    await run_call(turn, call, Repeats(), tool)
    events = (entry.event for entry in reversed(turn.session.conversation.entries))
    return next(event for event in events if isinstance(event, ToolResult | ToolCancelled) and event.call_id == call.id)


@dataclass
class _Call:
    turn: Turn
    call: ToolCall
    repeats: Repeats
    tool: Tool | None = None
    started_at: float | None = None
    context: ToolContext = field(init=False)

    def __post_init__(self) -> None:
        turn, seen = self.turn, self.turn.session.conversation.seen
        seen.digests = turn.session.history.seen
        self.context = ToolContext(
            turn.workspace,
            seen,
            turn.runtime.shell,
            output_limit(turn.session.window),
            lambda text: turn.emit(ToolOutput(call_id=self.call.id, text=text)),
            lambda summary, needs: pass_gate(turn, self.call, summary, needs, None),
        )

    @property
    def summary(self) -> str:
        return f"{self.call.name} {self.tool.subject}" if self.tool else self.call.name

    async def run(self) -> bool:
        try:
            self._finish(await self._perform())
        except Denied as denial:
            self.repeats.notice(self.call, "denied")
            self._cancel(source="not_run" if denial.stops_turn else "denied", reason=denial.reason, note=denial.note)
            return not denial.stops_turn
        except asyncio.CancelledError:
            if self.started_at is None:
                self._cancel(source="not_run", reason="The user stopped it before it ran.")
            else:
                output = self.context.partial_output or None
                self._cancel(source="interrupted", reason="The user interrupted it.", partial_output=output)
        except OSError as error:
            self._finish(Outcome(f"{self.summary} failed: {os_reason(error)}.", is_error=True))
        except Exception as error:
            self._finish(Outcome(explain(error), is_error=True))
        return True

    async def _perform(self) -> Outcome:
        turn, call = self.turn, self.call
        tool = self.tool = self.tool or self._parse()
        if isinstance(tool, RequestPermission):
            return await ask_ahead(turn, call, tool)
        if isinstance(tool, ChangingTool):
            change = await tool.propose(self.context)
            answer, rules = await pass_gate(turn, call, self.summary, change_needs(turn, tool, change), change)
            self._start(rules)
            outcome = await apply_accepted(turn, call, change, answer.hunks)
        else:
            assert isinstance(tool, DirectTool)
            tool.check(self.context)
            answer, rules = await pass_gate(turn, call, self.summary, tool.needs(turn.workspace), None)
            self._start(rules)
            outcome = await tool.run(self.context)
        return outcome.followed_by(f"\nThe user's note: {answer.note}" if answer.note else "")

    def _parse(self) -> Tool:
        tools = self.turn.session.tools
        if self.call.problem:
            raise ToolError(self.call.problem)
        if self.call.name not in tools:
            raise ToolError(f"There is no tool {self.call.name}. The tools are: {', '.join(tools)}.")
        return tools[self.call.name].parse(self.call.arguments)

    def _start(self, granted_by: Sequence[Rule] = ()) -> float:
        if self.started_at is None:
            self.started_at, call = time.monotonic(), self.call
            timeout = self.tool.time_limit if self.tool else None
            plain = self.tool and self.turn.session.terms.is_run and f"{doing(call.name)} {self.tool.subject}"
            self.turn.emit(
                ToolStarted(
                    call_id=call.id,
                    tool=call.name,
                    arguments=call.arguments,
                    summary=plain or self.summary,
                    timeout=timeout,
                    granted_by=[f"{rule.id}: {rule.subject}" for rule in granted_by] or None,
                )
            )
        return self.started_at

    def _finish(self, outcome: Outcome) -> None:
        started_at = self._start()
        self.turn.emit(
            ToolResult(
                call_id=self.call.id,
                tool=self.call.name,
                content=outcome.content + self.repeats.notice(self.call, outcome.content),
                headline=outcome.headline or outcome.content.partition("\n")[0],
                is_error=outcome.is_error,
                malformed=self.tool is None or None,
                duration_ms=round(1000 * (time.monotonic() - started_at)),
                changes=outcome.changes,
                records=outcome.records,
                new_errors=outcome.new_errors,
                seen=self.context.seen.keep(outcome.shown),
            )
        )

    def _cancel(self, **fields: Any) -> None:
        self.turn.emit(ToolCancelled(call_id=self.call.id, tool=self.call.name, summary=self.summary, **fields))
