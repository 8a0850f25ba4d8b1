"""The file that is a loop's only memory."""

import hashlib
from contextlib import suppress

from agent_ls.agent.calls.running import run_own_call
from agent_ls.agent.run import Run
from agent_ls.guided.looping import LOOP_FILE
from agent_ls.permissions.needs import Category
from agent_ls.sessions.runtime import Runtime
from agent_ls.store.home import make_private_folder
from agent_ls.tools.base import ChangingTool, ToolContext
from agent_ls.workspace.change import Change
from agent_ls.workspace.disk import Content
from agent_ls.workspace.text import TextFile


class _LoopFileTool(ChangingTool):
    category = Category.FILESYSTEM_WRITE
    call_kind = "edit"

    @property
    def subject(self) -> str:
        return LOOP_FILE


class Note(_LoopFileTool):
    name = "take_note"

    text: str

    async def propose(self, context: ToolContext) -> Change:
        workspace = context.workspace
        path = workspace.roots.resolve(LOOP_FILE)
        if await workspace.read(path) is None:
            return Change.of(path, None, Content.of(TextFile.of(self.text)))
        before, text = await workspace.read_text(path)
        return Change.of(path, before, before.with_text(f"{text}\n{self.text}" if text else self.text))


class _Clear(_LoopFileTool):
    name = "clear_notes"

    deletes: bool

    async def propose(self, context: ToolContext) -> Change:
        path = context.workspace.roots.resolve(LOOP_FILE)
        before, _ = await context.workspace.read_text(path)
        return Change.of(path, before, None if self.deletes else before.with_text(""))


async def clear_notes_of_another_task(run: Run, runtime: Runtime, task: str) -> None:
    """The same task goes on from its notes. /undo brings cleared ones back."""
    notes = await run.workspace.read(run.workspace.roots.resolve(LOOP_FILE))
    is_same_task = _swap_last_task(runtime, task)
    if notes and notes.text and not is_same_task:
        run.turn.say(f"{LOOP_FILE} is from another task, so this one starts without it.")
        await run_own_call(run, _Clear(deletes=not run.guards_files))  # Or deleting it would ask.


def _swap_last_task(runtime: Runtime, task: str) -> bool:
    """Stores which task the notes are now about, and returns whether they were before."""
    digest = hashlib.sha256(" ".join(task.split()).encode()).hexdigest()
    was_the_same = False
    with suppress(OSError):
        folder = runtime.scratch.folder("loop") if runtime.settings.no_save else runtime.home.project(runtime.project)
        make_private_folder(folder)
        file = folder / "loop-task"
        was_the_same = file.exists() and file.read_text("latin-1") == digest
        file.write_text(digest)
    return was_the_same
