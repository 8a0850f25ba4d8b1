"""Finds a conversation, which may be open in a session without having been stored."""

from collections.abc import Sequence

from agent_ls.sessions.session import Session
from agent_ls.store.sessions import SessionStore


def holder_of(sessions: Sequence[Session], conversation_id: str) -> Session | None:
    return next((session for session in sessions if session.conversation.id == conversation_id), None)


def find_conversation(sessions: Sequence[Session], store: SessionStore, wanted: str) -> str:
    return wanted if holder_of(sessions, wanted) else store.find(wanted)
