"""`/commit`: the model words the message, and the user approves the very command that makes the commit."""

import asyncio
import os
import re
import shlex
from dataclasses import dataclass

from agent_ls.agent.calls.running import run_own_call
from agent_ls.agent.one_off import ask_once
from agent_ls.agent.prompts import prompt
from agent_ls.agent.run import Run
from agent_ls.agent.turn import Turn
from agent_ls.errors import ModelError, UsageError
from agent_ls.ports import Message
from agent_ls.protocol.base import StopReason, well_formed
from agent_ls.protocol.events import SideUsage, ToolResult
from agent_ls.sessions.runs import new_run
from agent_ls.sessions.session import Session
from agent_ls.tools.run_command import RunCommand
from agent_ls.wording import fenced, listed, shortened
from agent_ls.workflows.git_changes import diff_of_new_files, tree_and_status
from agent_ls.workspace.roots import Roots, looks_secret

_MESSAGE_TOKENS = 1500
_HOOK_SECONDS = 600
_FENCED = re.compile(r"(?:[^\n]*:\s+)?```\w*\n(.*)\n```", re.DOTALL)
"""This matches a reply that is only a fence, perhaps after a line that announces it."""


@dataclass(frozen=True)
class _Commit:
    diff: str
    to_add: list[str]
    subjects: list[str]
    remarks: list[str]

    def command(self, message: str) -> str:
        commit = shlex.join(["git", "commit", "-m", message])
        return f"{shlex.join(['git', 'add', '--', *self.to_add])} && {commit}" if self.to_add else commit


async def commit_changes(session: Session, turn: Turn, wish: str) -> StopReason | None:
    if session.runtime.settings.no_fs_write:
        raise UsageError("Nothing can be committed, because agent-ls was started with --no-fs-write.")
    run, roots = new_run(session, turn).held_in("manual"), turn.workspace.roots
    commit = await asyncio.to_thread(_what_to_commit, roots)
    for remark in commit.remarks:
        turn.warn(remark)
    if not commit.diff:
        turn.answer("There is nothing to commit.")
        return None
    if unsaved := [roots.name(path) for path in turn.workspace.buffers.unsaved() if roots.contains(path)]:
        turn.warn(f"The unsaved changes to {listed(unsaved)} will not be in the commit.")
    await run.model()
    chat = _request(run, commit, wish)
    while True:
        message = await _message(run, chat)
        outcome = await run_own_call(run, RunCommand(command=commit.command(message), timeout=_HOOK_SECONDS))
        if isinstance(outcome, ToolResult):
            if outcome.is_error:
                raise UsageError("The commit failed. Its output says why.")
            session.system.news.append(f"(I have committed the changes, as: {message.splitlines()[0]})")
            return None
        if outcome.headline or not outcome.note:  # With a headline, a rule has answered, and would again.
            turn.answer(f"Nothing was committed. The message was:\n\n{message}")
            return None if outcome.source == "denied" else "cancelled"
        chat += [Message("assistant", message), Message("user", f"{outcome.note}\nReply with the new message alone.")]


def _what_to_commit(roots: Roots) -> _Commit:
    tree, status = tree_and_status(roots)
    if conflicts := [each.path for each in status if each.is_in_conflict]:
        raise UsageError(f"Resolve the conflicts in {listed(conflicts)} first.")
    # A model would make up the number of a pull request to match.
    subjects = [re.sub(r" *\(#\d+\)$", "", subject) for subject in tree.subjects(8)]
    if staged := [each for each in status if each.is_staged]:
        remarks = [f"{each.path} is staged, and looks like a secret." for each in staged if looks_secret(each.path)]
        if outside := [each.path for each in staged if not tree.holds(each)]:
            raise UsageError(f"These staged files lie outside the workspace: {listed(outside)}. Unstage them first.")
        return _Commit(tree.diff("--cached"), [], subjects, remarks)
    inside = [each for each in status if tree.holds(each) and roots.contains(tree.top / each.path)]
    secrets = [each for each in inside if looks_secret(each.path)]
    kept = [each for each in inside if each not in secrets]
    if odd := [each.path for each in kept if well_formed(each.path) != each.path]:
        raise UsageError(f"The name {odd[0]!a} is not UTF-8. Stage the changes yourself first.")
    remarks = [f"{each.path} is left out, because it looks like a secret." for each in secrets]
    diff = tree.diff() + diff_of_new_files(tree, kept, roots) if kept else ""
    return _Commit(
        diff, [_pathspec(os.path.relpath(tree.top / each.path, tree.folder)) for each in kept], subjects, remarks
    )


def _pathspec(name: str) -> str:
    return f":(literal){name}" if re.search(r"^:|[*?[\\]", name) else name


def _request(run: Run, commit: _Commit, wish: str) -> list[Message]:
    diff = shortened(run.secrets.mask(commit.diff), 2 * run.output_limit)
    subjects = run.secrets.mask("\n".join(commit.subjects)) or "(There are none yet.)"
    question = prompt("commit").format(diff=fenced(diff, "diff"), subjects=subjects)
    system = run.system.text(run.models, "You write commit messages.")
    asked = Message("user", well_formed(f"{question}\n{run.secrets.mask(wish)}".strip()))
    return [Message("system", system), asked] if system else [asked]


async def _message(run: Run, chat: list[Message]) -> str:
    try:
        text, finish, is_too_long = await ask_once(run, chat, "Writing the message", _MESSAGE_TOKENS)
    finally:
        run.turn.report(None)
    if finish.usage:
        run.turn.emit(SideUsage(usage=finish.usage))
    block = _FENCED.fullmatch(text)
    message = (block[1] if block else text).replace("\0", "").strip()
    if is_too_long or not message or finish.reason != "end_turn":
        raise ModelError("The model wrote no whole commit message, so nothing was committed.")
    return message
