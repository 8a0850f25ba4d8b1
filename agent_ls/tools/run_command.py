import asyncio
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from agent_ls.errors import ToolError
from agent_ls.permissions.needs import Category, Need
from agent_ls.permissions.shell import command_needs
from agent_ls.ports import ToolSpec
from agent_ls.sandbox.cell import Cell
from agent_ls.tools.base import Outcome, Tool, ToolContext
from agent_ls.tools.capture import Capture
from agent_ls.tools.command_output import news_of
from agent_ls.wording import one_line
from agent_ls.workspace.workspace import Workspace

USUAL_SECONDS = 120
MAX_SECONDS = 2 * 3600
_FIRST_OUTPUT_SECONDS = 1


class RunCommand(Tool):
    """Run a shell command, with no input. timeout is in seconds. outside leaves the sandbox. background starts a
    job, such as a server, that has no timeout and that command_output follows.
    """

    name = "run_command"
    hook_name = "Bash"
    category = Category.SHELL_EXEC
    call_kind = "execute"
    call_label = "Running"

    command: str = Field(min_length=1)
    timeout: float = Field(USUAL_SECONDS, gt=0)
    outside: bool = False
    background: bool = False

    @classmethod
    def short_form(cls) -> type[Tool]:
        return _WithoutJobs

    @property
    def subject(self) -> str:
        if self.background:
            return f"{self.command}  (in the background)"
        return self.command + (f"  (for up to {self.timeout:g} seconds)" if self.timeout > USUAL_SECONDS else "")

    @property
    def time_limit(self) -> float | None:
        return None if self.background else self.timeout

    @classmethod
    def needs_for(cls, target: str, workspace: Workspace) -> list[Need]:
        return command_needs(target)

    def needs(self, workspace: Workspace) -> list[Need]:
        if self.timeout > MAX_SECONDS:
            raise ToolError(f"timeout is in seconds, not milliseconds, and can be {MAX_SECONDS} at most.")
        return command_needs(self.command)

    async def run_in(self, context: ToolContext, cell: Cell | None, death_mark: Path | None = None) -> Outcome:
        """Without a cell, it is not confined."""
        if self.background:
            return await self._start_a_job(context, cell, death_mark)
        capture, roots = Capture(context.show_output, context.scratch), context.workspace.roots
        try:
            async with asyncio.timeout(self.timeout):
                status = await context.shell.run(self.command, roots, capture.feed, cell, death_mark)
            ending = f"[Exit code {status}.]"
        except TimeoutError:
            status, ending = None, f"[Timed out after {self.timeout:g} seconds, and was stopped.]"
        finally:
            context.partial_output = capture.finish(context.output_limit)
        lines = [context.partial_output, ending]
        headline = ending.strip("[]")
        if unsaved := [roots.name(path) for path in context.workspace.buffers.unsaved() if roots.contains(path)]:
            lines.append(f"[The command did not see the unsaved changes in the editor to: {', '.join(unsaved)}.]")
            headline += f" It did not see the unsaved changes to {one_line(', '.join(unsaved), 120)}."
        return Outcome("\n".join(filter(None, lines)), is_error=status != 0, headline=headline)

    async def _start_a_job(self, context: ToolContext, cell: Cell | None, death_mark: Path | None) -> Outcome:
        """It waits a moment, because a command that cannot work mostly fails at once."""
        started, roots = context.jobs.new(self.command, context.scratch), context.workspace.roots
        async with context.shell.start_in_background(self.command, roots, started.feed, cell, death_mark) as job:
            started.job = job
            context.jobs.all.append(started)
            await started.wait_for_news(_FIRST_OUTPUT_SECONDS)
            outcome = replace(news_of(started, context), is_error=job.is_over and job.status != 0)
        if job.is_over:
            return outcome
        where = " It is in the sandbox, where the user cannot reach a server. For that, set outside." if cell else ""
        return outcome.followed_by(f"\n[Call command_output with id={started.number} for more.{where}]")


class _WithoutJobs(RunCommand):
    """Run a shell command, with no input. timeout is in seconds. outside leaves the sandbox."""

    @classmethod
    def spec(cls) -> ToolSpec:
        spec = super().spec()
        del spec.parameters["properties"]["background"]
        return spec
