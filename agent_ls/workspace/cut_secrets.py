"""Masks what is left of a secret where a text has been shortened."""

import re
from collections.abc import Iterator, Mapping

_SHORTEST_PIECE = 4
"""Fewer characters tell little, and often match by chance."""
_WORD = re.compile(r"[A-Z]?[a-z]{1,9}")
"""Ordinary text has ellipses too, as in "Password…"."""
_CUT = re.compile(
    r"""(
        \s? \[\d[\d,]*\ (?:more\ characters|characters\ omitted|bytes\ omitted)[^]\n]*\]
        (?:\n\[[^]\n]*read_file[^]\n]*\])? \n?  # A note may say where the whole text is.
        | \n\[…\]\n
        | …
    )""",
    re.VERBOSE,
)


def without_cut_secrets(text: str, masks: Mapping[str, str]) -> str:
    """Only at a cut, because elsewhere the start of a secret may well be an ordinary word."""
    parts = _CUT.split(text)
    for cut in range(1, len(parts), 2):
        parts[cut - 1] = _without_a_start(parts[cut - 1], masks)
        parts[cut + 1] = _without_an_end(parts[cut + 1], masks)
    return "".join(parts)


def _without_a_start(text: str, masks: Mapping[str, str]) -> str:
    for secret, mask in masks.items():
        for position in _positions(text[-_SHORTEST_PIECE:], secret):
            piece = secret[: position + _SHORTEST_PIECE]
            if text.endswith(piece) and not _WORD.fullmatch(piece):
                return text.removesuffix(piece) + mask
    return text


def _without_an_end(text: str, masks: Mapping[str, str]) -> str:
    for secret, mask in masks.items():
        for position in _positions(text[:_SHORTEST_PIECE], secret):
            piece = secret[position:]
            if text.startswith(piece) and not _WORD.fullmatch(piece):
                return mask + text.removeprefix(piece)
    return text


def _positions(piece: str, secret: str) -> Iterator[int]:
    position = secret.find(piece) if len(piece) == _SHORTEST_PIECE else -1
    while position >= 0:
        yield position
        position = secret.find(piece, position + 1)
