"""Notices that a reply only repeats itself, which a small model may do until its window is full."""

from collections.abc import Sequence

SHORTEST_LOOP = 1024
"""In tokens. Real text, such as a table of zeros, repeats itself too, but hardly for so long."""
FEWEST_ROUNDS = 4
_TOKENS_BETWEEN_CHECKS = 64
_GLANCE = 16


def is_looping(tokens: Sequence[int]) -> bool:
    """To be asked after each token. It looks only now and then."""
    if len(tokens) % _TOKENS_BETWEEN_CHECKS:
        return False
    lengths = range(1, len(tokens) // FEWEST_ROUNDS + 1)
    likely = (length for length in lengths if tokens[-_GLANCE:] == tokens[-_GLANCE - length : -length])
    return any(_ends_in_rounds_of(length, tokens) for length in likely)


def _ends_in_rounds_of(length: int, tokens: Sequence[int]) -> bool:
    span = max(SHORTEST_LOOP, FEWEST_ROUNDS * length)
    if len(tokens) < span:
        return False
    end = tokens[-span:]
    return end[length:] == end[:-length]
