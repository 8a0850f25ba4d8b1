"""One call on its way, with the stages that all kinds of tool share: decide, checkpoint and report."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from agent_ls.agent.calls.approval import Denied, pass_gate
from agent_ls.agent.calls.server_leave import ServerLeave
from agent_ls.agent.calls.watching import Observed, Watch
from agent_ls.agent.history import cut_short
from agent_ls.agent.judging import Action, doubt_about
from agent_ls.agent.nested_instructions import instructions_for
from agent_ls.agent.repeats import Repeats
from agent_ls.agent.run import Run
from agent_ls.cancelling import to_the_end
from agent_ls.errors import StoreError, ToolError
from agent_ls.permissions.ledger import Rule
from agent_ls.permissions.needs import HOOK, NO_CHECKPOINT, UNREQUESTED, Need
from agent_ls.ports import Progress
from agent_ls.protocol.events import ToolCall, ToolCancelled, ToolOutput, ToolResult, ToolStarted
from agent_ls.protocol.methods import ApproveResult
from agent_ls.tools.base import Outcome, Tool, ToolContext
from agent_ls.wording import listed
from agent_ls.workspace.change import Change

_QUICK_SECONDS = 0.5


@dataclass
class Call:
    run: Run
    request: ToolCall
    tool_type: type[Tool] | None
    repeats: Repeats
    tool: Tool | None = None
    """The tool with its arguments is here once they have been parsed."""
    wish: str | None = None
    """A small model's call is judged against these words of the user. Without them it is not judged."""
    is_the_models: bool = True
    """A workflow's own call is asked about on that workflow's terms."""
    doubt: str | None = None
    """This sentence says that the wish may not cover the call."""
    hook_question: str | None = None
    """This sentence says that a hook wants the user to be asked."""
    notes: list[str] = field(default_factory=list)
    """The model gets these with the result."""
    next_may_start: asyncio.Event = field(default_factory=asyncio.Event)
    """This is set once the call is running, or will not run."""
    started_at: float | None = None
    was_asked: bool = False
    denial: Denied | None = None
    """A further step may be denied too, and then the call still has a result."""
    changed_files: list[str] = field(default_factory=list)
    reported: ToolResult | ToolCancelled | None = None
    _warnings: list[str] = field(default_factory=list)
    _granted_by: Sequence[Rule] = ()
    _goes_without_checkpoint: bool = False

    @property
    def only_reads(self) -> bool:
        return self.tool_type is not None and self.tool_type.only_reads()

    @property
    def must_be_seen(self) -> bool:
        return bool(self.doubt or self.hook_question)

    @property
    def summary(self) -> str:
        return f"{self.request.name} {self.tool.subject}" if self.tool else self.request.name

    @property
    def identity(self) -> dict[str, Any]:
        """Every event about the call has these fields."""
        kind = self.tool_type.call_kind if self.tool_type else "other"
        return {"call_id": self.request.id, "tool": self.request.name, "kind": kind}

    @property
    def description(self) -> dict[str, Any]:
        """The call is shown by these fields, when it starts and when the user is asked about it."""
        path = self.tool.main_file if self.tool else None
        return self.identity | {"arguments": self.request.arguments, "path": path, "summary": self.summary}

    @cached_property
    def context(self) -> ToolContext:
        run = self.run

        def show_output(text: str) -> None:
            run.turn.emit(ToolOutput(call_id=self.request.id, text=text))

        return ToolContext(
            run.workspace,
            run.conversation.seen_now(),
            run.shell,
            run.output_limit,
            show_output=show_output,
            scratch=run.scratch,
            jobs=run.conversation.jobs,
            delegate=lambda task: run.delegate(run, task, show_output),
            why_blind=run.models.why_blind,
            code=lambda: run.code(ServerLeave(run, self.description)),
            require=lambda summary, needs: pass_gate(run, self.description | {"summary": summary}, needs),
        )

    async def judge(self, actions: Sequence[Action]) -> None:
        """Makes `decide` ask, unless the user's words call for each of these actions."""
        decoder = self.run.judging_decoder
        if decoder is None or self.wish is None:
            return
        self.run.turn.report(Progress("Checking it against your message"))
        try:
            self.doubt = await doubt_about(decoder, self.wish, actions)
        finally:
            self.run.turn.report(None)

    async def decide(
        self,
        needs: list[Need],
        change: Change | None = None,
        warnings: Sequence[str] = (),
        *,
        same_arguments_only: bool = False,
    ) -> ApproveResult:
        """Raises `Denied` unless the call may go on."""
        for category, reason in ((UNREQUESTED, self.doubt), (HOOK, self.hook_question)):
            if reason and not self.was_asked:
                needs = [*needs, Need(self.request.name, category, plain=False)]
                warnings = [reason, *warnings]
        passed = await pass_gate(
            self.run, self.description, needs, change, warnings, same_arguments_only=same_arguments_only
        )
        self.was_asked |= passed.was_asked
        self._granted_by = passed.granted_by or self._granted_by
        if passed.answer.note:
            self.notes.append(f"The user's note: {passed.answer.note}")
        return passed.answer

    async def checkpoint_files(self, change: Change) -> None:
        """Stores what the change would destroy. Raises ToolError or `Denied` if it must not go on without that."""
        conversation = self.run.conversation
        await asyncio.to_thread(conversation.copies.catch_up)
        for file in change.files:
            await asyncio.to_thread(conversation.copies.keep, file.before or file.after)
        problem = conversation.copies.problem or conversation.problem
        if not problem:
            return
        if any(file.kind == "delete" for file in change.files):
            raise ToolError(f"{problem} So nothing is deleted. Nothing was changed.")
        warning = f"{problem} Until that works, /undo lasts only while this conversation is open."
        if not self.was_asked:
            await self.decide([Need(self.request.name, NO_CHECKPOINT, plain=False)], change, [warning])
        self.run.turn.warn(warning)

    @asynccontextmanager
    async def checkpoint_workspace(self) -> AsyncIterator[Watch | None]:
        """Records what changes in the workspace meanwhile. It gives None if the user has agreed to do without."""
        watch = await self._begin_watch()
        try:
            yield watch
        finally:
            observed = await to_the_end(watch.end()) if watch else Observed()
            self.changed_files += observed.changed
            for warning in observed.warnings:
                self.warn(warning)

    def warn(self, warning: str) -> None:
        """Tells the user now, and the model with the result."""
        self._warnings.append(warning)
        self.run.turn.warn(warning)

    def start(self) -> float:
        """Shows the call as running, unless that has been done, and says since when it is."""
        if self.started_at is None:
            self.started_at = time.monotonic()
            fields = self.description
            if self.tool and self.run.follows_a_plan:
                label = self.tool.call_label or f"Using {self.tool.name}"
                fields["summary"] = f"{label} {self.tool.subject}"
            timeout = self.tool.time_limit if self.tool else None
            granted_by = [f"{rule.id}: {rule.subject}" for rule in self._granted_by]
            self.run.turn.emit(ToolStarted(**fields, timeout=timeout, granted_by=granted_by or None))
            self.next_may_start.set()
        return self.started_at

    def result(self, outcome: Outcome) -> ToolResult:
        started_at = self.start()  # A call that fails before it runs is shown too.
        headline = outcome.headline or outcome.content.partition("\n")[0]
        if self.changed_files:
            headline += f" Changed: {listed(dict.fromkeys(self.changed_files))}."
        content = "\n".join([outcome.content, *(f"[{warning}]" for warning in self._warnings), *self.notes])
        return ToolResult(
            **self.identity,
            content=content,
            headline=headline,
            is_error=outcome.is_error,
            malformed=None if self.tool else True,
            duration_ms=round(1000 * (time.monotonic() - started_at)),
            changes=outcome.changes,
            records=outcome.records,
            new_errors=outcome.new_errors,
            images=outcome.images,
            seen=self.context.seen.keep(outcome.shown),
            shown_lines=outcome.shown_lines,
        )

    def denied(self, denial: Denied) -> ToolCancelled:
        self.denial = denial
        self.repeats.notice(self.request, "denied")
        source = "not_run" if denial.stops_turn else "denied"
        return self._cancelled(source=source, reason=denial.reason, headline=denial.headline, note=denial.note)

    def interrupted(self) -> ToolCancelled:
        if self.started_at is None:
            return self._cancelled(source="not_run", reason="The user stopped it before it ran.")
        output = self.context.partial_output or None
        return self._cancelled(source="interrupted", reason="The user interrupted it.", partial_output=output)

    def report(self, outcome: ToolResult | ToolCancelled) -> None:
        if isinstance(outcome, ToolResult):
            hint = self.repeats.notice(self.request, outcome.content)
            instructions = instructions_for(self.run, self._touched(outcome)) or None
            outcome = outcome.model_copy(update={"content": outcome.content + hint, "instructions": instructions})
        self.reported = outcome
        self.run.turn.emit(outcome)

    def report_not_run(self, *, after_a_denial: bool = False) -> None:
        outcome = cut_short(self.request, self.identity["kind"], started=False)
        if after_a_denial:
            outcome = outcome.model_copy(update={"reason": "An earlier call of the same reply was denied."})
        self.report(outcome)

    def _touched(self, result: ToolResult) -> list[Path]:
        if self.tool and self.tool.main_file and not (result.is_error or result.records):
            return [Path(os.path.realpath(self.run.workspace.roots.anchored(self.tool.main_file)))]
        return [Path(record.new_path or record.path) for record in result.records or ()]

    def _cancelled(self, **fields: Any) -> ToolCancelled:
        return ToolCancelled(**self.identity, summary=self.summary, **fields)

    async def _begin_watch(self) -> Watch | None:
        if self._goes_without_checkpoint:
            return None
        turn = self.run.turn
        watch = Watch(self.run, self.request.id)
        timer = asyncio.get_running_loop().call_later(_QUICK_SECONDS, turn.report, Progress("Taking a checkpoint"))
        try:
            await watch.begin()
            return watch
        except StoreError as error:
            problem = f"{error} /undo could not take this call back."
        finally:
            timer.cancel()
            turn.report(None)
        await self.decide([Need(self.request.name, NO_CHECKPOINT, plain=False)], warnings=[problem])
        self._goes_without_checkpoint = True
        return None
