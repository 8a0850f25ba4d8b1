"""Protects work that must not stop half way."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


async def to_the_end(work: Awaitable[T]) -> T:
    """Waits for the work despite cancellation, so that its result can be reported. Ask `was_cancelled` afterwards."""
    task = asyncio.ensure_future(work)
    while not task.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([task])
    return task.result()


def was_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())
