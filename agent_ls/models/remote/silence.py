"""Tells the user when a server says nothing, and gives up on a hosted one."""

import asyncio
import ipaddress
import time
from contextlib import aclosing
from urllib.parse import urlsplit

from agent_ls.errors import ModelError
from agent_ls.models.endpoint import Endpoint
from agent_ls.ports import Part, Parts
from agent_ls.protocol.events import Notice

NOTICE_SECONDS: float = 30
DEADLINE_SECONDS: float = 600
"""A hosted model that hides its reasoning may be silent for minutes."""
_CHECKS_UNTIL_NOTICE = 30
_READ_AHEAD = 16


class SilenceWatch:
    """Watches one reply."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._heard_at = time.monotonic()
        self._arrivals: asyncio.Queue[Part | Exception | None] = asyncio.Queue(_READ_AHEAD)

    def hear(self) -> None:
        """Notes that the server is at work, even if that gives no part yet, as in the middle of a call's arguments."""
        self._heard_at = time.monotonic()

    async def over(self, parts: Parts) -> Parts:
        """Yields the parts, and a notice for each long silence. A task reads them, because a timeout would end them."""
        tasks = [asyncio.create_task(self._read(parts)), asyncio.create_task(self._watch())]
        try:
            while (arrival := await self._arrivals.get()) is not None:
                if isinstance(arrival, Exception):
                    raise arrival
                yield arrival
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _read(self, parts: Parts) -> None:
        try:
            async with aclosing(parts):
                async for part in parts:
                    await self._arrivals.put(part)
                    self.hear()
        except Exception as error:
            await self._arrivals.put(error)
        else:
            await self._arrivals.put(None)

    async def _watch(self) -> None:
        reported = None
        has_deadline = False
        while True:
            await asyncio.sleep(NOTICE_SECONDS / _CHECKS_UNTIL_NOTICE)
            since = self._heard_at
            seconds = time.monotonic() - since
            if seconds < NOTICE_SECONDS:
                continue
            if since != reported:
                reported = since
                has_deadline = await is_hosted(self._endpoint)
                how_long = f"up to {DEADLINE_SECONDS:g} seconds" if has_deadline else "until you stop the turn"
                text = f"{self._silent_for(NOTICE_SECONDS)} Waiting {how_long}."
                await self._arrivals.put(Notice(level="warning", text=text))
            elif has_deadline and seconds >= DEADLINE_SECONDS:
                text = f"{self._silent_for(DEADLINE_SECONDS)} Try /retry, or switch with /model."
                await self._arrivals.put(ModelError(text))
                return

    def _silent_for(self, seconds: float) -> str:
        return f"The server at {self._endpoint.host} has sent nothing for {seconds:g} seconds."


async def is_hosted(endpoint: Endpoint) -> bool:
    """A server on this machine or in a private network is not hosted, and may read a prompt for an hour."""
    if endpoint.is_providers_own:
        return True
    try:
        found = await asyncio.get_running_loop().getaddrinfo(urlsplit(endpoint.url).hostname, None)
    except (OSError, UnicodeError):  # Only a proxy knows this name.
        return True
    return any(ipaddress.ip_address(address[0]).is_global for *_, address in found)
