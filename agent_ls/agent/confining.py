"""Decides where a command runs, and whether to ask. It goes by what the command does, not by its name."""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field

from agent_ls.agent.approval import Denied, judge
from agent_ls.agent.call_stages import Stages
from agent_ls.agent.rehearsal import Rehearsal, rehearse
from agent_ls.agent.watching import Watch
from agent_ls.cancelling import to_the_end
from agent_ls.errors import CannotConfine, StoreError, ToolError
from agent_ls.permissions.gate import Verdict
from agent_ls.permissions.needs import INSIDE_WORKSPACE, UNCONFINED, Category, Need
from agent_ls.sandbox.cell import Access, Cell
from agent_ls.sandbox.home import confined_environment
from agent_ls.tools.base import Outcome, ToolContext
from agent_ls.tools.run_command import RunCommand
from agent_ls.wording import listed
from agent_ls.workspace.inventory import Inventory, take_inventory

_OUTSIDE = "If you allow it, it runs outside the sandbox, with all that you can reach."


@dataclass
class CommandRun:
    stages: Stages
    tool: RunCommand
    context: ToolContext
    _needs: list[Need] = field(init=False)

    def __post_init__(self) -> None:
        self._turn, self._runtime = self.stages.turn, self.stages.turn.runtime
        self._needs = self.tool.needs(self._turn.workspace)
        self._must_confine = self._runtime.settings.sandbox or self._runtime.settings.no_fs_write

    async def perform(self) -> Outcome:
        """Raises `Denied`, or ToolError."""
        verdict = judge(self._turn, self._needs)
        if problem := await self._runtime.sandbox_problem():
            return await self._without_a_sandbox(problem)
        try:
            if any(map(self._leaves_the_sandbox, self._needs)) or verdict.approves_ahead(self._needs):
                return await self._as_approved(self._needs)
            if self.tool.outside and not self._turn.session.has_small_model:  # A small one fills in fields at random.
                return await self._asking_to_leave("The model asks to run this outside the sandbox.")
            if self._runtime.settings.no_fs_write:
                return await self._only_reading()
            return await (self._after_a_rehearsal(verdict) if verdict.to_ask or verdict.unseen else self._unasked())
        except CannotConfine as error:
            return await self._without_a_sandbox(str(error))

    async def _without_a_sandbox(self, problem: str) -> Outcome:
        if self._must_confine:
            raise ToolError(self._runtime.refusal_without_sandbox(problem))
        if self._runtime.settings.no_sandbox or self._is_allowed(Category.SHELL_EXEC) or not self._needs:
            await self.stages.decide(self._needs, strictly=True)
        else:
            warning = f"It cannot be confined: {problem}. --no-sandbox runs commands without asking about that."
            await self.stages.decide([*self._needs, self._unconfined], warnings=[warning])
        return await self._run_unconfined()

    async def _after_a_rehearsal(self, verdict: Verdict) -> Outcome:
        """A command that only reads is done with that. So is one that a standing answer covers, if it only builds."""
        access = Access.TRY if verdict.to_ask else Access.BUILD
        async with self._cell(await self._inventory(), access) as cell:
            reason = self._names_a_hidden_path(cell)
            rehearsal = (
                Rehearsal(obstacle=reason) if reason else await rehearse(self.stages, self.tool, self.context, cell)
            )
        if rehearsal.outcome:
            self._runtime.gate.use_up(verdict)
            return rehearsal.outcome
        if not (verdict.to_ask or rehearsal.obstacle or rehearsal.overwritten):
            return await self._unasked()
        warnings = []
        if not verdict.to_ask:
            names = listed(map(self._turn.workspace.roots.name, rehearsal.overwritten))
            reason = rehearsal.obstacle or f"would overwrite or remove {names}"
            warnings.append(f"Your standing answer does not cover this, because it {reason}.")
        await self.stages.decide(self._needs, warnings=warnings, strictly=True)
        # The mode may have changed during the rehearsal.
        return await (self._as_approved([]) if self.stages.was_asked else self._unasked())

    async def _unasked(self) -> Outcome:
        await self.stages.decide(self._needs)
        async with self.stages.watching() as watch:
            if watch is None:  # The user has just seen it, and has approved it.
                return await self._as_approved([])
            async with self._cell(watch.inventory, Access.WRITE) as cell:
                hidden = None if self._must_confine else self._names_a_hidden_path(cell)
                outcome = None if hidden else await self._run_confined(cell, watch)
                obstacle = hidden or self._obstacle(cell, outcome)
                remarks = cell.remarks(self.tool.command)
        if outcome is None:
            return await self._asking_to_leave(f"It {obstacle}.")
        if obstacle:
            return await self._offering_to_leave(outcome, obstacle)
        return outcome.followed_by(remarks)

    async def _only_reading(self) -> Outcome:
        async with self._cell(await self._inventory(), Access.READ) as cell:
            return self._explained(cell, await self._run_confined(cell, None))

    async def _as_approved(self, needs: list[Need], warnings: Sequence[str] = ()) -> Outcome:
        await self.stages.decide(needs, warnings=warnings, strictly=True)
        if not self._must_confine:
            return await self._run_unconfined()
        if self._runtime.settings.no_fs_write:
            return await self._only_reading()
        async with self.stages.watching() as watch:
            inventory = watch.inventory if watch else await self._inventory()
            async with self._cell(inventory, Access.WRITE) as cell:
                return self._explained(cell, await self._run_confined(cell, watch))

    async def _asking_to_leave(self, why: str) -> Outcome:
        if self._must_confine:
            raise ToolError("The user has ruled that every command runs in the sandbox.")
        return await self._as_approved([*self._needs, self._unconfined], [f"{why} {_OUTSIDE}"])

    async def _offering_to_leave(self, outcome: Outcome, obstacle: str) -> Outcome:
        stopped = f"The sandbox stopped it: it {obstacle}."
        if self._must_confine:
            return _with_note(outcome, stopped)
        so_far = f" It has changed {listed(self.stages.changed)} already, and would start over." * bool(
            self.stages.changed
        )
        try:
            return await self._asking_to_leave(stopped + so_far)
        except Denied as denial:
            if denial.stops_turn:
                raise
            self.stages.denial = denial
            note = f" The user's note: {denial.note}" if denial.note else ""
            return _with_note(outcome, stopped, f" It may not run outside. {denial.reason}{note}")

    async def _run_unconfined(self) -> Outcome:
        async with self.stages.watching() as watch:
            return await self._run(None, watch)

    async def _run_confined(self, cell: Cell, watch: Watch | None) -> Outcome:
        if watch:
            watch.expect_a_confined_command()
        try:
            return await self._run(cell, watch)
        finally:
            for warning in await to_the_end(asyncio.to_thread(cell.hand_back_git)):
                self.stages.warn(warning)

    async def _run(self, cell: Cell | None, watch: Watch | None) -> Outcome:
        self.stages.start()
        return await self.tool.run_in(self.context, cell, watch.death_mark if watch else None)

    def _cell(self, inventory: Inventory, access: Access) -> AbstractAsyncContextManager[Cell]:
        runtime, roots = self._runtime, self._turn.workspace.roots
        names_a_secret = any(need.category == Category.SECRET_FILE for need in self._needs)
        return runtime.sandbox.cell(
            roots,
            inventory,
            access,
            confined_environment(runtime.shell.environment(roots), runtime.secrets),
            has_network=self._is_allowed(Category.HTTP_FETCH) and not runtime.settings.sandbox,
            shows_secrets=self._is_allowed(Category.SECRET_FILE) or (names_a_secret and self.stages.was_asked),
        )

    async def _inventory(self) -> Inventory:
        try:
            inventory = await asyncio.to_thread(take_inventory, self._turn.workspace.roots)
        except StoreError as error:
            raise CannotConfine("the workspace has too many files") from error
        await asyncio.to_thread(self._runtime.secrets.learn_files, inventory.secrets)
        return inventory

    def _leaves_the_sandbox(self, need: Need) -> bool:
        """--allow opens the sandbox to the network or to secrets, so that the rest of it still holds."""
        if need.category in (Category.HTTP_FETCH, Category.SECRET_FILE):
            return not self._is_allowed(need.category)
        return need.category not in INSIDE_WORKSPACE

    def _is_allowed(self, category: str) -> bool:
        return self._runtime.gate.is_allowed_by_flag(category)

    def _names_a_hidden_path(self, cell: Cell) -> str | None:
        """In the sandbox, `rm -rf ../other` would seem to succeed."""
        path = cell.hidden_path_in(self.tool.command)
        return f"names {path}, which the sandbox hides" if path else None

    def _obstacle(self, cell: Cell, outcome: Outcome | None) -> str | None:
        return cell.obstacle(self.tool.command, outcome.content, has_failed=outcome.is_error) if outcome else None

    def _explained(self, cell: Cell, outcome: Outcome) -> Outcome:
        obstacle = self._obstacle(cell, outcome)
        return _with_note(outcome, f"The sandbox stopped it: it {obstacle}.") if obstacle else outcome

    @property
    def _unconfined(self) -> Need:
        return Need(self.tool.name, UNCONFINED, plain=False)


def _with_note(outcome: Outcome, note: str, for_the_model: str = "") -> Outcome:
    return Outcome(f"{outcome.content}\n[{note}{for_the_model}]", outcome.is_error, f"{outcome.headline} {note}")
