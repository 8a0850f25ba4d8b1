"""Hears which of a server's lists have changed, in both generations of the protocol."""

import asyncio
import logging
import time
from contextlib import suppress

from mcp import Client, types

from agent_ls.tools.mcp.catalog import LISTINGS, Listing

FRESH_SECONDS = 60
_FIRST_WITH_SUBSCRIPTIONS = "2026-07-28"
_NOTIFICATIONS: dict[type, Listing] = {
    types.ToolListChangedNotification: "tools",
    types.PromptListChangedNotification: "prompts",
    types.ResourceListChangedNotification: "resources",
}


class Changes:
    """An older server sends its notifications unasked. A newer one sends them only to a subscriber."""

    def __init__(self) -> None:
        self._changed: set[Listing] = set()
        self._heard = asyncio.Event()
        self._is_deaf = False
        self._listed_at = time.monotonic()
        self._subscription: asyncio.Task[None] | None = None

    async def hear(self, message: object) -> None:
        if listing := _NOTIFICATIONS.get(type(message)):
            self.add(listing)

    def add(self, *listings: Listing) -> None:
        self._changed.update(listings)
        self._heard.set()

    async def expect(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._heard.wait(), seconds)

    def take(self) -> set[Listing]:
        """Gives the lists that have to be fetched again."""
        if self._is_deaf and time.monotonic() - self._listed_at > FRESH_SECONDS:
            self._changed.update(LISTINGS)
            self._listed_at = time.monotonic()
        changed, self._changed = self._changed, set()
        self._heard.clear()
        return changed

    async def subscribe(self, client: Client) -> None:
        """Call it before the first listing, so that no change falls between the two."""
        if client.protocol_version < _FIRST_WITH_SUBSCRIPTIONS:
            return
        self._is_deaf = True
        capabilities = [getattr(client.server_capabilities, listing) for listing in LISTINGS]
        if any(each and each.list_changed for each in capabilities):
            self._subscription = asyncio.create_task(self._listen(client))
            await self.expect(2)

    def unsubscribe(self) -> None:
        if self._subscription:
            self._subscription.cancel()

    async def _listen(self, client: Client) -> None:
        pause = 1
        while True:
            try:
                listening = client.listen(
                    tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
                )
                async with listening as events:
                    self._is_deaf = False
                    self.add(*LISTINGS)  # Nothing that happened before is sent again.
                    async for _ in events:
                        pass  # Each also comes to `hear`.
            except Exception as error:
                logging.getLogger(__name__).info("An MCP subscription ended: %r", error)
            self._is_deaf = True
            await asyncio.sleep(pause)
            pause = min(2 * pause, FRESH_SECONDS)
