"""Hands a brief to another agent's command line. That program acts outside the gate."""

import asyncio
import os
import shlex
import shutil

from agent_ls.agent.calls.running import run_own_call
from agent_ls.agent.changes import as_diff, changes_made, net_changes
from agent_ls.agent.plain_words import OUTSIDE_AGENT
from agent_ls.agent.run import Run
from agent_ls.cancelling import to_the_end
from agent_ls.errors import UsageError
from agent_ls.permissions.needs import Need
from agent_ls.protocol.events import Notice, ToolCancelled, ToolResult
from agent_ls.settings import Settings
from agent_ls.tools.run_command import MAX_SECONDS, RunCommand
from agent_ls.workspace.workspace import Workspace


def command_line(settings: Settings) -> list[str] | None:
    """Gives the other agent's program and arguments, if the user has named one."""
    if not settings.exec_binary:
        return None
    if not (program := shutil.which(os.path.expanduser(settings.exec_binary))):
        raise UsageError(f"--exec-binary {settings.exec_binary} is not a program that can be run.")
    return [os.path.abspath(program), *settings.exec_arg]


async def hand_over(run: Run, words: list[str], task: str) -> ToolResult | ToolCancelled:
    class HandOver(RunCommand):
        name = "hand_over"
        call_label = "Handing over to"

        @property
        def subject(self) -> str:
            return shlex.join(words)

        def needs(self, workspace: Workspace) -> list[Need]:
            return [Need(self.name, OUTSIDE_AGENT, plain=False)]  # So no mode or standing answer covers it.

    since = run.conversation.last_seq
    try:
        # A first word keeps a task that starts with a hyphen from being read as a flag.
        return await run_own_call(run, HandOver(command=shlex.join([*words, f"Task: {task}"]), timeout=MAX_SECONDS))
    finally:
        await to_the_end(_show_changes(run, since))


async def _show_changes(run: Run, since_seq: int) -> None:
    made = changes_made(run.conversation, since_seq)
    if text := await asyncio.to_thread(lambda: as_diff(net_changes(made), run.workspace.roots)):
        run.turn.emit(Notice(text=text, syntax="diff"))
