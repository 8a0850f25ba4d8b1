"""Commands for the chores of a repository. A user's file of the same name takes the place of one."""

import asyncio
from collections.abc import Mapping

from agent_ls.agent.turn import Turn
from agent_ls.commands.registry import command
from agent_ls.protocol.base import StopReason
from agent_ls.sessions.session import Session
from agent_ls.workspace.work_tree import WorkTree


async def _branches(session: Session) -> Mapping[str, str]:
    tree = await asyncio.to_thread(WorkTree.around, session.runtime.workspace.roots)
    return dict.fromkeys(await asyncio.to_thread(tree.branches) if tree else [], "")


@command("init", "[what to stress]", takes_attachments=True, is_a_prompt=True, is_replaceable=True)
async def init(session: Session, turn: Turn, argument: str) -> StopReason:
    """Write an AGENTS.md from what is in the project."""
    from agent_ls.workflows.introducing import write_instructions

    return await write_instructions(session, turn, argument)


@command("commit", "[what to say]", is_replaceable=True)
async def commit(session: Session, turn: Turn, argument: str) -> StopReason | None:
    """Propose a message for the staged changes, or else for all, and commit if you agree."""
    from agent_ls.workflows.committing import commit_changes

    return await commit_changes(session, turn, argument)


@command("review", "[branch]", choices=_branches, takes_attachments=True, is_replaceable=True)
async def review(session: Session, turn: Turn, argument: str) -> StopReason | None:
    """Review the uncommitted changes, or a branch. Nothing is changed."""
    from agent_ls.workflows.reviewing import review_changes

    return await review_changes(session, turn, argument)
