"""Runs a subagent: the same loop, with a history of its own and tools that only read."""

from collections.abc import Callable
from dataclasses import replace

from agent_ls.agent import asking, loop
from agent_ls.agent.calls.approval import Denied
from agent_ls.agent.conversation import Conversation
from agent_ls.agent.driver import Driver
from agent_ls.agent.native import NativeDriver
from agent_ls.agent.prompts import prompt
from agent_ls.agent.run import Run
from agent_ls.errors import ModelError, ToolError
from agent_ls.protocol.events import (
    ApprovalResolved,
    Compacted,
    Event,
    Notice,
    ReplyEnded,
    SideUsage,
    ToolStarted,
    UserMessage,
)
from agent_ls.protocol.parts import TextPart
from agent_ls.sessions.masking import masked
from agent_ls.tools import reading_only
from agent_ls.tools.base import Outcome
from agent_ls.tools.long_output import head_and_tail
from agent_ls.tools.task import Task
from agent_ls.wording import one_line, plural

_LAST_CALL = "You have no more steps. Without a call, answer now with what you have found, and say what is left open."


async def delegate(parent: Run, task: str, show: Callable[[str], None]) -> Outcome:
    run = _run_for(parent, show)
    try:
        await asking.record_question(run, task, instructions=[TextPart(text=prompt("task"))])
        ending = await loop.work(run)
        if ending.reason == "max_turn_requests":
            run.turn.emit(UserMessage(text=_LAST_CALL, automatic=True))
            ending = await loop.work(replace(run, max_steps=1))
    except ModelError as error:
        raise ToolError(f"The subagent failed. {error}") from error
    if ending.reason == "cancelled":
        raise Denied("The user stopped the turn.", stops_turn=True)
    if not ending.last_words.strip():
        raise ToolError("The subagent ended without an answer.", "Give it a narrower task, or look yourself.")
    answer = head_and_tail(ending.last_words.strip(), parent.output_limit, parent.scratch)
    cut = "\n[The answer was cut off at the model's token limit.]" if ending.reason == "max_tokens" else ""
    return Outcome(answer + cut, headline=f"Answered after {plural(len(run.history.call_ids), 'call')}.")


def _run_for(parent: Run, show: Callable[[str], None]) -> Run:
    conversation = Conversation(parent.conversation.id, None, parent.conversation.copies)

    def emit(event: Event, turn_id: str) -> None:
        conversation.append(masked(event, parent.secrets), turn_id)
        if isinstance(event, ToolStarted):
            show(f"{one_line(event.summary, 200)}\n")
        elif isinstance(event, ReplyEnded | Compacted) and event.usage:
            parent.turn.emit(SideUsage(usage=event.usage))
        elif isinstance(event, ApprovalResolved) or (isinstance(event, Notice) and event.level != "info"):
            parent.turn.emit(event)

    async def start_driver(run: Run) -> Driver:
        return NativeDriver(run, await run.model())

    return replace(
        parent,
        turn=parent.turn.aside(emit),
        conversation=conversation,
        start_driver=start_driver,
        system=replace(parent.system, news=[]),
        tools={name: tool for name, tool in reading_only(parent.tools).items() if tool is not Task},
        take_steering=None,
    )
