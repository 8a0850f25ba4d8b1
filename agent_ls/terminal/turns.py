"""Follows the turns that a terminal has started."""

import asyncio
import time
from dataclasses import dataclass, field

from agent_ls.protocol.events import Status, ToolCancelled, ToolResult, ToolStarted, TurnEnded, TurnStarted, UserMessage
from agent_ls.protocol.methods import EventParams, PromptResult


@dataclass
class OpenTurn:
    id: str
    ended: asyncio.Future[TurnEnded] = field(default_factory=asyncio.Future)
    has_started: bool = False
    command: str | None = None
    began_at: float = field(default_factory=time.monotonic)
    calls: int = 0
    running_calls: dict[str, tuple[str, float]] = field(default_factory=dict)
    """Each call's id leads to its tool and the time when it began. The oldest comes first."""
    denied: bool = False
    asked_the_model: bool = False

    async def wait(self) -> TurnEnded:
        return await asyncio.shield(self.ended)


class TurnTracker:
    def __init__(self) -> None:
        self.status: Status | None = None
        self.open: dict[str | None, OpenTurn] = {}

    @property
    def running(self) -> OpenTurn | None:
        """Returns the oldest open turn. A later one is an immediate command, or waits for this one to stop."""
        return next(iter(self.open.values()), None)

    def follow(self, prompted: PromptResult) -> OpenTurn:
        turn = self.open[prompted.turn_id] = OpenTurn(prompted.turn_id)
        return turn

    def track(self, params: EventParams) -> None:
        event, turn = params.event, self.open.get(params.turn_id)
        if isinstance(event, Status):
            self.status = event
        elif turn is None:
            return
        elif isinstance(event, TurnStarted):
            turn.has_started, turn.command = True, event.command
        elif isinstance(event, UserMessage):
            turn.asked_the_model = True
        elif isinstance(event, ToolStarted):
            turn.calls += 1
            turn.running_calls[event.call_id] = event.tool, time.monotonic()
        elif isinstance(event, ToolResult | ToolCancelled):
            turn.running_calls.pop(event.call_id, None)
            turn.denied |= isinstance(event, ToolCancelled) and event.source == "denied"
        elif isinstance(event, TurnEnded):
            self.open.pop(turn.id).ended.set_result(event)
