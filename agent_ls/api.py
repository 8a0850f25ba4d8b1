"""agent-ls as a library. `docs/python.md` describes it."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any, Self, TypeVar

from agent_ls.errors import AgentError, ToolError
from agent_ls.ports import NobodyToAsk
from agent_ls.protocol.events import Event, TurnEnded
from agent_ls.protocol.methods import (
    ApproveParams,
    ApproveResult,
    AskParams,
    AskResult,
    Attachment,
    CancelParams,
    EventParams,
    PromptParams,
    SessionParams,
)
from agent_ls.service import Service
from agent_ls.settings import load_settings
from agent_ls.tools.base import DirectTool, Outcome, ToolContext

__all__ = ["Agent", "AgentError", "ApproveParams", "ApproveResult", "DirectTool", "Outcome", "ToolContext", "ToolError"]

T = TypeVar("T")
Approve = Callable[[ApproveParams], ApproveResult | bool | Awaitable[ApproveResult | bool]]
Ask = Callable[[AskParams], str | Awaitable[str | None] | None]


class Agent:
    """An agent holds one conversation. `settings` are the flags. Without `approve`, what would ask is denied."""

    def __init__(
        self,
        *,
        approve: Approve | None = None,
        ask: Ask | None = None,
        tools: Sequence[type[DirectTool]] = (),
        **settings: Any,
    ) -> None:
        self._client = _Client(approve, ask)
        self._service = Service(load_settings(settings), self._client)
        for tool in tools:
            self.add_tool(tool)
        self._session_id = self._service.new_session().session_id

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    @property
    def conversation_id(self) -> str | None:
        """Says what to give as `resume`, once the conversation has been stored."""
        return self._service.stored_id(SessionParams(session_id=self._session_id))

    def add_tool(self, tool: type[DirectTool]) -> None:
        self._service.add_tool(tool)

    def send(
        self, text: str, attachments: Sequence[Attachment] = (), *, pasted: Sequence[str] = ()
    ) -> AsyncIterator[Event]:
        """Starts a turn, and gives its events up to `turn_ended`. It goes on even if nobody reads them."""
        params = PromptParams(
            session_id=self._session_id, text=text, attachments=list(attachments), pasted=list(pasted)
        )
        queue = self._client.queues[self._service.prompt(params).turn_id] = asyncio.Queue[Event]()

        async def events() -> AsyncIterator[Event]:
            while not isinstance(event := await queue.get(), TurnEnded):
                yield event
            yield event

        return events()

    def cancel(self) -> None:
        self._service.cancel(CancelParams(session_id=self._session_id))

    def cancel_call(self) -> None:
        """The model gets the call's partial output, and the turn goes on."""
        self._service.cancel(CancelParams(session_id=self._session_id, scope="tool"))

    async def close(self) -> None:
        await self._service.close()


class _Client:
    def __init__(self, approve: Approve | None, ask: Ask | None) -> None:
        self._approve, self._ask = approve, ask
        self.queues: dict[str | None, asyncio.Queue[Event]] = {}

    def event(self, params: EventParams) -> None:
        if queue := self.queues.get(params.turn_id):
            queue.put_nowait(params.event)
        if isinstance(params.event, TurnEnded):
            self.queues.pop(params.turn_id, None)

    async def approve(self, params: ApproveParams) -> ApproveResult:
        answer = await _answer(self._approve, params)
        if isinstance(answer, ApproveResult):
            return answer
        return ApproveResult(decision="allow" if answer is True else "deny")

    async def ask(self, params: AskParams) -> AskResult:
        return AskResult(text=await _answer(self._ask, params))


async def _answer(callback: Callable[[T], Any] | None, params: T) -> Any:
    if callback is None:
        raise NobodyToAsk
    answer = callback(params)
    return await answer if inspect.isawaitable(answer) else answer
