"""Takes the steps of a request one by one, and presents them to the loop as ordinary replies with ordinary calls."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace

from agent_ls.agent.compaction import Compactor
from agent_ls.agent.driver import Driver, GaveUp, NoStepFor
from agent_ls.agent.effects import Effects
from agent_ls.agent.run import Run
from agent_ls.errors import ToolError
from agent_ls.guided import answering, commands, creating, editing, files, renaming, repairing
from agent_ls.guided.looping import LoopCheck
from agent_ls.guided.model import GuidedModel
from agent_ls.guided.replies import Replies
from agent_ls.guided.steps import Kind, Step
from agent_ls.guided.understanding import understand
from agent_ls.guided.work import GiveUp, NoStep, Unanswered, Work
from agent_ls.ports import Decoder, Finish, Parts
from agent_ls.tools.edit_file import EditFile

_HANDLERS: dict[Kind, Callable[[Work, Step], Awaitable[None]]] = {
    Kind.ANSWER: answering.answer,
    Kind.CHAT: answering.chat,
    Kind.WAIT: answering.wait,
    Kind.CONDITION: answering.leave_the_condition,
    Kind.UNDO: answering.point_to_undo,
    Kind.OTHER: answering.decline,
    Kind.EDIT: editing.edit,
    Kind.CREATE: creating.create,
    Kind.TOUCH: creating.create,
    Kind.RENAME: renaming.rename,
    Kind.DELETE: files.delete,
    Kind.MOVE: files.move,
    Kind.COPY: files.copy,
    Kind.IGNORE: files.ignore,
    Kind.RUN: commands.run,
    Kind.PASS: repairing.repair,
}


class GuidedDriver(Driver):
    """The steps run as one task, which waits at each call until the loop has carried it out."""

    def __init__(self, run: Run, decoder: Decoder, check: LoopCheck | None, *, can_hand_over: bool) -> None:
        self._run, self._check = run, check
        self._can_hand_over = can_hand_over
        self._model = GuidedModel(run, decoder)
        self._replies = Replies()
        self._task: asyncio.Task[None] | None = None

    async def make_room(self) -> None:
        if self._task is None:  # The steps read the history once, when they begin.
            await Compactor(self._run).make_room()

    async def step(self) -> Parts:
        self._task = self._task or asyncio.create_task(self._work())
        async with aclosing(self._replies.next_reply()) as parts:
            async for part in parts:
                if self._task.done():
                    self._task.result()  # It raises what has gone wrong there.
                yield replace(part, usage=self._model.take_usage()) if isinstance(part, Finish) else part

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    async def _work(self) -> None:
        finish = Finish()
        try:
            work = await Work.begin(self._run, self._model, self._replies, self._check)
            await _take_steps(work, await _steps_for(work))
            finish = work.finish
        except Unanswered as question:
            self._replies.say(str(question))
            # A workflow must not take a question for finished work.
            finish = GaveUp() if self._run.turn.command else Finish()
        except (GiveUp, ToolError) as ending:
            if isinstance(ending, NoStep) and self._can_hand_over and not Effects.of(self._run.history).has_acted:
                finish = NoStepFor(explanation=str(ending))
            else:
                self._replies.say(ending.problem if isinstance(ending, ToolError) else str(ending))
                finish = GaveUp()
        finally:
            self._replies.end(finish)


async def _steps_for(work: Work) -> list[Step]:
    info = (await work.run.model()).info
    if info.is_tiny:
        if not work.request.previous:
            work.run.turn.warn(f"{info.name} is too small to work on files, so it only chats.")
        return [Step(Kind.CHAT)]
    if work.check and work.check.is_failing:
        return [Step(Kind.PASS, subject=work.check.command)]
    if await answering.use_another_tool(work):
        return []
    work.request, steps = await understand(work.model, work.project, work.request)
    return await asyncio.to_thread(commands.with_evidence_of_failure, steps, work)


async def _take_steps(work: Work, steps: list[Step]) -> None:
    """A step may count on the one before it, so the first that fails ends the work."""
    if any(step.changes_files for step in steps) and EditFile.name not in work.run.tools:
        raise GiveUp("I cannot do that: agent-ls was started with --no-fs-write.")
    for number, step in enumerate(steps, 1):
        try:
            await _HANDLERS[step.kind](work, step)
        except (GiveUp, Unanswered) as ending:
            if steps[number:]:
                left = " ".join(each.description for each in steps[number:])
                ending.args = (f"{ending}\n\nThis is not done either: {left}",)
            raise
