"""Commands that put another conversation into the session."""

from collections.abc import Mapping
from datetime import datetime

from agent_ls.agent.turn import Turn
from agent_ls.commands.registry import command
from agent_ls.errors import UsageError
from agent_ls.ports import NobodyToAsk
from agent_ls.protocol.methods import SessionInfo
from agent_ls.sessions.finding import find_conversation, holder_of
from agent_ls.sessions.session import Session
from agent_ls.wording import columns, plural

MAX_LISTED = 30
MAX_OFFERED = 15


async def _stored(session: Session) -> Mapping[str, str]:
    return {info.session_id: info.title for info in session.runtime.store.list()}


@command("reset", aliases=("new",))
async def reset(session: Session, turn: Turn, argument: str) -> None:
    """Start a fresh conversation. The mode and the standing answers stay."""
    old = session.conversation
    way_back = f" /resume {old.id} goes back." if old.is_stored else ""
    session.switch_to(session.runtime.open_conversation(), turn)
    turn.answer(f"Started a new conversation.{way_back}")


@command("clear")
async def clear(session: Session, turn: Turn, argument: str) -> None:
    """Do what /reset does. A terminal wipes its screen too."""
    await reset(session, turn, argument)


@command("sessions", "[all]", immediate=True)
async def sessions(session: Session, turn: Turn, argument: str) -> None:
    """List this workspace's stored conversations."""
    stored = session.runtime.store.list()
    shown = stored if argument else stored[:MAX_LISTED]
    rows = [
        [
            info.session_id,
            _when(info),
            info.title + (" (this one)" if info.session_id == session.conversation.id else ""),
        ]
        for info in shown
    ]
    more = f" /sessions all lists {len(stored) - len(shown):,} more." if len(shown) < len(stored) else ""
    turn.answer(f"{columns(rows)}\n/resume ID continues one.{more}" if rows else "No conversation is stored here yet.")


@command("resume", "[id|last]", choices=_stored)
async def resume(session: Session, turn: Turn, argument: str) -> None:
    """Continue a stored conversation. Alone, it lets you pick one."""
    runtime = session.runtime
    argument = argument or await _picked(session, turn)
    if not argument:
        return
    others = [name for name in await _stored(session) if name != session.conversation.id]
    if others and argument.lower() == "last":
        argument = others[0]
    wanted = find_conversation(session.peers, runtime.store, argument)
    holder = holder_of(session.peers, wanted)
    if holder is session:
        turn.answer("This is that conversation already.")
        return
    if holder and holder.turns.running:
        raise UsageError(f"Conversation {wanted} is in the middle of a turn. /fork {wanted} continues in a copy.")
    if holder:
        session.peers.remove(holder)
    session.switch_to(
        holder.conversation if holder else runtime.open_conversation(wanted), turn, copy_to_transcript=False
    )
    turn.answer(f"Resumed conversation {wanted}, with {plural(session.history.question_count, 'question')}.")


async def _picked(session: Session, turn: Turn) -> str:
    stored = [info for info in session.runtime.store.list() if info.session_id != session.conversation.id]
    if not stored:
        turn.answer("No other conversation is stored here yet.")
        return ""
    offered = {
        f"{_when(info)}  {info.title}  ({info.session_id[-4:]})": info.session_id for info in stored[:MAX_OFFERED]
    }
    try:
        answer = await turn.ask("Which conversation do you want to continue?", list(offered)) or ""
    except NobodyToAsk:
        raise UsageError("Give it as /resume ID or /resume last. /sessions lists the ids.") from None
    return offered.get(answer, answer)


def _when(info: SessionInfo) -> str:
    return f"{datetime.fromisoformat(info.updated_at).astimezone():%Y-%m-%d %H:%M}"


@command("fork", "[id|last]", choices=_stored)
async def fork(session: Session, turn: Turn, argument: str) -> None:
    """Continue in a copy of this conversation, or of a stored one."""
    runtime, current = session.runtime, session.conversation
    if not (argument or current.is_stored):
        raise UsageError("This conversation is not stored, so there is nothing to copy.")
    wanted = runtime.store.find(argument or current.id)
    session.switch_to(runtime.open_conversation(wanted, fork=True), turn)
    turn.answer(f"This is now a copy of conversation {wanted}.")
