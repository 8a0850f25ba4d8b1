"""Notices a model that goes round in circles."""

import json
from collections import Counter

from agent_ls.protocol.events import ToolCall

HINT = "\n[You made this call before, with the same result. Do something else, or answer.]"
_TIMES_UNTIL_STUCK = 3


def has_one_call_over_and_over(calls: list[ToolCall]) -> bool:
    times = Counter(map(_identity, calls))
    return max(times.values(), default=0) >= _TIMES_UNTIL_STUCK


def _identity(call: ToolCall) -> tuple[str, str]:
    return call.name, json.dumps(call.arguments, sort_keys=True)


class Repeats:
    """Any new call or result counts as progress, so editing and testing in turn is never taken for a loop."""

    def __init__(self) -> None:
        self._known: set[int] = set()
        self._since_progress: Counter[int] = Counter()

    def notice(self, call: ToolCall, result: str) -> str:
        """Returns a hint to add to the result, if it is a repeat."""
        key = hash((_identity(call), result))
        if key not in self._known:
            self._known.add(key)
            self._since_progress.clear()
        self._since_progress[key] += 1
        return HINT if self._since_progress[key] > 1 else ""

    def forget(self) -> None:
        self._known.clear()
        self._since_progress.clear()

    @property
    def stuck(self) -> bool:
        return max(self._since_progress.values(), default=0) >= _TIMES_UNTIL_STUCK
