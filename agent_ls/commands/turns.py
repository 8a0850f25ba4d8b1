"""Commands that stop, repeat, take back or condense turns."""

import asyncio

from agent_ls.agent import loop
from agent_ls.agent.asking import now
from agent_ls.agent.changes import Undo, as_diff, changes_in_place, changes_made
from agent_ls.agent.compaction import compact_all
from agent_ls.agent.history import Reply, Summary
from agent_ls.agent.terms import CHECK_TOOL
from agent_ls.agent.turn import Turn
from agent_ls.cancelling import to_the_end
from agent_ls.commands.registry import command
from agent_ls.errors import ModelError, UsageError
from agent_ls.protocol.base import StopReason
from agent_ls.protocol.events import Entry, Notice, Rewound, TurnStarted, UserMessage
from agent_ls.protocol.log import turn_holding
from agent_ls.wording import one_line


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
    if answer and await changes_made(turn.session.conversation, question.seq):
        turn.warn("The files that the last answer changed stay as they are. /undo takes back both answers.")
    return await loop.answer(turn)


def _workflow_of(entries: list[Entry]) -> str | None:
    started = entries[0].event
    return started.command if isinstance(started, TurnStarted) and started.command != "retry" else None


@command("undo", "[skip]")
async def undo(turn: Turn, argument: str) -> None:
    """Take back the last turn: its file changes and its messages."""
    if argument.lower() not in ("", "skip"):
        raise UsageError("Give /undo, or /undo skip to leave out the files that have changed since.")
    if (question := turn.session.history.last_question) is None:
        turn.say("There is no turn to undo.")
        return
    entries = turn_holding(turn.session.conversation.entries, question.first_seq)  # A loop asks many times in one.
    plan = await Undo.plan(turn.workspace, await changes_made(turn.session.conversation, entries[0].seq))
    refused = ", ".join(map(turn.workspace.roots.name, plan.refused))
    if refused and not argument:
        raise UsageError(f"Nothing was undone. Changed since that turn: {refused}. /undo skip takes back the rest.")
    await to_the_end(_undo(turn, entries, plan))
    if refused:
        turn.warn(f"Left as they are: {refused}.")


async def _undo(turn: Turn, undone: list[Entry], plan: Undo) -> None:
    await plan.apply(turn.session.conversation.copies)
    entries, roots = turn.session.conversation.entries, turn.workspace.roots
    asked = next((entry.event.text for entry in undone if isinstance(entry.event, UserMessage | TurnStarted)), "")
    turn.emit(Rewound(to_seq=undone[0].seq, reason="undo"))
    lines = [f'Took back "{one_line(asked, 60)}".']
    lines += [f"{'Restored' if exists else 'Removed'} {roots.name(path)}." for path, exists in plan.effects.items()]
    if "run_command" in turn.runtime.tools or any(
        entry.event.type == "tool_started" and entry.event.tool in ("run_command", CHECK_TOOL) for entry in entries
    ):
        lines.append("The effects of commands are not covered.")
    turn.say("\n".join(lines))


@command("diff", immediate=True)
async def diff(turn: Turn, argument: str) -> None:
    """Show all that this conversation has changed, commands' effects aside."""
    changes = await changes_in_place(turn.session.conversation, turn.workspace)
    text = await asyncio.to_thread(as_diff, changes, turn.workspace.roots)
    turn.emit(Notice(text=text, syntax="diff") if text else Notice(text="This conversation leaves no file changed."))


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
