"""The real service in this process, on the scripted model."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agent_ls.protocol.events import ToolResult, TurnEnded
from agent_ls.protocol.methods import (
    ApproveParams,
    ApproveResult,
    AskParams,
    AskResult,
    CompleteParams,
    CompleteResult,
    EventParams,
    PromptParams,
    SessionParams,
)
from agent_ls.service import Service
from agent_ls.settings import load_settings
from tests.support.model_server import ModelServer, call, say


@contextmanager
def scripted_model() -> Iterator[Any]:
    server = ModelServer()
    try:
        yield server
    finally:
        server.stop()


class User:
    """Allows every call, so that each change is also shown."""

    def __init__(self, runner: asyncio.Runner, model: Any, root: Path, flags: dict[str, Any]) -> None:
        self.model, self.runner = model, runner
        self.last_call_seconds = 0.0
        self._ended = asyncio.Event()
        self._results: list[ToolResult] = []
        self._error: str | None = None
        self.service = Service(load_settings({"base_url": model.url, **flags}), self, [root])
        self.session = SessionParams(session_id=self.service.new_session().session_id)

    def event(self, params: EventParams) -> None:
        if isinstance(params.event, ToolResult):
            self._results.append(params.event)
        elif isinstance(params.event, TurnEnded):
            self._error = params.event.error
            self._ended.set()

    async def approve(self, params: ApproveParams) -> ApproveResult:
        return ApproveResult(decision="allow")

    async def ask(self, params: AskParams) -> AskResult:
        return AskResult()

    def hears(self, *replies: Any) -> None:
        """One turn, in which the model gives these replies."""

        async def turn() -> None:
            self._ended.clear()
            self.service.prompt(PromptParams(session_id=self.session.session_id, text="Go on."))
            await self._ended.wait()

        self.model.script(*replies)
        self.runner.run(turn())
        self.model.requests.clear()
        if self._error:
            raise RuntimeError(self._error)

    def calls(self, tool: str, **arguments: object) -> str:
        """One turn with one call, and its result."""
        self.hears(call(tool, **arguments), say("Done."))
        result = self._results.pop()
        self.last_call_seconds = result.duration_ms / 1000
        return result.content

    def completes(self, draft: str) -> CompleteResult:
        return self.runner.run(self.service.complete(CompleteParams(session_id=self.session.session_id, text=draft)))


@contextmanager
def user_in(root: Path, **flags: object) -> Iterator[User]:
    with asyncio.Runner() as runner, scripted_model() as model:
        user = User(runner, model, root, flags)
        try:
            yield user
        finally:
            runner.run(user.service.close())


def expect(part: str, result: str) -> None:
    """A job that has failed must not pass for a quick one."""
    if part not in result:
        raise RuntimeError(f"Expected {part!r} in: {result[:500]}")
