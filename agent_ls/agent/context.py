"""How much of the model's window is in use."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from agent_ls.agent.history import Item, Reply, Tally
from agent_ls.ports import Message, ToolSpec
from agent_ls.tools.base import Tool

BYTES_PER_TOKEN = 3
"""This is low for prose and about right for code, so that estimates err on the safe side."""
_TOKENS_PER_MESSAGE = 5
_TOKENS_PER_IMAGE = 1600


class ContextUse(NamedTuple):
    tokens: int
    estimated: bool


def estimate(text: str) -> int:
    return -(-len(text.encode("utf-8", "replace")) // BYTES_PER_TOKEN)


def tool_specs(tools: Mapping[str, type[Tool]]) -> list[ToolSpec]:
    return _specs_and_tokens(tuple(tools.values()))[0]


def fixed_tokens(system: str, tools: Mapping[str, type[Tool]]) -> int:
    """Estimates what every request starts with."""
    return estimate(system) + _specs_and_tokens(tuple(tools.values()))[1]


@lru_cache(maxsize=16)
def _specs_and_tokens(tools: tuple[type[Tool], ...]) -> tuple[list[ToolSpec], int]:
    specs = [tool.spec() for tool in tools]
    return specs, estimate(json.dumps([vars(spec) for spec in specs]))


def estimate_messages(messages: Iterable[Message]) -> int:
    return sum(
        _TOKENS_PER_MESSAGE
        + estimate(message.text + message.reasoning)
        + _TOKENS_PER_IMAGE * len(message.images)
        + sum(3 * _TOKENS_PER_MESSAGE + estimate(json.dumps(call.arguments)) for call in message.calls)
        for message in messages
    )


def estimate_items(items: Iterable[Item]) -> int:
    return sum(map(_estimate_item, items))


def _estimate_item(item: Item) -> int:
    if item.estimate is None:
        item.estimate = estimate_messages(item.messages)
    return item.estimate


def clipped(text: str, tokens: int) -> str:
    """Gives the start of the text, as far as it is estimated to take no more than this."""
    return text.encode("utf-8", "replace")[: max(tokens, 0) * BYTES_PER_TOKEN].decode("utf-8", "ignore")


def measure(items: Sequence[Item], fixed: int) -> ContextUse:
    """Adds an estimate of what has come since the model's own last count. `items` are all that the model is sent."""
    known = len(items)
    while known and items[known - 1].tally is None:
        known -= 1
    tally = (items[known - 1].tally if known else None) or Tally()
    for item in items[known:]:
        if isinstance(item, Reply) and item.counted:
            tally = Tally(item.counted, estimate_messages(item.messages[1:]))
        else:
            tally = Tally(tally.counted, tally.estimated + _estimate_item(item))
        item.tally = tally
    if tally.counted:
        return ContextUse(tally.counted + tally.estimated, tally.estimated > 0)
    return ContextUse(fixed + tally.estimated, True)


def output_limit(window: int | None) -> int:
    """Gives the most characters for one result or attachment, which is a fifth of the window."""
    return min(window * BYTES_PER_TOKEN // 5, 50_000) if window else 30_000
