"""Hands a brief to another agent's command line. That program acts outside the gate."""

import asyncio
import os
import shlex
import shutil

from agent_ls.agent.calls import run_own_call
from agent_ls.agent.changes import as_diff
from agent_ls.agent.plain_words import OUTSIDE_AGENT
from agent_ls.agent.turn import Turn
from agent_ls.cancelling import to_the_end
from agent_ls.errors import UsageError
from agent_ls.permissions.needs import Need
from agent_ls.protocol.events import ChangeJournaled, Notice, ToolCancelled, ToolResult
from agent_ls.settings import Settings
from agent_ls.tools.base import Outcome, ToolContext
from agent_ls.tools.run_command import RunCommand
from agent_ls.workflows.survey import Survey
from agent_ls.workspace.workspace import Workspace

MAX_SECONDS = 2 * 3600


def command_line(settings: Settings) -> list[str] | None:
    """None unless the bridge is in use."""
    if not settings.exec_binary:
        return None
    if not (program := shutil.which(os.path.expanduser(settings.exec_binary))):
        raise UsageError(f"--exec-binary {settings.exec_binary} is not a program that can be run.")
    return [os.path.abspath(program), *settings.exec_arg]


async def hand_over(turn: Turn, words: list[str], task: str) -> ToolResult | ToolCancelled:
    survey: Survey | None = None

    class HandOver(RunCommand):
        name = "hand_over"

        @property
        def subject(self) -> str:
            return shlex.join(words)

        def needs(self, workspace: Workspace) -> list[Need]:
            return [Need(self.name, OUTSIDE_AGENT, plain=False)]  # So no mode or standing answer covers it.

        async def run(self, context: ToolContext) -> Outcome:
            nonlocal survey
            survey = await asyncio.to_thread(Survey.take, turn.workspace.scan())
            return await super().run(context)

    try:
        # A first word keeps a task that starts with a hyphen from being read as a flag.
        return await run_own_call(turn, HandOver(command=shlex.join([*words, f"Task: {task}"]), timeout=MAX_SECONDS))
    finally:
        if survey:
            await to_the_end(_show_changes(turn, survey))


async def _show_changes(turn: Turn, survey: Survey) -> None:
    """They are journaled too, so that /diff and /undo cover them."""
    (changes, others), roots = await asyncio.to_thread(survey.changes), turn.workspace.roots
    for file in changes:
        record = await asyncio.to_thread(turn.session.conversation.copies.record, file, {})
        turn.emit(ChangeJournaled(call_id=f"bridge-{turn.id}", file=record))
    turn.session.conversation.copies.settle()
    if changes:
        turn.emit(Notice(text=await asyncio.to_thread(as_diff, changes, roots), syntax="diff"))
    if others:
        turn.warn(f"Also changed, but too large or secret to show or undo: {', '.join(map(roots.name, others))}.")
