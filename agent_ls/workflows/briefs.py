"""The stored briefs."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agent_ls.errors import StoreError, UsageError, os_errors_as
from agent_ls.protocol.base import well_formed
from agent_ls.protocol.events import AskResolved, Entry, RunEnded, TextDelta, ToolResult, TurnStarted, UserMessage
from agent_ls.protocol.log import bare_commands, standing
from agent_ls.sessions.session import Session
from agent_ls.settings import read_user_text
from agent_ls.store.home import Home, make_private_folder
from agent_ls.store.transcript_format import is_a_transcript
from agent_ls.wording import shortened
from agent_ls.workflows.brief import GRANTABLE, Brief, grantable
from agent_ls.workflows.brief_format import MAX_CHARACTERS, parse, render
from agent_ls.workflows.learning import PROFILE, profile_file
from agent_ls.workspace import disk


def names(home: Home) -> list[str]:
    return sorted(path.stem for path in home.briefs.glob("*.md"))


def find(home: Home, wanted: str, folder: Path) -> Path:
    """Finds a brief by its name, or by a path from this folder. A workspace's file cannot shadow a stored one."""
    by_case = {name.lower(): name for name in names(home)}
    stem = re.sub(r"(?i)\.md$", "", wanted)
    stored = [home.briefs / f"{name}.md" for name in (stem, by_case.get(stem.lower())) if name and "/" not in name]
    for path in (*stored, *(folder / os.path.expanduser(name) for name in (wanted, f"{wanted}.md"))):
        if os.path.isfile(path):
            return path
    known = f"The stored ones are: {', '.join(by_case.values())}." if by_case else "/save --brief stores one."
    raise UsageError(f"There is no brief {wanted!r}. {known}")


def load(path: Path) -> tuple[Brief, list[str]]:
    text = read_user_text(path, "the brief")
    if is_a_transcript(text):
        raise UsageError(f"{path} is a transcript, and no brief. /load opens it, and /save --brief makes a brief.")
    return parse(text, str(path))


def save(home: Home, name: str, text: str) -> Path:
    """Stores a brief, but never over another one."""
    name = re.sub(r"(?i)\.md$", "", name)
    if not re.fullmatch(r"\w[\w .-]{0,80}", name):
        raise UsageError(f"A brief's name is made of letters, digits, spaces, dots and hyphens, unlike {name!r}.")
    path, content = home.briefs / f"{name}.md", disk.Content(well_formed(text).encode(), mode=0o600)
    with os_errors_as(StoreError, f"Cannot write {path}"):
        if (existing := disk.read(path)) and existing.data != content.data:
            raise UsageError(f"{path} exists already, so nothing was saved. Give another name.")
        make_private_folder(home.briefs)
        disk.write(path, content)
    return path


def has_just_planned(session: Session) -> bool:
    """Says whether the conversation's last turn made a plan, and ran it."""
    entries = _conversing(session)
    last_turn = [entry.event for entry in entries if entry.turn_id == entries[-1].turn_id]
    is_a_plan = any(isinstance(event, TurnStarted) and event.command == "plan" for event in last_turn)
    return is_a_plan and any(isinstance(event, RunEnded) for event in last_turn)


def of_conversation(session: Session) -> str:
    """Gives the brief that has just run, or else one that asks for all that the user has asked for."""
    entries = _conversing(session)
    events = [entry.event for entry in entries]
    for entry in reversed(entries):
        if isinstance(entry.event, RunEnded) and entry.turn_id == entries[-1].turn_id:
            return entry.event.brief
    asked = (event.text for event in events if isinstance(event, UserMessage) and not event.automatic)
    objective = "\n\n".join(dict.fromkeys(asked))
    has_changed = any(isinstance(event, ToolResult) and event.changes for event in events)
    authorized = grantable(GRANTABLE if has_changed else ())
    return render(Brief(objective, authorized=tuple(map(str, authorized)), **origin(session)))


def origin(session: Session) -> dict[str, Any]:
    """Gives the fields that say where a brief comes from."""
    runtime = session.runtime
    return {
        "project": runtime.project,
        "learned_profile": PROFILE if os.path.exists(profile_file(runtime.home, runtime.project).path) else None,
        "conversation_id": session.conversation.id,
        "conversation": _quotation(_conversing(session)),
    }


def _conversing(session: Session) -> list[Entry]:
    entries = standing(session.conversation.entries)
    commands = bare_commands(entries)
    return [entry for entry in entries if entry.turn_id not in commands]


def _quotation(entries: Sequence[Entry]) -> str:
    said = []
    for event in (entry.event for entry in entries):
        if isinstance(event, TurnStarted):
            said += [f"User: {event.text}"]
        elif isinstance(event, TextDelta) and event.text.strip():
            said += [f"Agent: {event.text.strip()}"]
        elif isinstance(event, AskResolved) and event.answer:
            said += [f"Agent: {event.markdown}", f"User: {event.answer}"]
    return shortened("\n\n".join(said), MAX_CHARACTERS // 10)
