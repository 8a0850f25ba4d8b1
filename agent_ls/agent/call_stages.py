"""The stages that a call shares with all others: the gate, the checkpoint, and the news that it has started."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from agent_ls.agent.approval import Denied, Passed, pass_gate
from agent_ls.agent.plain_words import doing
from agent_ls.agent.turn import Turn
from agent_ls.agent.watching import Observed, Watch
from agent_ls.cancelling import to_the_end
from agent_ls.errors import StoreError, ToolError
from agent_ls.permissions.ledger import Rule
from agent_ls.permissions.needs import NO_CHECKPOINT, Need
from agent_ls.ports import Progress
from agent_ls.protocol.base import ToolKind
from agent_ls.protocol.events import ToolCall, ToolStarted
from agent_ls.tools.base import Outcome, Tool
from agent_ls.wording import listed
from agent_ls.workspace.change import Change

_QUICK_SECONDS = 0.5


@dataclass
class Stages:
    turn: Turn
    call: ToolCall
    tool: Tool | None = None
    started_at: float | None = None
    was_asked: bool = False
    denial: Denied | None = None
    """It may also be of a further step, so that the call still has a result."""
    changed: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)
    _granted_by: Sequence[Rule] = ()
    _goes_without_checkpoint: bool = False

    @property
    def summary(self) -> str:
        return f"{self.call.name} {self.tool.subject}" if self.tool else self.call.name

    @property
    def kind(self) -> ToolKind:
        tool = self.tool or self.turn.session.tools.get(self.call.name)
        return tool.call_kind if tool else "other"

    async def decide(
        self, needs: list[Need], change: Change | None = None, warnings: Sequence[str] = (), *, strictly: bool = False
    ) -> Passed:
        """Raises `Denied`. `strictly`, a standing answer covers a command only with the same arguments."""
        passed = await pass_gate(self.turn, self.call, self.summary, needs, change, warnings, strictly=strictly)
        self.was_asked |= passed.was_asked
        self._granted_by = passed.granted_by or self._granted_by
        if passed.answer.note:
            self._notes.append(f"The user's note: {passed.answer.note}")
        return passed

    async def keep_copies(self, change: Change) -> None:
        """Stores what the change would destroy. Raises ToolError or `Denied` if it must not go on without that."""
        conversation = self.turn.session.conversation
        await asyncio.to_thread(conversation.copies.catch_up)
        for file in change.files:
            await asyncio.to_thread(conversation.copies.keep, file.before or file.after)
        if not (problem := conversation.copies.problem or conversation.problem):
            return
        if any(file.kind == "delete" for file in change.files):
            raise ToolError(f"{problem} So nothing is deleted. Nothing was changed.")
        warning = f"{problem} Until that works, /undo lasts only while this conversation is open."
        if not self.was_asked:
            await self.decide([Need(self.call.name, NO_CHECKPOINT, plain=False)], change, [warning])
        self.turn.warn(warning)

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[Watch | None]:
        """What changes in the workspace meanwhile is recorded. None if the user has agreed to do without."""
        watch = await self._begin_watch()
        try:
            yield watch
        finally:
            observed = await to_the_end(watch.end()) if watch else Observed()
            self.changed += observed.changed
            for warning in observed.warnings:
                self.warn(warning)

    def warn(self, warning: str) -> None:
        """Tells the user now, and the model with the result."""
        self.warnings.append(warning)
        self.turn.warn(warning)

    def start(self) -> float:
        if self.started_at is None:
            self.started_at, call = time.monotonic(), self.call
            plain = self.tool and self.turn.session.terms.is_run and f"{doing(call.name)} {self.tool.subject}"
            self.turn.emit(
                ToolStarted(
                    call_id=call.id,
                    tool=call.name,
                    kind=self.kind,
                    path=self.tool.main_file if self.tool else None,
                    arguments=call.arguments,
                    summary=plain or self.summary,
                    timeout=self.tool.time_limit if self.tool else None,
                    granted_by=[f"{rule.id}: {rule.subject}" for rule in self._granted_by] or None,
                )
            )
        return self.started_at

    def reported(self, outcome: Outcome) -> Outcome:
        """The outcome, with what the stages have to add to it."""
        headline = outcome.headline or outcome.content.partition("\n")[0]
        if self.changed:
            headline += f" Changed: {listed(dict.fromkeys(self.changed))}."
        lines = [outcome.content, *(f"[{warning}]" for warning in self.warnings), *self._notes]
        return replace(outcome, content="\n".join(lines), headline=headline)

    async def _begin_watch(self) -> Watch | None:
        if self._goes_without_checkpoint:
            return None
        watch, progress = Watch(self.turn, self.call.id), Progress("Taking a checkpoint")
        timer = asyncio.get_running_loop().call_later(_QUICK_SECONDS, self.turn.report, progress)
        try:
            await watch.begin()
            return watch
        except StoreError as error:
            problem = f"{error} /undo could not take this call back."
        finally:
            timer.cancel()
            self.turn.report(None)
        await self.decide([Need(self.call.name, NO_CHECKPOINT, plain=False)], warnings=[problem])
        self._goes_without_checkpoint = True
        return None
