"""Adds to a project's memory, and lets the model know."""

from agent_ls.agent.instructions import as_reminder
from agent_ls.errors import UsageError
from agent_ls.sessions.session import Session
from agent_ls.store.memory import Kind


def remember(session: Session, kind: Kind, text: str) -> str:
    """Returns a sentence that tells the user what was done."""
    if session.runtime.settings.no_save:
        raise UsageError("--no-save stores nothing, so this cannot be remembered.")
    memo = session.runtime.memory.add(kind, text)
    tell_of_memory(session, as_reminder([memo]))
    return f"Remembered as {memo.id} ({memo.kind})."


def tell_of_memory(session: Session, news: str) -> None:
    if session.history.items or session.turns.running:
        session.system.news.append(news)
    else:  # The model has not read its prompt yet, so that may still change.
        session.system.instructions = session.runtime.system_prompt().instructions
