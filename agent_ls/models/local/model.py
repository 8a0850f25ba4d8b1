"""The embedded model, as the rest of the program sees it."""

import asyncio
import os
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import asdict
from typing import Any

from agent_ls.models.chat_completions import render_tools
from agent_ls.models.local.process import WorkerProcess
from agent_ls.models.local.reply_parser import ReplyParser
from agent_ls.models.local.source import ModelSource
from agent_ls.ports import (
    IN_PROCESS,
    Finish,
    Message,
    ModelInfo,
    Parts,
    Progress,
    ReportProgress,
    Sample,
    Sampled,
    ToolSpec,
)
from agent_ls.protocol.events import Notice, TextDelta, Usage
from agent_ls.settings import Settings

CHAT_TEMPERATURE = 0.3
"""Guided decoding is greedy instead: it checks its result, and steers the next try itself."""


class LocalModel:
    def __init__(self, source: ModelSource, settings: Settings) -> None:
        self._source, self._settings = source, settings
        self.info = ModelInfo(source.name, IN_PROCESS, settings.ctx_size)
        self._worker: WorkerProcess | None = None
        self._starting = asyncio.Lock()
        self._warnings: list[Notice] = []

    @property
    def decoder(self) -> "LocalModel":
        return self

    async def prepare(self, report: ReportProgress) -> None:
        await self._ready(report)

    async def stream(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Parts:
        parser = ReplyParser()
        async with aclosing(self._generate(messages, tools, CHAT_TEMPERATURE, None)) as replies:
            async for reply in replies:
                if isinstance(reply, Progress | Notice):
                    yield reply
                elif "started" in reply:
                    parser = ReplyParser(reply["thinking"])
                elif "text" in reply:
                    for part in parser.feed(reply["text"]):
                        yield part
                else:
                    for part in parser.finish(cut_off=reply["done"]["reason"] == "max_tokens"):
                        yield part
                    yield Finish(reply["done"]["reason"], Usage(**reply["done"]["usage"]))

    async def sample(self, messages: Sequence[Message], sample: Sample) -> Parts:
        async with aclosing(self._generate(messages, (), 0, sample)) as replies:
            async for reply in replies:
                if isinstance(reply, Progress | Notice):
                    yield reply
                elif "text" in reply:
                    yield TextDelta(text=reply["text"])
                elif done := reply.get("done"):
                    yield Sampled(done["reason"], Usage(**done["usage"]), [tuple(doubt) for doubt in done["doubts"]])

    async def choose(self, messages: Sequence[Message], forced: str, options: Sequence[str]) -> list[float]:
        worker = await self._ready(lambda progress: None)
        result = await worker.result("choose", messages=_render(messages), forced=forced, options=options)
        return list(result["chances"])

    async def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            await worker.close()

    async def _generate(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], temperature: float, sample: Sample | None
    ) -> AsyncGenerator[dict[str, Any] | Progress | Notice, None]:
        worker = await self._ready(lambda progress: None)
        while self._warnings:
            yield self._warnings.pop()
        request = worker.request(
            "generate",
            messages=_render(messages),
            tools=render_tools(tools),
            temperature=temperature if self._settings.temperature is None else self._settings.temperature,
            sample=asdict(sample) if sample else None,
        )
        async with aclosing(request) as replies:
            async for reply in replies:
                yield Progress("Reading the prompt", reply["read"] / reply["total"]) if "read" in reply else reply

    async def _ready(self, report: ReportProgress) -> WorkerProcess:
        async with self._starting:
            if self._worker and self._worker.alive:
                return self._worker
            await self.close()
            path = await self._source.fetch(report)
            report(Progress(f"Loading {self.info.name}"))
            worker = await WorkerProcess.start()
            try:
                threads = self._settings.threads or physical_cores()
                loaded = await worker.result("load", path=str(path), window=self._settings.ctx_size, threads=threads)
            except BaseException:
                await worker.close()
                raise
            if problem := loaded.pop("problem"):
                self._warnings = [Notice(level="warning", text=problem)]
            self._worker, self.info = worker, ModelInfo(self.info.name, IN_PROCESS, **loaded)
            return worker


def physical_cores() -> int:
    import psutil

    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(psutil.cpu_count(logical=False) or allowed, allowed)


def _render(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """Chat templates take the arguments as an object, where HTTP servers take a string."""
    rendered = []
    for message in messages:
        item: dict[str, Any] = {"role": message.role, "content": message.text}
        if message.reasoning:
            item["reasoning_content"] = message.reasoning
        if message.calls:
            item["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in message.calls
            ]
        if message.answers:
            item |= {"tool_call_id": message.answers.id, "name": message.answers.name}
        rendered.append(item)
    return rendered
