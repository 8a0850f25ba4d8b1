"""The step that makes a command pass. Fixes are tried on a copy, and only one that passes reaches the workspace."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace

from pydantic import Field, SkipValidation

from agent_ls.errors import ToolError
from agent_ls.guided import checks, commands, editing
from agent_ls.guided.fixes import Fix, fixes_for
from agent_ls.guided.steps import THE_TESTS, Manner, Step
from agent_ls.guided.suspects import Failure, is_a_check, read_failure
from agent_ls.guided.trials import Scratch, Trial, scratch_copy
from agent_ls.guided.work import GiveUp, Unanswered, Work
from agent_ls.permissions.needs import UNCONFINED, Category, Need
from agent_ls.permissions.shell import command_needs
from agent_ls.ports import Progress
from agent_ls.tools.base import DirectTool, Outcome, ToolContext
from agent_ls.tools.run_command import RunCommand
from agent_ls.wording import listed, plural, shortened
from agent_ls.workspace.diff import find_hunks, split_lines
from agent_ls.workspace.disk import Content
from agent_ls.workspace.workspace import Workspace

BUDGET_SECONDS = 150
RUN_SECONDS = 60
_LEAST_TRIAL_SECONDS = 1.5
_SLOW_FIXES_TRIED_AGAIN = 2
_CANNOT_START = (126, 127)


class TryFixes(DirectTool):
    """The whole search is one call, so that the user is asked once."""

    name = "try_fixes"
    hook_name = "Bash"
    category = Category.SHELL_EXEC
    call_kind = "execute"
    call_label = "Trying fixes with"

    command: str
    is_confined: bool = Field(exclude=True)
    required: SkipValidation[list[Need]] = Field(exclude=True)
    search: SkipValidation[Callable[[ToolContext], Awaitable[Outcome]]] = Field(exclude=True)

    @property
    def subject(self) -> str:
        where = "in the sandbox" if self.is_confined else "outside the sandbox"
        return f"{self.command}  (once for each fix, on a copy of the project, {where})"

    def needs(self, workspace: Workspace) -> list[Need]:
        return self.required

    async def run(self, context: ToolContext) -> Outcome:
        return await self.search(context)


async def repair(work: Work, step: Step) -> None:
    command = step.subject
    is_the_loops = work.check is not None and command in (work.check.command, THE_TESTS)
    if work.check and is_the_loops:
        command = work.check.command
    elif RunCommand.name not in work.run.tools:
        work.say("The shell is off, so I cannot try a fix before I make it. With --allow-shell I could.")
        return await editing.edit(work, replace(step, subject="", manner=Manner.FIX))
    else:
        command = await commands.failing_command(work, step) or ""
    if not command:
        raise Unanswered("I found no tests to run. Please ask again, with the command that fails in backticks.")

    search = _Search(work, command, is_confined=await work.run.confinement.problem() is None)
    needs = [] if is_the_loops else await _needs(work, command)
    tool = TryFixes(command=command, is_confined=search.is_confined, required=needs, search=search.run)
    # In the sandbox, and on a copy, it can do no harm.
    result = await work.attempt(tool, is_judged=not (search.is_confined or is_the_loops))
    if search.passes_already and step.manner == Manner.FIX:
        work.say(f"`{command}` ends without an error, so it cannot tell me whether a fix is right.")
        return await editing.edit(work, replace(step, subject="", manner=Manner.FIX))
    if search.passes_already:
        return work.say(f"`{command}` passes already, so I have changed nothing.")
    if search.winner is None:
        raise GiveUp(f"{result.headline} I have changed nothing.")
    return await _apply(work, search, search.winner, is_judged=not is_the_loops)


async def _needs(work: Work, command: str) -> list[Need]:
    confinement, needs = work.run.confinement, command_needs(command)
    problem = await confinement.problem()
    if problem and confinement.is_required:
        raise GiveUp(confinement.refusal(problem))
    if problem and not (confinement.is_off or work.run.gate.is_allowed_by_flag(Category.SHELL_EXEC)):
        return [*needs, Need(RunCommand.name, UNCONFINED, plain=False)]
    return needs


async def _apply(work: Work, search: "_Search", fix: Fix, *, is_judged: bool) -> None:
    old = search.texts[fix.file]
    if await work.read(fix.file) != old:
        raise GiveUp(f"I found a fix, but {fix.file} has changed meanwhile, so I left it alone. Please ask again.")
    await work.change(fix.file, old, fix.text, is_judged=is_judged)
    if await work.text_now(fix.file) != fix.text:
        return work.say(f"{fix.file} has only a part of the fix, and I have not run `{search.command}` on that.")
    line = find_hunks(old, fix.text)[0].start + 1
    return work.say(
        f"I changed {fix.file}:{line}. `{search.command}` failed before, and with this change it passed twice, on "
        f"copies of the project. I tried {plural(len(search.tried), 'fix', 'fixes')}. Nothing else was run, so look "
        "at whether it is right beyond what that command checks."
    )


@dataclass
class _Search:
    work: Work
    command: str
    is_confined: bool
    passes_already: bool = False
    winner: Fix | None = None
    texts: dict[str, str] = field(default_factory=dict)
    """These are the suspects' files, as they were when the search began."""
    tried: set[Fix] = field(default_factory=set)
    _contents: dict[str, Content] = field(default_factory=dict)
    _slow: list[Fix] = field(default_factory=list)

    async def run(self, context: ToolContext) -> Outcome:
        run = self.work.run
        try:
            async with scratch_copy(run, is_confined=self.is_confined) as scratch:
                run.turn.report(Progress(f"Running {self.command}"))
                baseline = await scratch.first_attempt(self.command, RUN_SECONDS)
                output = shortened(baseline.output, context.output_limit // 2)
                context.show_output(f"{output}\n")
                headline = await self._after(baseline, scratch)
        finally:
            run.turn.report(None)
        is_error = not (self.passes_already or self.winner)
        return Outcome(f"{output}\n[{headline}]", is_error, headline)

    async def _after(self, baseline: Trial, scratch: Scratch) -> str:
        """Searches if there is reason to, and says in a sentence how that has ended."""
        work = self.work
        self.passes_already = baseline.passed
        if baseline.passed:
            return "It passes already."
        if baseline.status in _CANNOT_START:
            return f"`{self.command}` cannot start: it ends with exit code {baseline.status}."
        failure = await asyncio.to_thread(read_failure, work.project, work.request, self.command, baseline)
        if not failure.suspects:
            return f"`{self.command}` fails, but I found no code to blame outside the tests."
        for name in dict.fromkeys(each.file for each in failure.suspects):
            self._contents[name], self.texts[name] = await work.run.workspace.read_text(work.project.path(name))
            if self.texts[name] != work.project.text(name):
                raise ToolError(f"{name} has changed meanwhile. Please ask again.")

        with suppress(TimeoutError):
            async with asyncio.timeout(BUDGET_SECONDS + 3 * baseline.seconds):
                await self._try_fixes(failure, scratch, _time_limit(baseline))
        # A failing run may end at the first test, and so say little of how long a passing one takes.
        for fix in self._slow[:_SLOW_FIXES_TRIED_AGAIN]:
            if not (self.winner or work.run.turn.aborting):
                await self._try(fix, scratch, RUN_SECONDS / 2)
        if self.winner:
            return f"A fix in {self.winner.file} makes it pass."
        places = listed(each.label for each in failure.suspects)
        obstacle = f" In the sandbox it {baseline.obstacle}." if baseline.obstacle else ""
        count = plural(len(self.tried), "fix", "fixes")
        return f"I tried {count} in {places}, and `{self.command}` passed with none.{obstacle}"

    async def _try_fixes(self, failure: Failure, scratch: Scratch, seconds: float) -> None:
        turn, began = self.work.run.turn, time.monotonic()
        async with aclosing(fixes_for(self.work, failure, self.texts)) as fixes:
            async for fix in fixes:
                if fix not in self.tried and await asyncio.to_thread(_is_worth_trying, fix, self.texts[fix.file]):
                    self.tried.add(fix)
                    used = min(1, (time.monotonic() - began) / BUDGET_SECONDS)
                    turn.report(Progress(f"Trying fix {len(self.tried)}", used))
                    await self._try(fix, scratch, seconds)
                if self.winner or turn.aborting:
                    return

    async def _try(self, fix: Fix, scratch: Scratch, seconds: float) -> None:
        changed = {self.work.project.path(fix.file): self._contents[fix.file].with_text(fix.text)}
        trial = await scratch.attempt(self.command, seconds, changed)
        if trial.status is None and fix not in self._slow:
            self._slow.append(fix)
        if trial.passed:  # It may have passed by chance, or because of what an earlier run has left behind.
            async with scratch_copy(self.work.run, is_confined=self.is_confined) as fresh:
                if (await fresh.first_attempt(self.command, RUN_SECONDS, changed)).passed:
                    self.winner = fix


def _time_limit(baseline: Trial) -> float:
    """Many fixes loop for ever, and each would use up the time for dozens of others."""
    return max(_LEAST_TRIAL_SECONDS, baseline.seconds / 4 if baseline.hung else 3 * baseline.seconds)


def _is_worth_trying(fix: Fix, old: str) -> bool:
    """A fix must leave every check as it is, and must not end the program before the tests can."""
    old_lines, new_lines = split_lines(old), split_lines(fix.text)
    keeps_the_checks = set(filter(is_a_check, old_lines)) <= set(new_lines)
    exits = fix.text.lower().count("exit(") > old.lower().count("exit(")
    return keeps_the_checks and not exits and checks.objection(fix.file, old, fix.text) is None
