"""Presents the guided steps to the turn loop as ordinary replies with ordinary calls."""

import asyncio
from dataclasses import replace

from agent_ls.agent.drivers import GaveUp, NoStepFor
from agent_ls.agent.effects import Effects
from agent_ls.agent.guided import answering, chores, creating, deleting, editing, renaming, running, usage
from agent_ls.agent.guided.intent import Intent, judge
from agent_ls.agent.guided.orders import Orders
from agent_ls.agent.guided.voice import Voice
from agent_ls.agent.guided.work import GiveUp, NoStep, Work
from agent_ls.agent.turn import Turn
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


class GuidedDriver:
    """The steps run as one task, which waits at each call until the loop has carried it out."""

    sends_history = False

    def __init__(self, turn: Turn, decoder: Decoder, *, can_hand_over: bool) -> None:
        self._turn, self._voice = turn, Voice.of(turn, decoder)
        self._steps: asyncio.Task[None] | None = None
        self._can_hand_over = can_hand_over
        self._ending = Finish()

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
        turn = self._turn
        try:
            work = await Work.begin(turn, self._voice)
            info = (await turn.model()).info
            if (info.parameter_count or 0) < MIN_WORKING_PARAMETERS:
                if not work.request.previous:
                    turn.warn(f"{info.name} is too small to work on files, so it only chats.")
                await answering.chat(work)
            elif turn.session.terms.check_fails:
                await running.fix_tests(work)
            elif not (await chores.do_one(work) or await answering.use_another_tool(work)):
                await _STEPS[await intent_of(work)](work)
        except GiveUp as ending:
            if isinstance(ending, NoStep) and self._can_hand_over and not Effects.of(turn.session.history).has_acted:
                self._ending = NoStepFor(explanation=str(ending))
            else:
                self._ending = GaveUp()
                self._voice.say(str(ending))
        finally:
            self._voice.parts.put_nowait(None)


async def intent_of(work: Work) -> Intent:
    request = work.request
    intent = await judge(work.voice, request)
    if intent in (Intent.DELETE, Intent.RENAME) and Orders.of(request).muses:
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
