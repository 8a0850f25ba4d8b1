"""Guesses the next tokens from a text that the reply is expected to repeat."""

from collections import defaultdict
from collections.abc import Sequence

MAX_DRAFT = 48
_LONGEST_MATCH = 16


class Drafter:
    """A rejected token costs about a quarter of what an accepted one saves, so drafts grow while they are right."""

    def __init__(self, tokens: Sequence[int], shortest_match: int = 1) -> None:
        self._tokens = list(tokens)
        self._shortest_match = shortest_match
        self._positions_after: dict[int, list[int]] = defaultdict(list)
        for position, token in enumerate(self._tokens[:-1], 1):
            self._positions_after[token].append(position)
        self._position = 0
        self._length = 8

    def guess(self, reply: Sequence[int]) -> list[int]:
        def merit(position: int) -> tuple[int, bool, int]:
            return self._matched(reply, position), position >= self._position, -abs(position - self._position)

        best = max(self._positions_after.get(reply[-1], ()), key=merit, default=None)
        if best is None or (matched := self._matched(reply, best)) < self._shortest_match:
            return []
        is_near = 0 <= best - self._position <= 3
        if matched < 3 and not is_near:
            return self._tokens[best : best + matched - 1]
        self._position = best
        return self._tokens[best : best + self._length]

    def learn(self, guessed: int, accepted: int) -> None:
        self._position += accepted
        if guessed > 1:
            self._length = min(2 * self._length, MAX_DRAFT) if accepted == guessed else max(6, self._length // 3)

    def _matched(self, reply: Sequence[int], position: int) -> int:
        most = min(_LONGEST_MATCH, len(reply), position)
        return next((size for size in range(most) if reply[-1 - size] != self._tokens[position - 1 - size]), most)
