"""Presents the embedded model to the rest of the program."""

import asyncio
import os
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from typing import Any

import psutil

from agent_ls.errors import ModelError
from agent_ls.models.local import building
from agent_ls.models.local.process import WorkerProcess
from agent_ls.models.local.source import ModelSource
from agent_ls.models.loose_json import Json
from agent_ls.models.remote.chat_completions import render_tools
from agent_ls.ports import (
    IN_PROCESS,
    Dictation,
    Fork,
    Message,
    ModelInfo,
    Part,
    Parts,
    Progress,
    ReportProgress,
    Sample,
    ToolSpec,
)
from agent_ls.protocol.events import Notice
from agent_ls.settings import Settings
from agent_ls.store.home import Home

SAVE_SECONDS = 3
CHAT_TEMPERATURE = 0.3
"""Guided decoding is greedy instead: it checks its result, and starts the next try in another way."""


class LocalModel:
    is_calibrated = True

    def __init__(self, source: ModelSource, settings: Settings, home: Home) -> None:
        self._source = source
        self._settings = settings
        self._wheels = home.wheels
        self._states = home.model_states if settings.cache_size and not settings.no_save else None
        self.info = ModelInfo(source.name, IN_PROCESS, settings.ctx_size)
        self.reasoning = settings.reasoning
        self._worker: WorkerProcess | None = None
        self._starting = asyncio.Lock()
        self._warnings: list[Notice] = []
        self._requests_open = 0
        self._unloading: asyncio.Task[None] | None = None

    @property
    def decoder(self) -> "LocalModel":
        return self

    async def prepare(self, report: ReportProgress) -> None:
        await self._ready(report)

    def stream(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Parts:
        return self._chat(messages, tools, must_call=False)

    def call(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Parts:
        return self._chat(messages, tools, must_call=True)

    def sample(self, messages: Sequence[Message], sample: Sample) -> Parts:
        return self._request("sample", messages, temperature=self._temperature(0), sample=sample)

    def forks(self, messages: Sequence[Message], dictation: Dictation) -> AsyncGenerator[Fork | Part, None]:
        return self._request("forks", messages, dictation=dictation)

    async def choose(self, messages: Sequence[Message], forced: str, options: Sequence[str]) -> list[float]:
        return list(await self._result("choose", messages, forced=forced, options=options))

    async def read_ahead(self, messages: Sequence[Message], tools: Sequence[ToolSpec], forced: str | None) -> None:
        await self._result("read_ahead", messages, tools=render_tools(tools), forced=forced, reasoning=self.reasoning)

    async def close(self) -> None:
        if self._unloading:
            self._unloading.cancel()
        async with self._starting:
            await self._stop_worker()

    def _chat(self, messages: Sequence[Message], tools: Sequence[ToolSpec], *, must_call: bool) -> Parts:
        return self._request(
            "chat",
            messages,
            tools=render_tools(tools),
            temperature=self._temperature(CHAT_TEMPERATURE),
            must_call=must_call,
            reasoning=self.reasoning,
        )

    def _temperature(self, default: float) -> float:
        return default if self._settings.temperature is None else self._settings.temperature

    async def _result(self, operation: str, messages: Sequence[Message], **arguments: Any) -> Any:
        replies = [reply async for reply in self._request(operation, messages, **arguments)]
        self._warnings += [reply for reply in replies if isinstance(reply, Notice)]
        return replies[-1]

    async def _request(
        self, operation: str, messages: Sequence[Message], **arguments: Any
    ) -> AsyncGenerator[Any, None]:
        """Yields parts, and at last the result."""
        self._requests_open += 1
        try:
            worker = await self._ready(lambda progress: None)
            while self._warnings:
                yield self._warnings.pop()
            if self._requests_open > 1:
                yield Progress("Waiting for the model")
            async with aclosing(worker.request(operation, messages=_render(messages), **arguments)) as replies:
                async for reply in replies:
                    yield reply
        finally:
            self._requests_open -= 1
            self._unload_later()

    async def _ready(self, report: ReportProgress) -> WorkerProcess:
        async with self._starting:
            if not (self._worker and self._worker.alive):
                await self._stop_worker()
                self._worker = await self._load(report)
            self._unload_later()
            return self._worker

    async def _load(self, report: ReportProgress) -> WorkerProcess:
        settings = self._settings
        building.check_buildable(self._wheels, offline=settings.offline)
        # The download comes first, so that nothing is compiled for a mistyped name.
        downloaded = await self._source.download(report, offline=settings.offline)
        await building.build_if_needed(self._wheels, report)
        path = await self._source.as_gguf(downloaded, report)
        report(Progress(f"Loading {self.info.name}", is_long=True))
        worker = await WorkerProcess.start()
        try:
            self.info, problem = await worker.result(
                "load",
                name=self.info.name,
                path=str(path),
                window=settings.ctx_size,
                threads=settings.threads or physical_cores(),
                states=self._states,
                state_bytes=settings.cache_size * 10**6,
            )
        except BaseException:
            await worker.aclose()
            raise
        if problem:
            self._warnings = [Notice(level="warning", text=problem)]
        return worker

    async def _stop_worker(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            try:
                with suppress(ModelError, TimeoutError):
                    await asyncio.wait_for(worker.result("save"), SAVE_SECONDS)
            finally:
                await worker.aclose()

    def _unload_later(self) -> None:
        async def unload() -> None:
            await asyncio.sleep(self._settings.unload_after)
            self._unloading = None  # From here on it must not be cancelled.
            async with self._starting:
                if not self._requests_open:
                    await self._stop_worker()

        if self._unloading:
            self._unloading.cancel()
        self._unloading = asyncio.create_task(unload()) if self._settings.unload_after and self._worker else None


def physical_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(psutil.cpu_count(logical=False) or allowed, allowed)


def _render(messages: Sequence[Message]) -> list[Json]:
    """Chat templates take the arguments as an object, where HTTP servers take a string."""
    rendered = []
    for message in messages:
        item: Json = {"role": message.role, "content": message.text}
        if message.reasoning:
            item["reasoning_content"] = message.reasoning
        if message.reasoning and not message.text:  # gpt-oss's name for it. Its template refuses it beside text.
            item["thinking"] = message.reasoning
        if message.calls:
            item["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in message.calls
            ]
        if message.answers:
            item |= {"tool_call_id": message.answers.id, "name": message.answers.name}
        rendered.append(item)
    return rendered
