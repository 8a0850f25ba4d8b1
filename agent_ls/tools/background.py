"""A conversation's background jobs, each with the output that the model has yet to read."""

import asyncio
import time
from contextlib import suppress

from agent_ls.errors import ToolError
from agent_ls.screen_text import screen_text
from agent_ls.store.scratch import Scratch
from agent_ls.tools.capture import Capture
from agent_ls.tools.job import Job
from agent_ls.wording import listed

MAX_RUNNING = 10
_LATEST_BYTES = 4000
_SETTLING_SECONDS = 0.3


class BackgroundJob:
    job: Job

    def __init__(self, number: int, command: str, scratch: Scratch) -> None:
        self.number, self.command, self._scratch = number, command, scratch
        self._began_at = time.monotonic()
        self._unread = Capture(lambda text: None, scratch)
        self._has_unread = asyncio.Event()
        self._latest = b""
        self._was_stopped = False

    @property
    def state(self) -> str:
        if self._was_stopped:
            return "was stopped"
        if self.job.is_over:
            return f"ended with exit code {self.job.status}"
        if self.job.is_paused:
            return "is paused in the sandbox until the model works again"
        return f"has been running for {time.monotonic() - self._began_at:.0f} s"

    @property
    def latest_output(self) -> str:
        """This is for the user, so the model still gets all that it has not read."""
        return screen_text(self._latest.decode("utf-8", "replace"))

    def feed(self, data: bytes) -> None:
        self._latest = (self._latest + data)[-_LATEST_BYTES:]
        self._unread.feed(data)
        self._has_unread.set()

    async def wait_for_news(self, seconds: float) -> None:
        """Waits for output or for the end, and then a moment longer, because output comes in bursts."""
        waits = [asyncio.create_task(self._has_unread.wait()), asyncio.create_task(self.job.until_over())]
        try:
            await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(self.job.until_over(), _SETTLING_SECONDS)

    def take_output(self, limit: int) -> str:
        unread, self._unread = self._unread, Capture(lambda text: None, self._scratch)
        self._has_unread.clear()
        return unread.finish(limit)

    async def stop(self) -> None:
        self._was_stopped |= not self.job.is_over
        await self.job.end()


class BackgroundJobs:
    def __init__(self) -> None:
        self.all: list[BackgroundJob] = []

    @property
    def running(self) -> list[BackgroundJob]:
        return [each for each in self.all if not each.job.is_over]

    def new(self, command: str, scratch: Scratch) -> BackgroundJob:
        """It counts once it has started, and has been added to `all`."""
        if len(self.running) >= MAX_RUNNING:
            raise ToolError(f"{MAX_RUNNING} jobs are running already.", "Stop one with command_output first.")
        return BackgroundJob(len(self.all) + 1, command, scratch)

    def get(self, number: int) -> BackgroundJob:
        if not 1 <= number <= len(self.all):
            known = listed(str(each.number) for each in self.all)
            there_are = f"The jobs are: {known}." if known else "Jobs end when their conversation is closed."
            raise ToolError(f"There is no job {number}. {there_are}")
        return self.all[number - 1]

    def close(self) -> None:
        """The shell waits for them to go, when it closes."""
        for each in self.running:
            each.job.order_to_end()
