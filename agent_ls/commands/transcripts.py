"""Commands that save a conversation as Markdown, and load one."""

import asyncio
import re
import shlex
from datetime import datetime

from agent_ls.agent.code_blocks import code_blocks
from agent_ls.agent.conversation import Conversation
from agent_ls.agent.turn import Turn, new_id
from agent_ls.commands.registry import command
from agent_ls.errors import UsageError
from agent_ls.protocol.events import Event, ReplyEnded, TextDelta, TurnEnded, TurnStarted, UserMessage
from agent_ls.protocol.log import bare_commands, standing
from agent_ls.protocol.parts import AttachmentsPart, MessagePart
from agent_ls.sessions.session import Session
from agent_ls.settings import database_path
from agent_ls.store import transcripts
from agent_ls.store.transcript_format import Exchange, TranscriptRenderer, parse, title
from agent_ls.wording import plural


@command("save", "[--brief|--transcript] [name]", immediate=True)
async def save(session: Session, turn: Turn, argument: str) -> None:
    """Save a Markdown transcript, or a brief. Right after a plan has run, it is a brief."""
    from agent_ls.workflows import briefs

    if not session.history.whole:
        raise UsageError("Nothing has been said yet, so there is nothing to save.")
    flag = re.search(r"(?i)(?:^|\s)--(brief|transcript)(?:\s+|$)", argument)
    name = (argument.replace(flag[0], " ") if flag else argument).strip().strip("'\"")
    name = name or f"agent-ls-{datetime.now():%Y%m%d-%H%M%S}"
    if name.startswith("--"):
        raise UsageError(f"/save has no option {name.split()[0]}. It has --brief and --transcript.")
    wants_a_brief = flag[1].lower() == "brief" if flag else briefs.has_just_planned(session)
    if not wants_a_brief:
        await _save_transcript(session, turn, name)
    elif session.runtime.settings.no_save:
        raise UsageError("--no-save stores nothing, so no brief is saved. /save --transcript saves a transcript.")
    else:
        path = briefs.save(session.runtime.home, name, briefs.of_conversation(session))
        turn.answer(f"Saved the brief {path}. Repeat it with: agent-ls run {shlex.quote(path.stem)}")


async def _save_transcript(session: Session, turn: Turn, name: str) -> None:
    conversation, store = session.conversation, _transcript_store(session)
    renderer = TranscriptRenderer()
    entries = standing(conversation.entries)
    commands = bare_commands(entries)
    # The complaint about a mistyped command is no part of the conversation.
    events = [entry.event for entry in entries if not (entry.event.type == "notice" and entry.turn_id in commands)]
    text = "".join([title(conversation.id), *map(renderer.render, events), renderer.flush()])
    updated = await asyncio.to_thread(transcripts.save, store, name, text)
    turn.answer(f"{'Brought up to date' if updated else 'Saved'}: {store.label(name)}")


@command("load", "name")
async def load(session: Session, turn: Turn, argument: str) -> None:
    """Make a saved transcript's questions and answers the conversation."""
    name = argument.strip("'\"")
    text = await asyncio.to_thread(_transcript_store(session).find, name)
    if text is None:
        place = "the database" if session.runtime.settings.db else "the workspace"
        raise UsageError(f"There is no transcript {name!r} in {place}, so nothing was loaded.")
    exchanges, conversation = parse(text, name), session.runtime.open_conversation()
    for exchange in exchanges:
        _replay(exchange, conversation)
    session.switch_to(conversation, turn)
    turn.answer(f"Loaded {plural(len(exchanges), 'question')} from {name}.")


def _transcript_store(session: Session) -> transcripts.TranscriptStore:
    url = session.runtime.settings.db
    return (
        transcripts.InDatabase(database_path(url)) if url else transcripts.InWorkspace(session.runtime.workspace.roots)
    )


def _replay(exchange: Exchange, conversation: Conversation) -> None:
    parts: list[MessagePart] | None = [AttachmentsPart(text=exchange.attached)] if exchange.attached else None
    asked = UserMessage(
        text=exchange.question, parts=parts, context=exchange.attached or None, sent_at=exchange.sent_at
    )
    answer: list[Event | None] = [TextDelta(text=exchange.answer), code_blocks(exchange.answer), ReplyEnded()]
    answered = filter(None, answer if exchange.answer else [])
    turn_id = new_id()
    for event in (TurnStarted(text=exchange.question), asked, *answered, TurnEnded(stop_reason="end_turn")):
        conversation.append(event, turn_id)
