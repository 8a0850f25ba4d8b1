import asyncio

from pydantic import Field

from agent_ls.errors import ToolError
from agent_ls.permissions.needs import Category, Need
from agent_ls.permissions.shell import command_needs
from agent_ls.tools import sandbox
from agent_ls.tools.base import DirectTool, Outcome, ToolContext
from agent_ls.tools.capture import Capture
from agent_ls.wording import one_line
from agent_ls.workspace.workspace import Workspace


class RunCommand(DirectTool):
    """Run a shell command in the project's folder, with no input. timeout is in seconds."""

    name = "run_command"
    category = Category.SHELL_EXEC

    command: str = Field(min_length=1)
    timeout: float = Field(120, gt=0, le=86400)

    @property
    def subject(self) -> str:
        return self.command

    @property
    def time_limit(self) -> float:
        return self.timeout

    @classmethod
    def needs_for(cls, target: str, workspace: Workspace) -> list[Need]:
        return command_needs(target)

    def check(self, context: ToolContext) -> None:
        if context.shell.sandbox and not context.shell.sandbox.available:
            raise ToolError(sandbox.MISSING)

    def needs(self, workspace: Workspace) -> list[Need]:
        return command_needs(self.command)

    async def run(self, context: ToolContext) -> Outcome:
        capture, roots = (
            Capture(lambda text: context.show_output(context.shell.without_keys(text))),
            context.workspace.roots,
        )
        try:
            async with asyncio.timeout(self.timeout):
                status = await context.shell.run(self.command, roots, capture.feed)
            ending = f"[Exit code {status}.]"
        except TimeoutError:
            status, ending = None, f"[Timed out after {self.timeout:g} seconds, and was stopped.]"
        finally:
            context.partial_output = context.shell.without_keys(capture.finish(context.output_limit))
        lines = [context.partial_output, ending]
        if status != 0 and context.shell.sandbox:
            lines.append("[It ran in a sandbox: no network, and only the workspace is writable, apart from .git.]")
        headline = ending.strip("[]")
        if unsaved := [roots.name(path) for path in context.workspace.buffers.unsaved() if roots.contains(path)]:
            lines.append(f"[The command did not see the unsaved changes in the editor to: {', '.join(unsaved)}.]")
            headline += f" It did not see the unsaved changes to {one_line(', '.join(unsaved), 120)}."
        return Outcome("\n".join(filter(None, lines)), is_error=status != 0, headline=headline)
