"""A session's front end: it hears the events, and answers the questions."""

import asyncio
from collections import deque

from agent_ls.ports import Client
from agent_ls.protocol.events import Entry, ToolCancelled, ToolOutput, ToolResult
from agent_ls.protocol.methods import ApproveParams, ApproveResult, AskParams, AskResult, EventParams


class Connection:
    """It keeps what is on the screen but not in the log, so that a front end can draw itself again."""

    def __init__(self, client: Client, session_id: str) -> None:
        self.session_id = session_id
        """The front end knows the session by this id, which is that of the conversation that it loaded last."""
        self.pending_approvals: list[ApproveParams] = []
        self.pending_asks: list[AskParams] = []
        self.live_output: deque[Entry] = deque(maxlen=100)
        self._client = client
        self._one_approval_at_a_time = asyncio.Lock()

    def hear(self, entry: Entry) -> None:
        if isinstance(entry.event, ToolOutput):
            self.live_output.append(entry)
        elif isinstance(entry.event, ToolResult | ToolCancelled):
            self.live_output.clear()
        params = EventParams(session_id=self.session_id, seq=entry.seq, turn_id=entry.turn_id, event=entry.event)
        self._client.event(params)

    async def approve(self, params: ApproveParams) -> ApproveResult:
        async with self._one_approval_at_a_time:  # Calls that run side by side may each need a further step.
            self.pending_approvals.append(params)
            try:
                return await self._client.approve(params)
            finally:
                self.pending_approvals.remove(params)

    async def ask(self, params: AskParams) -> AskResult:
        self.pending_asks.append(params)
        try:
            return await self._client.ask(params)
        finally:
            self.pending_asks.remove(params)
