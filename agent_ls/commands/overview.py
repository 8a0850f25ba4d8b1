"""Commands that show where things stand, and those that change the model."""

import json
from collections.abc import Mapping

from agent_ls.agent.history import Question, Summary
from agent_ls.agent.turn import Turn
from agent_ls.commands.known import all_commands
from agent_ls.commands.registry import command
from agent_ls.errors import UsageError
from agent_ls.ports import IN_PROCESS, model_and_place
from agent_ls.protocol.base import Reasoning
from agent_ls.protocol.events import (
    Status,
    ToolCancelled,
    ToolResult,
    ToolStarted,
)
from agent_ls.sessions.session import Session
from agent_ls.sessions.styles import is_guided
from agent_ls.wording import columns, listed, one_line, shortened

_RESULT_CHARACTERS = 600
_REASONING_LEVELS: dict[Reasoning, str] = {
    "off": "the model answers at once",
    "low": "the model thinks briefly first",
    "medium": "the model thinks first",
    "high": "the model thinks at length first",
}


@command("help", immediate=True)
async def show_help(session: Session, turn: Turn, argument: str) -> None:
    """List the commands."""
    rows = [
        [
            one_line(f"/{info.name} {info.argument or ''}", 56),
            info.help + "".join(f" Also /{alias}." for alias in info.aliases),
        ]
        for info in all_commands(session.runtime).listing()
    ]
    turn.answer(f"{columns(rows)}\nAnything else goes to the model. @path attaches a file.")


@command("status", immediate=True)
async def status(session: Session, turn: Turn, argument: str) -> None:
    """Show the workspace, model, mode, context use, tokens and cost."""
    now = session.status()
    rows = [
        ["Workspace", ", ".join(map(str, turn.workspace.roots.folders))],
        ["Conversation", now.conversation_id],
        ["Model", _model_and_place(now)],
        ["Mode", now.mode],
        ["Context", _context_use(now)],
        ["Tokens so far", now.usage.in_words() if now.usage else "none reported"],
        ["Instructions", ", ".join(session.system.instructions.texts)],
        ["Skills", listed((each.name for each in session.system.instructions.skills), 30)],
    ]
    turn.answer(columns([row for row in rows if row[1]]))


def _context_use(status: Status) -> str:
    used = f"~{status.context_tokens:,}" if status.context_estimated else f"{status.context_tokens:,}"
    if not status.context_window:
        return f"{used} tokens"
    return f"{used} of {status.context_window:,} tokens ({status.context_tokens / status.context_window:.0%})"


async def _models(session: Session) -> Mapping[str, str]:
    return await session.runtime.models.offered()


@command("model", "[name]", immediate="when bare", choices=_models)
async def model(session: Session, turn: Turn, name: str) -> None:
    """List the models, or switch to one and keep the history."""
    models = session.runtime.models
    if not name:
        offered = columns([[f"  {each}", label] for each, label in (await models.offered()).items()])
        lines = [
            f"The model is {_model_and_place(session.status())}.",
            offered,
            "/model NAME or /model PROVIDER:NAME switches.",
        ]
        turn.answer("\n".join(filter(None, lines)))
        return
    if any(other.turns.running for other in session.peers if other is not session):
        raise UsageError("Another conversation is using the model. Switch when its turn has ended.")
    chosen = await models.switch(name.strip("'\""), turn.report)
    turn.report(None)
    turn.answer(f"The model is now {_model_and_place(session.status())}.")
    names = await models.offered() if chosen.info.location != IN_PROCESS else {}
    if names and chosen.info.name not in names:
        turn.warn(f"The server does not list {chosen.info.name}. /model shows what it offers.")


async def _reasoning_levels(session: Session) -> Mapping[str, str]:
    return {str(level): meaning for level, meaning in _REASONING_LEVELS.items()}


@command("reasoning", "[off|low|medium|high]", immediate=True, choices=_reasoning_levels)
async def reasoning(session: Session, turn: Turn, argument: str) -> None:
    """Show or set how long the model thinks before it answers."""
    models = session.runtime.models
    if argument:
        wanted = next((level for level in _REASONING_LEVELS if level == argument.lower()), None)
        if wanted is None:
            raise UsageError(f"There is no level {argument!r}. Use /reasoning off, low, medium or high.")
        models.set_reasoning(wanted)
    current = models.current
    level = models.reasoning or (current.info.default_reasoning if current else None)
    if level:
        turn.answer(f"Reasoning is {level}: {_REASONING_LEVELS[level]}.")
    elif current and current.info.is_yet_to_load:
        turn.answer("Reasoning is off on a CPU, and left to the model on a GPU.")
    else:
        turn.answer("Reasoning is left to the model.")
    if level not in (None, "off") and current and is_guided(session.runtime.settings.style, current):
        turn.answer("This model is guided, and those steps never reason. With --style native it does.")


@command("calls", aliases=("log",), immediate=True)
async def calls(session: Session, turn: Turn, argument: str) -> None:
    """List every tool call that really ran, with its result."""
    ran: list[list[str]] = []
    running: dict[str, list[str]] = {}
    for event in (entry.event for entry in session.conversation.entries):
        if isinstance(event, ToolStarted):
            ran.append(running.setdefault(event.call_id, [event.summary, "Still running."]))
        elif isinstance(event, ToolResult) and event.malformed and event.call_id in running:
            ran.remove(running.pop(event.call_id))
        elif isinstance(event, ToolResult | ToolCancelled) and event.call_id in running:
            result = event.content if isinstance(event, ToolResult) else f"{event.reason}\n{event.partial_output or ''}"
            running.pop(event.call_id)[1] = shortened(result, _RESULT_CHARACTERS).rstrip().replace("\n", "\n   ")
    lines = [f"{number}. {summary}\n   {result}" for number, (summary, result) in enumerate(ran, 1)]
    turn.answer("\n".join(lines) or "No tool call has run in this conversation.")


@command("history", immediate=True)
async def history(session: Session, turn: Turn, argument: str) -> None:
    """Show the conversation so far, as the model has it."""
    parts = []
    for item in session.history.items:
        if isinstance(item, Summary):
            parts.append(f"Summary: {item.text}")
        elif isinstance(item, Question):
            parts.append(f"You: {item.asked.text}")
        else:
            made = [f"● {call.name} {json.dumps(call.arguments, ensure_ascii=False)}" for call in item.calls]
            said = [f"Agent: {item.text.strip()}"] if item.text.strip() else []
            parts.append("\n".join([*said, *(one_line(line, 100) for line in made)]))
    turn.answer("\n\n".join(filter(None, parts)) or "Nothing has been said yet.")


def _model_and_place(status: Status) -> str:
    return model_and_place(status.model, status.location)
