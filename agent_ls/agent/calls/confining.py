"""Decides where a command runs, and whether to ask. It goes by what the command does, not by its name."""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager

from agent_ls.agent.calls.approval import Denied, judge
from agent_ls.agent.calls.call import Call
from agent_ls.agent.calls.rehearsal import Rehearsal, rehearse
from agent_ls.agent.calls.watching import Watch
from agent_ls.cancelling import to_the_end
from agent_ls.errors import CannotConfine, StoreError, ToolError
from agent_ls.permissions.gate import Verdict
from agent_ls.permissions.needs import INSIDE_WORKSPACE, UNCONFINED, Category, Need
from agent_ls.sandbox.cell import Access, Cell
from agent_ls.sandbox.home import confined_environment
from agent_ls.tools.base import Outcome
from agent_ls.tools.run_command import RunCommand
from agent_ls.wording import listed
from agent_ls.workspace.inventory import Inventory, take_inventory

_OUTSIDE = "If you allow it, it runs outside the sandbox, with all that you can reach."


async def run_command(call: Call, tool: RunCommand) -> Outcome:
    """Raises `Denied` or ToolError if the command must not run."""
    return await _Command(call, tool).perform()


class _Command:
    def __init__(self, call: Call, tool: RunCommand) -> None:
        self._call, self._tool = call, tool
        self._run = call.run
        self._confinement = call.run.confinement
        self._needs = tool.needs(call.run.workspace)

    async def perform(self) -> Outcome:
        verdict = judge(self._run, self._needs)
        if problem := await self._confinement.problem():
            return await self._without_a_sandbox(problem)
        try:
            if any(map(self._leaves_the_sandbox, self._needs)) or verdict.approves_ahead(self._needs):
                return await self._as_approved(self._needs)
            # A small model fills in fields at random.
            if self._tool.outside and not self._run.models.is_small:
                return await self._asking_to_leave("The model asks to run this outside the sandbox.")
            if self._confinement.is_read_only:
                return await self._only_reading()
            if verdict.to_ask or verdict.unseen or self._call.must_be_seen:
                # A job may never end, and a hook may mind even what only reads.
                must_ask = self._tool.background or self._call.hook_question
                return await (self._after_asking([]) if must_ask else self._after_a_rehearsal(verdict))
            return await self._unasked()
        except CannotConfine as error:
            return await self._without_a_sandbox(str(error))

    async def _without_a_sandbox(self, problem: str) -> Outcome:
        if self._confinement.is_required:
            raise ToolError(self._confinement.refusal(problem))
        if self._confinement.is_off or self._is_allowed(Category.SHELL_EXEC) or not self._needs:
            await self._call.decide(self._needs, same_arguments_only=True)
        else:
            warning = f"It cannot be confined: {problem}. --no-sandbox runs commands without asking about that."
            await self._call.decide([*self._needs, self._unconfined], warnings=[warning])
        return await self._run_unconfined()

    async def _after_a_rehearsal(self, verdict: Verdict) -> Outcome:
        """A command that only reads is done with that. So is one that a standing answer covers, if it only builds."""
        must_ask = bool(verdict.to_ask or self._call.must_be_seen)
        access = Access.TRY if must_ask else Access.BUILD
        async with self._cell(await self._inventory(), access) as cell:
            if hidden := self._names_a_hidden_path(cell):
                rehearsal = Rehearsal(obstacle=hidden)
            else:
                rehearsal = await rehearse(self._call, self._tool, cell)
        if rehearsal.outcome:
            self._run.gate.use_up(verdict)
            return rehearsal.outcome
        if not (must_ask or rehearsal.obstacle or rehearsal.overwritten):
            return await self._unasked()
        warnings = []
        if not must_ask:
            names = listed(map(self._run.workspace.roots.name, rehearsal.overwritten))
            reason = rehearsal.obstacle or f"would overwrite or remove {names}"
            warnings.append(f"Your standing answer does not cover this, because it {reason}.")
        return await self._after_asking(warnings)

    async def _after_asking(self, warnings: Sequence[str]) -> Outcome:
        await self._call.decide(self._needs, warnings=warnings, same_arguments_only=True)
        if self._call.was_asked:
            return await self._as_approved([])
        return await self._unasked()  # The mode has changed meanwhile.

    async def _unasked(self) -> Outcome:
        await self._call.decide(self._needs)
        async with self._call.checkpoint_workspace() as watch:
            if watch is None:  # The user has just seen it, and has approved it.
                return await self._as_approved([])
            async with self._cell(watch.inventory, Access.WRITE) as cell:
                hidden = None if self._confinement.is_required else self._names_a_hidden_path(cell)
                outcome = None if hidden else await self._run_confined(cell, watch)
                obstacle = hidden or self._obstacle(cell, outcome)
                remarks = cell.remarks(self._tool.command)
        if outcome is None:
            return await self._asking_to_leave(f"It {obstacle}.")
        if obstacle:
            return await self._offering_to_leave(outcome, obstacle)
        return outcome.followed_by(remarks)

    async def _only_reading(self) -> Outcome:
        if self._call.hook_question:
            await self._call.decide([])
        async with self._cell(await self._inventory(), Access.READ) as cell:
            return self._explained(cell, await self._run_confined(cell, None))

    async def _as_approved(self, needs: list[Need], warnings: Sequence[str] = ()) -> Outcome:
        await self._call.decide(needs, warnings=warnings, same_arguments_only=True)
        if not self._confinement.is_required:
            return await self._run_unconfined()
        if self._confinement.is_read_only:
            return await self._only_reading()
        async with self._call.checkpoint_workspace() as watch:
            inventory = watch.inventory if watch else await self._inventory()
            async with self._cell(inventory, Access.WRITE) as cell:
                return self._explained(cell, await self._run_confined(cell, watch))

    async def _asking_to_leave(self, why: str) -> Outcome:
        if self._confinement.is_required:
            raise ToolError("The user has ruled that every command runs in the sandbox.")
        return await self._as_approved([*self._needs, self._unconfined], [f"{why} {_OUTSIDE}"])

    async def _offering_to_leave(self, outcome: Outcome, obstacle: str) -> Outcome:
        stopped = f"The sandbox stopped it: it {obstacle}."
        if self._confinement.is_required:
            return _with_note(outcome, stopped)
        so_far = ""
        if self._call.changed_files:
            so_far = f" It has changed {listed(self._call.changed_files)} already, and would start over."
        try:
            return await self._asking_to_leave(stopped + so_far)
        except Denied as denial:
            if denial.stops_turn:
                raise
            self._call.denial = denial
            note = f" The user's note: {denial.note}" if denial.note else ""
            return _with_note(outcome, stopped, f" It may not run outside. {denial.reason}{note}")

    async def _run_unconfined(self) -> Outcome:
        async with self._call.checkpoint_workspace() as watch:
            return await self._start(None, watch)

    async def _run_confined(self, cell: Cell, watch: Watch | None) -> Outcome:
        if watch:
            watch.expect_a_confined_command()
        try:
            return await self._start(cell, watch)
        finally:
            for warning in await to_the_end(asyncio.to_thread(cell.hand_back_git)):
                self._call.warn(warning)

    async def _start(self, cell: Cell | None, watch: Watch | None) -> Outcome:
        self._call.start()
        return await self._tool.run_in(self._call.context, cell, watch.death_mark if watch else None)

    def _cell(self, inventory: Inventory, access: Access) -> AbstractAsyncContextManager[Cell]:
        run, roots = self._run, self._run.workspace.roots
        names_a_secret = any(need.category == Category.SECRET_FILE for need in self._needs)
        return self._confinement.sandbox.cell(
            roots,
            inventory,
            access,
            confined_environment(run.shell.environment(roots), run.secrets),
            has_network=self._is_allowed(Category.HTTP_FETCH) and not self._confinement.is_for_every_command,
            shows_secrets=self._is_allowed(Category.SECRET_FILE) or (names_a_secret and self._call.was_asked),
        )

    async def _inventory(self) -> Inventory:
        try:
            inventory = await asyncio.to_thread(take_inventory, self._run.workspace.roots)
        except StoreError as error:
            raise CannotConfine("the workspace has too many files") from error
        await asyncio.to_thread(self._run.secrets.learn_files, inventory.secrets)
        return inventory

    def _leaves_the_sandbox(self, need: Need) -> bool:
        """--allow opens the sandbox to the network or to secrets, so that the rest of it still holds."""
        if need.category in (Category.HTTP_FETCH, Category.SECRET_FILE):
            return not self._is_allowed(need.category)
        return need.category not in INSIDE_WORKSPACE

    def _is_allowed(self, category: str) -> bool:
        return self._run.gate.is_allowed_by_flag(category)

    def _names_a_hidden_path(self, cell: Cell) -> str | None:
        """In the sandbox, `rm -rf ../other` would seem to succeed."""
        path = cell.hidden_path_in(self._tool.command)
        return f"names {path}, which the sandbox hides" if path else None

    def _obstacle(self, cell: Cell, outcome: Outcome | None) -> str | None:
        return cell.obstacle(self._tool.command, outcome.content, has_failed=outcome.is_error) if outcome else None

    def _explained(self, cell: Cell, outcome: Outcome) -> Outcome:
        obstacle = self._obstacle(cell, outcome)
        return _with_note(outcome, f"The sandbox stopped it: it {obstacle}.") if obstacle else outcome

    @property
    def _unconfined(self) -> Need:
        return Need(self._tool.name, UNCONFINED, plain=False)


def _with_note(outcome: Outcome, note: str, for_the_model: str = "") -> Outcome:
    return Outcome(f"{outcome.content}\n[{note}{for_the_model}]", outcome.is_error, f"{outcome.headline} {note}")
