"""`/review`: the model gets a diff, and tools that only read."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

from agent_ls.agent.asking import record_question
from agent_ls.agent.prompts import prompt
from agent_ls.agent.turn import Turn
from agent_ls.errors import UsageError
from agent_ls.protocol.base import StopReason, well_formed
from agent_ls.protocol.parts import AttachmentsPart, TextPart
from agent_ls.sessions.answering import answer
from agent_ls.sessions.runs import new_run
from agent_ls.sessions.session import Session
from agent_ls.sessions.styles import StyleChoice, is_guided
from agent_ls.tools import reading_only
from agent_ls.tools.long_output import head_and_tail
from agent_ls.wording import fenced
from agent_ls.workflows.git_changes import diff_of_new_files, tree_and_status
from agent_ls.workspace.roots import Roots
from agent_ls.workspace.work_tree import WorkTree


class _Subject(NamedTuple):
    name: str
    diff: str


async def review_changes(session: Session, turn: Turn, branch: str) -> StopReason | None:
    subject = await asyncio.to_thread(_subject, turn.workspace.roots, branch)
    if not subject.diff:
        turn.answer(f"There is nothing to review in {subject.name}.")
        return None
    run = new_run(session, turn)
    # The guided steps have none for a review, and such a model does better without tools.
    tools = {} if is_guided(session.runtime.settings.style, await run.model()) else reading_only(run.tools)
    run = replace(run, tools=tools, start_driver=StyleChoice("native").start)
    limit = 2 * run.output_limit
    turn.say(f"Reviewing {subject.name}.")
    if len(subject.diff) > limit:
        turn.warn(
            "The diff is long, so the model gets only its start and its end" + (", and can read on." if tools else ".")
        )
    diff = AttachmentsPart(text=fenced(head_and_tail(well_formed(subject.diff), limit, run.scratch), "diff"))
    await record_question(run, f"Review {subject.name}.", turn.attachments, [diff, TextPart(text=prompt("review"))])
    return await answer(run)


def _subject(roots: Roots, branch: str) -> _Subject:
    tree, status = tree_and_status(roots)
    head, main = tree.commit("HEAD"), tree.main_branch()
    if branch and not tree.commit(branch):
        raise UsageError(f"There is no branch or commit {branch}.")
    if branch and _is_other_work(tree, branch, main):
        base = tree.fork_point(head, tree.commit(branch))
        return _Subject(
            f"the changes on {branch}, which is not checked out", tree.diff(_found(base), tree.commit(branch))
        )
    new_files = diff_of_new_files(tree, status, roots)
    uncommitted = (tree.diff(head) if head else tree.diff("--cached") + tree.diff()) + new_files
    since = main if branch in ("", tree.branch()) else branch
    has_a_base = head and since and since != tree.branch()
    if has_a_base and (branch or not uncommitted):
        base = _found(tree.fork_point(head, tree.commit(since)))
        return _Subject(f"the changes since {since}", tree.diff(base) + new_files)
    return _Subject("the uncommitted changes", uncommitted)


def _is_other_work(tree: WorkTree, branch: str, main: str) -> bool:
    """The main branch, or one that this one has grown from, is what to compare with. Any other is what to review."""
    commit = tree.commit(branch)
    return branch.removeprefix("origin/") != main.removeprefix("origin/") and tree.fork_point("HEAD", commit) != commit


def _found(base: str) -> str:
    if not base:
        raise UsageError("The two branches have no commit in common.")
    return base
