"""Follows a turn that a terminal has started. What the turn shows is in the transcript."""

import asyncio
import time
from dataclasses import dataclass, field

from agent_ls.protocol.events import Event, ToolCancelled, TurnEnded, TurnStarted, UserMessage


@dataclass
class OpenTurn:
    id: str
    is_silent: bool = False
    ended: asyncio.Future[TurnEnded] = field(default_factory=asyncio.Future)
    has_started: bool = False
    command: str | None = None
    began_at: float = field(default_factory=time.monotonic)
    denied: bool = False
    asked_the_model: bool = False

    def track(self, event: Event) -> None:
        match event:
            case TurnStarted():
                self.has_started, self.command = True, event.command
            case UserMessage():
                self.asked_the_model = True
            case ToolCancelled(source="denied"):
                self.denied = True
            case TurnEnded():
                self.ended.set_result(event)

    async def wait(self) -> TurnEnded:
        return await asyncio.shield(self.ended)
