"""Serves an editor's review of a whole turn: the old text of each file, and taking one back."""

import asyncio
from pathlib import Path

from agent_ls.agent.changes import changes_made
from agent_ls.agent.turn import Turn
from agent_ls.agent.turn_changes import MAX_FILES, FileHistory, histories
from agent_ls.commands.changes import undo_paths
from agent_ls.errors import UsageError
from agent_ls.protocol.log import turn_holding
from agent_ls.protocol.methods import ReviewedFile, ReviewResult
from agent_ls.sessions.session import Session
from agent_ls.workspace.roots import Roots


async def review(session: Session, turn_id: str) -> ReviewResult:
    found, roots = histories(session.conversation, turn_id)[:MAX_FILES], session.runtime.workspace.roots
    files = await asyncio.to_thread(lambda: [_reviewed(each, roots) for each in found])
    return ReviewResult(files=list(filter(None, files)))


async def take_back(session: Session, turn: Turn, turn_id: str, path: Path) -> None:
    """Unlike `/undo PATH`, it never reaches the changes of another turn, however often it is asked."""
    name = turn.workspace.roots.name(path)
    history = next((each for each in histories(session.conversation, turn_id) if each.path == path), None)
    if history is None:
        raise UsageError(f"That turn has no change to {name} left to take back.")
    later = changes_made(session.conversation, history.made[-1].seq + 1)
    if any(each.lies_in(history.paths) for each in later):
        raise UsageError(f"A later turn has changed {name} again. Take that back first.")
    start_of_turn = turn_holding(session.conversation.entries, history.made[0].seq)[0].seq
    await undo_paths(session, turn, history.paths, start_of_turn)


def _reviewed(history: FileHistory, roots: Roots) -> ReviewedFile | None:
    file, before = history.describe(roots), history.contents[0] if history.contents else None
    return ReviewedFile(**dict(file), old_text=before.text if before else None) if file else None
