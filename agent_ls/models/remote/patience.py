"""Gives every request to a model the same retries, and the same watch over silence."""

import asyncio
import math
from collections.abc import Callable
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count

from agent_ls.models.endpoint import Endpoint
from agent_ls.models.remote.failures import TransientFailure
from agent_ls.models.remote.silence import SilenceWatch
from agent_ls.ports import Part, Parts, Progress, ReportProgress
from agent_ls.protocol.events import Notice

Send = Callable[[SilenceWatch], Parts]
"""It sends the request anew at each call."""

LONGEST_WAIT_SECONDS = 120
REPORT: ContextVar[ReportProgress] = ContextVar("report", default=lambda progress: None)
"""Shows the waits of a request whose caller takes no parts. Sessions share a model, so each task has its own."""


@dataclass(frozen=True)
class Patience:
    endpoint: Endpoint
    retries: int

    def stream(self, send: Send) -> Parts:
        """Yields the parts of the reply, and notices and progress for the waits."""
        watch = SilenceWatch(self.endpoint)
        return watch.over(self.retried(lambda: send(watch)))

    async def whole(self, send: Send) -> list[Part]:
        """Gives the parts of the reply once it has ended."""
        reply: list[Part] = []
        report = REPORT.get()
        async with aclosing(self.stream(send)) as parts:
            async for part in parts:
                if isinstance(part, Notice):
                    report(Progress(part.text, is_long=True))
                elif isinstance(part, Progress):
                    report(part)
                else:
                    reply.append(part)
        return reply

    async def retried(self, send: Callable[[], Parts]) -> Parts:
        """Works like `stream`, for a caller that has a watch of its own."""
        for tries in count():
            has_begun = False
            try:
                async with aclosing(send()) as parts:
                    async for part in parts:
                        has_begun = True
                        yield part
                return
            except TransientFailure as error:
                seconds = 2**tries if error.wait_seconds is None else error.wait_seconds
                if seconds > LONGEST_WAIT_SECONDS:
                    raise TransientFailure(f"{error} It asks for a wait of {seconds:.0f} seconds.") from error
                if has_begun or tries >= self.retries:  # What the user has seen must not come twice.
                    raise
                yield Notice(kind="retry", level="warning", text=f"{error} Trying again in {math.ceil(seconds)} s.")
                for left in range(math.ceil(seconds), 0, -1):
                    yield Progress(f"Trying again in {left} s")
                    await asyncio.sleep(min(1, seconds - left + 1))
