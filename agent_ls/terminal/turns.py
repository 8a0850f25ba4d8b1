"""What every terminal front end does with the service: send a prompt, and wait for its end."""

import asyncio
from collections.abc import Callable

from agent_ls.protocol.events import Status, ToolCancelled, ToolResult, ToolStarted, TurnEnded
from agent_ls.protocol.methods import EventParams, PromptResult


class TurnTracker:
    def __init__(self) -> None:
        self.status: Status | None = None
        self.tool_running = False
        self.denied = False
        self._waiting: dict[str, asyncio.Queue[TurnEnded]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._waiting)

    def notice(self, params: EventParams) -> None:
        event = params.event
        if isinstance(event, Status):
            self.status = event
        elif isinstance(event, ToolStarted | ToolResult | ToolCancelled):
            self.tool_running = isinstance(event, ToolStarted)
            self.denied |= isinstance(event, ToolCancelled) and event.source == "denied"
        elif isinstance(event, TurnEnded) and (ended := self._waiting.pop(params.turn_id or "", None)):
            ended.put_nowait(event)

    async def run(self, start: Callable[[], PromptResult]) -> TurnEnded:
        ended = self._waiting[start().turn_id] = asyncio.Queue[TurnEnded]()
        return await ended.get()
