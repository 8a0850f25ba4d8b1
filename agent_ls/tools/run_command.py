import asyncio
from pathlib import Path

from pydantic import Field

from agent_ls.errors import ToolError
from agent_ls.permissions.needs import Category, Need
from agent_ls.permissions.shell import command_needs
from agent_ls.sandbox.cell import Cell
from agent_ls.tools.base import Outcome, Tool, ToolContext
from agent_ls.tools.capture import Capture
from agent_ls.wording import one_line
from agent_ls.workspace.workspace import Workspace

USUAL_SECONDS = 120
MAX_SECONDS = 2 * 3600


class RunCommand(Tool):
    """Run a shell command, with no input. timeout is in seconds. outside leaves the sandbox."""

    name = "run_command"
    category = Category.SHELL_EXEC
    call_kind = "execute"
    call_label = "Running"

    command: str = Field(min_length=1)
    timeout: float = Field(USUAL_SECONDS, gt=0)
    outside: bool = False

    @property
    def subject(self) -> str:
        return self.command + (f"  (for up to {self.timeout:g} seconds)" if self.timeout > USUAL_SECONDS else "")

    @property
    def time_limit(self) -> float:
        return self.timeout

    @classmethod
    def needs_for(cls, target: str, workspace: Workspace) -> list[Need]:
        return command_needs(target)

    def needs(self, workspace: Workspace) -> list[Need]:
        if self.timeout > MAX_SECONDS:
            raise ToolError(f"timeout is in seconds, not milliseconds, and can be {MAX_SECONDS} at most.")
        return command_needs(self.command)

    async def run_in(self, context: ToolContext, cell: Cell | None, death_mark: Path | None = None) -> Outcome:
        """Without a cell, it is not confined."""
        capture, roots = Capture(context.show_output), context.workspace.roots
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
