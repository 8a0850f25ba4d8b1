"""Runs a command where it can change nothing, to see whether it would."""

import asyncio
from dataclasses import dataclass, field, replace
from pathlib import Path

from agent_ls.agent.calls.call import Call
from agent_ls.cancelling import to_the_end
from agent_ls.sandbox import walls
from agent_ls.sandbox.cell import Access, Cell
from agent_ls.tools.base import Outcome
from agent_ls.tools.run_command import RunCommand

_LOOK_EVERY_SECONDS = 0.05
_UNSEEN_SECONDS = 1.0
"""A rehearsal that takes longer is shown as a running call, so that the user can follow it and stop it."""
_READ_ONLY = "\n[The workspace was read-only. If it was meant to change something, call again with outside=true.]"


@dataclass(frozen=True)
class Rehearsal:
    outcome: Outcome | None = None
    """There is an outcome only if the command needed nothing more, so that it need not run again."""
    obstacle: str | None = None
    overwritten: list[Path] = field(default_factory=list)


async def rehearse(call: Call, tool: RunCommand, cell: Cell) -> Rehearsal:
    context = call.context
    held_back: list[str] = []

    def show(text: str = "") -> None:
        held_back.append(text)
        if call.started_at is not None and (unshown := "".join(held_back)):
            held_back.clear()
            context.show_output(unshown)

    own = replace(context, show_output=show)
    running = asyncio.create_task(tool.run_in(own, cell))
    deadline = asyncio.get_running_loop().time() + _UNSEEN_SECONDS
    try:
        while not (await asyncio.wait([running], timeout=_LOOK_EVERY_SECONDS))[0]:
            if _does_more_than_read(cell):
                return Rehearsal()
            if asyncio.get_running_loop().time() > deadline:
                call.start()
                show()
    finally:
        running.cancel()
        await to_the_end(asyncio.wait([running]))
        context.partial_output = own.partial_output
    rehearsal = await asyncio.to_thread(_judged, running.result(), tool.command, cell)
    if rehearsal.outcome:
        call.start()
        show()
    return rehearsal


def _does_more_than_read(cell: Cell) -> bool:
    """Under a standing answer it runs to its end, because only that tells all that it would overwrite."""
    return cell.access == Access.TRY and (cell.has_written_files() or cell.has_reached_out())


def _judged(outcome: Outcome, command: str, cell: Cell) -> Rehearsal:
    obstacle = cell.obstacle(command, outcome.content, has_failed=outcome.is_error)
    if not cell.overlays and walls.refused_write(outcome.content, has_failed=True):
        obstacle = "writes to the workspace"
    # A later command that runs outside would not find what this one has left in /tmp.
    has_left_files = cell.access == Access.TRY and cell.has_left_temporary_files()
    has_written = cell.has_written_files() or cell.has_changed_git()
    if obstacle or has_left_files or has_written or cell.has_left_processes or _does_more_than_read(cell):
        return Rehearsal(None, obstacle, cell.overwritten())
    return Rehearsal(outcome.followed_by(cell.remarks(command) + ("" if cell.overlays else _READ_ONLY)))
