"""Notices that a reply only repeats itself, which a small model may do until its window is full."""

from collections.abc import Sequence

SHORTEST_LOOP_TOKENS = 1024
"""Real text, such as a table of zeros, repeats itself too, but hardly for so long."""
FEWEST_ROUNDS = 4
_TOKENS_BETWEEN_CHECKS = 64
_QUICK_CHECK = 16


def is_looping(tokens: Sequence[int]) -> bool:
    """Call this after each token. It looks only now and then."""
    if len(tokens) % _TOKENS_BETWEEN_CHECKS:
        return False
    lengths = range(1, len(tokens) // FEWEST_ROUNDS + 1)
    likely = (length for length in lengths if tokens[-_QUICK_CHECK:] == tokens[-_QUICK_CHECK - length : -length])
    return any(_ends_in_rounds_of(length, tokens) for length in likely)


def _ends_in_rounds_of(length: int, tokens: Sequence[int]) -> bool:
    span = max(SHORTEST_LOOP_TOKENS, FEWEST_ROUNDS * length)
    end = tokens[-span:]
    return len(end) == span and end[length:] == end[:-length]
