"""Commands that stop, repeat or condense turns."""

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
from agent_ls.sessions import answering
from agent_ls.sessions.runs import new_run, run_with_all_tools
from agent_ls.sessions.session import Session


@command("abort", immediate=True)
async def abort(session: Session, turn: Turn, argument: str) -> None:
    """End the running turn before its next step."""
    running = session.turns.running
    if running is None:
        turn.answer("No turn is running.")
    elif session.connection.pending_approvals or session.connection.pending_asks:
        session.turns.cancel()  # It would wait for the answer, and never reach its next step.
    else:
        running.abort()
        turn.answer("The turn ends before its next step.")


@command("retry")
async def retry(session: Session, turn: Turn, argument: str) -> StopReason | None:
    """Ask the last question again, with its answer removed."""
    history = session.history
    question = history.last_question
    if question is None:
        turn.answer("There is no question to ask again yet.")
        return None
    if workflow := _workflow_of(turn_holding(session.conversation.entries, question.first_seq)):
        raise UsageError(
            f"The last answer was part of /{workflow}, whose limits a retry would not keep. Give it again."
        )
    answer = [item for item in history.whole if isinstance(item, Reply) and item.seq > question.seq]
    if question not in history.items:  # It lives on in the summary only, which stays as it is.
        turn.emit(question.asked.model_copy(update={"sent_at": now(), "repeats": question.first_seq}))
    elif answer:
        turn.emit(Rewound(to_seq=answer[0].first_seq, reason="retry"))
    if answer and changes_made(session.conversation, question.seq):
        turn.warn("The files that the last answer changed stay as they are. /undo takes back both answers.")
    return await answering.answer(await run_with_all_tools(session, turn))


def _workflow_of(entries: list[Entry]) -> str | None:
    started = entries[0].event
    return started.command if isinstance(started, TurnStarted) and started.command != "retry" else None


@command("compact", "[focus]")
async def compact(session: Session, turn: Turn, focus: str) -> None:
    """Replace the history by a summary, to make room."""
    if all(isinstance(item, Summary) for item in session.history.items):
        turn.answer("There is nothing new to summarise.")
        return
    run = new_run(session, turn)
    await run.model()
    try:
        turn.answer(await compact_all(run, focus))
    except ModelError as error:
        raise ModelError(f"{error} The history is unchanged.") from error
