"""Commands that stop, repeat or condense turns."""

from agent_ls.agent import loop
from agent_ls.agent.asking import now
from agent_ls.agent.changes import changes_made
from agent_ls.agent.compaction import compact_all
from agent_ls.agent.history import Reply, Summary
from agent_ls.agent.turn import Turn
from agent_ls.commands.registry import command
from agent_ls.errors import ModelError, UsageError
from agent_ls.protocol.base import StopReason
from agent_ls.protocol.events import Entry, Rewound, TurnStarted
from agent_ls.protocol.log import turn_holding


@command("abort", immediate=True)
async def abort(turn: Turn, argument: str) -> None:
    """End the running turn before its next step."""
    session = turn.session
    if session.turn is None:
        turn.say("No turn is running.")
    elif session.pending_approvals or session.pending_asks:  # It is between two steps already.
        session.turn.cancel()
    else:
        session.turn.abort()
        turn.say("The turn ends before its next step.")


@command("retry")
async def retry(turn: Turn, argument: str) -> StopReason | None:
    """Ask the last question again, with its answer removed."""
    history = turn.session.history
    if (question := history.last_question) is None:
        turn.say("There is no question to ask again yet.")
        return None
    if workflow := _workflow_of(turn_holding(turn.session.conversation.entries, question.first_seq)):
        raise UsageError(
            f"The last answer was part of /{workflow}, whose limits a retry would not keep. Give it again."
        )
    answer = [item for item in history.whole if isinstance(item, Reply) and item.seq > question.seq]
    if question not in history.items:  # It lives on in the summary only, which stays as it is.
        turn.emit(question.asked.model_copy(update={"sent_at": now(), "repeats": question.first_seq}))
    elif answer:
        turn.emit(Rewound(to_seq=answer[0].first_seq, reason="retry"))
    if answer and changes_made(turn.session.conversation, question.seq):
        turn.warn("The files that the last answer changed stay as they are. /undo takes back both answers.")
    return await loop.answer(turn)


def _workflow_of(entries: list[Entry]) -> str | None:
    started = entries[0].event
    return started.command if isinstance(started, TurnStarted) and started.command != "retry" else None


@command("compact", "[focus]")
async def compact(turn: Turn, focus: str) -> None:
    """Replace the history by a summary, to make room."""
    if all(isinstance(item, Summary) for item in turn.session.history.items):
        turn.say("There is nothing new to summarise.")
        return
    await turn.model()
    try:
        await compact_all(turn, focus)
    except ModelError as error:
        raise ModelError(f"{error} The history is unchanged.") from error
