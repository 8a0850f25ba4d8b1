"""Ends the calls and turns that were running when agent-ls died."""

from agent_ls.agent.conversation import Conversation
from agent_ls.agent.history import cut_short
from agent_ls.protocol.events import Notice, ToolCall, ToolCancelled, ToolResult, ToolStarted, TurnEnded, TurnStarted

_CRASHED = "agent-ls ended in the middle of this turn. Nothing runs again by itself."


def close_what_a_crash_left_open(conversation: Conversation) -> None:
    open_turns: list[str | None] = []
    running: dict[str, ToolStarted] = {}
    for entry in conversation.entries:
        match event := entry.event:
            case TurnStarted():
                open_turns.append(entry.turn_id)
            case TurnEnded():
                open_turns = [turn_id for turn_id in open_turns if turn_id != entry.turn_id]
            case ToolStarted():
                running[event.call_id] = event
            case ToolResult() | ToolCancelled():
                running.pop(event.call_id, None)
    for turn_id in open_turns:
        for started in running.values():  # A workflow's own calls are not in the history.
            call = ToolCall(id=started.call_id, name=started.tool, arguments={})
            conversation.append(cut_short(call, started.kind, started=True), turn_id)
        running.clear()
        for outcome in conversation.history.unanswered_calls():
            conversation.append(outcome, turn_id)
        conversation.append(Notice(kind="recovery", level="warning", text=_CRASHED), turn_id)
        conversation.append(TurnEnded(stop_reason="cancelled"), turn_id)
