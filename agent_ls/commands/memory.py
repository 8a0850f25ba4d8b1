"""Commands for the project's memory."""

from typing import get_args

from agent_ls.agent.turn import Turn
from agent_ls.commands.registry import command
from agent_ls.errors import UsageError
from agent_ls.sessions import remembering
from agent_ls.sessions.session import Session
from agent_ls.store.memory import Kind
from agent_ls.wording import columns

_KINDS: tuple[Kind, ...] = get_args(Kind)


@command("remember", "[decision:|constraint:] text", immediate=True)
async def remember(session: Session, turn: Turn, argument: str) -> None:
    """Keep a decision, a constraint or a fact for this project."""
    word, _, rest = argument.partition(":")
    kind = next((each for each in _KINDS if each == word.strip().lower()), None)
    text = " ".join((rest if kind else argument).split())
    if not text:
        raise UsageError("Say what to remember, as in /remember constraint: no new dependencies.")
    turn.answer(remembering.remember(session, kind or "knowledge", text))


@command("memory", "[remove id]", immediate=True)
async def memory(session: Session, turn: Turn, argument: str) -> None:
    """List what is remembered for this project, or remove entries."""
    memos, warnings = session.runtime.memory.read()
    for warning in warnings:
        turn.warn(warning)
    verb, *ids = argument.lower().replace(",", " ").split() or ["list"]
    by_id = {str(memo.id): memo for memo in memos}
    if verb == "add":
        await remember(session, turn, argument[len(verb) :].strip())
    elif verb == "list":
        rows = columns([[name, memo.kind, memo.text] for name, memo in by_id.items()])
        turn.answer(
            f"{rows}\n/memory remove ID removes one." if rows else "Nothing is remembered. /remember adds to it."
        )
    elif verb not in ("remove", "forget", "delete", "rm") or not ids:
        raise UsageError("Give /memory to list the entries, or /memory remove ID.")
    elif unknown := [each for each in ids if each not in by_id]:
        raise UsageError(f"There is no entry {unknown[0]!r}, so nothing was removed. /memory lists them.")
    else:
        gone = [by_id[each] for each in dict.fromkeys(ids)]
        session.runtime.memory.remove(gone)
        remembering.tell_of_memory(session, "\n".join(f"This no longer holds: {memo.text}" for memo in gone))
        turn.answer("\n".join(f"Removed {memo.id}: {memo.text}" for memo in gone))
