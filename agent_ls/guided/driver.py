"""Presents the guided steps to the turn loop as ordinary replies with ordinary calls."""

import asyncio
from dataclasses import replace

from agent_ls.agent.compaction import Compactor
from agent_ls.agent.driver import Driver, GaveUp, NoStepFor
from agent_ls.agent.effects import Effects
from agent_ls.agent.run import Run
from agent_ls.guided import answering, chores, creating, deleting, editing, renaming, running, usage
from agent_ls.guided.intent import Intent, judge
from agent_ls.guided.looping import LoopCheck
from agent_ls.guided.orders import Orders
from agent_ls.guided.voice import Voice
from agent_ls.guided.work import GiveUp, NoStep, Work
from agent_ls.ports import Decoder, Finish, Parts
from agent_ls.protocol.events import ToolCall

MIN_WORKING_PARAMETERS = 300_000_000

_STEPS = {
    Intent.EDIT: editing.edit,
    Intent.CREATE: creating.create,
    Intent.RENAME: renaming.rename,
    Intent.DELETE: deleting.delete,
    Intent.RUN: running.run,
    Intent.FIX_TESTS: running.fix_tests,
    Intent.EXPLAIN: usage.answer,
    Intent.CHAT: answering.chat,
}


class GuidedDriver(Driver):
    """The steps run as one task, which waits at each call until the loop has carried it out."""

    def __init__(self, run: Run, decoder: Decoder, check: LoopCheck | None, *, can_hand_over: bool) -> None:
        self._run, self._check = run, check
        self._voice = Voice.of(run, decoder)
        self._steps: asyncio.Task[None] | None = None
        self._can_hand_over = can_hand_over
        self._ending = Finish()

    async def make_room(self) -> None:
        if self._steps is None:  # The steps read the history once, when they begin.
            await Compactor(self._run).make_room()

    async def step(self) -> Parts:
        voice = self._voice
        self._steps = self._steps or asyncio.create_task(self._walk())
        voice.resumed.set()
        while part := await voice.parts.get():
            yield part
            if isinstance(part, ToolCall):
                break
        else:
            await self._steps
        yield replace(self._ending, reason="max_tokens" if voice.cut_off else "end_turn", usage=voice.end_reply())

    def close(self) -> None:
        if self._steps:
            self._steps.cancel()

    async def _walk(self) -> None:
        run = self._run
        try:
            work = await Work.begin(run, self._voice, self._check)
            info = (await run.model()).info
            if (info.parameter_count or 0) < MIN_WORKING_PARAMETERS:
                if not work.request.previous:
                    run.turn.warn(f"{info.name} is too small to work on files, so it only chats.")
                await answering.chat(work)
            elif self._check and self._check.is_failing:
                await running.fix_tests(work)
            elif not (await chores.do_one(work) or await answering.use_another_tool(work)):
                await _STEPS[await intent_of(work)](work)
        except GiveUp as ending:
            if isinstance(ending, NoStep) and self._can_hand_over and not Effects.of(run.history).has_acted:
                self._ending = NoStepFor(explanation=str(ending))
            else:
                self._ending = GaveUp()
                self._voice.say(str(ending))
        finally:
            self._voice.parts.put_nowait(None)


async def intent_of(work: Work) -> Intent:
    request = work.request
    intent = await judge(work.voice, request)
    if intent in (Intent.DELETE, Intent.RENAME) and Orders.of(request).only_wonders:
        return Intent.EXPLAIN
    if intent == Intent.FIX:
        work.request = replace(request, reports_a_bug=True)
        return Intent.EDIT
    if intent != Intent.SAME or not request.previous:
        return intent
    work.request = replace(request, follows_up=True)
    kinds = {change.kind for change in request.previous.changes}
    if kinds == {"delete"} and request.named:
        return Intent.DELETE
    return Intent.CREATE if request.unknown and "create" in kinds else Intent.EDIT if kinds else Intent.EXPLAIN
