"""Finds where the model disagrees with a text that is dictated to it, and what it would have written there."""

from collections.abc import Iterator
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np

from agent_ls.models.local import decoding
from agent_ls.models.local.drafts import Drafter
from agent_ls.models.local.engine import Engine, Logits
from agent_ls.ports import Dictation, Fork

MIN_CHANCE = 1e-4
_RIVALS_OF_A_TOKEN = 3
_LINE_TOKENS = 60
_BATCH_TOKENS = 64
"""Each token of a batch gets a row of logits, which may take half a megabyte."""


class _Rival(NamedTuple):
    """The model might have written this token in place of the dictated one at `position`."""

    chance: float
    position: int
    token: int


def find_forks(engine: Engine, logits: Logits, tokens: list[int], dictation: Dictation) -> Iterator[Fork]:
    """The engine has read the prompt, and `logits` follow it. `tokens` are those of the dictated text."""
    prompt = list(engine.cached)
    pieces = [engine.piece(token) for token in tokens]
    lines = [0, *accumulate(piece.count(b"\n") for piece in pieces)]
    saved = None if engine.can_roll_back else (prompt, engine.save_state())
    rivals = []
    for position, row in enumerate(_logits_before_each(engine, logits, tokens)):
        if lines[position] in dictation.open_lines:
            rivals += [each for each in _rivals(row, position, tokens[position]) if _is_wanted(engine, each, dictation)]
    saved = saved or (list(engine.cached), engine.save_state())

    known = set(enumerate(dictation.text.split("\n")))
    for rival in sorted(rivals, reverse=True)[: dictation.most]:
        line, path = lines[rival.position], [*prompt, *tokens[: rival.position]]
        engine.restore_state(*saved)
        engine.roll_back(len(path))
        after = engine.read([*path[len(engine.cached) :], rival.token], lambda: None)
        start = b"".join(pieces[: rival.position]).rpartition(b"\n")[2] + engine.piece(rival.token)
        old_line = [token for token, number in zip(tokens, lines, strict=False) if number == line]
        text = _finished_line(engine, after, start, old_line)
        if text is not None and (line, text) not in known:
            known.add((line, text))
            yield Fork(line, text, rival.chance)


def _logits_before_each(engine: Engine, logits: Logits, tokens: list[int]) -> Iterator[Logits]:
    yield logits
    for start in range(0, len(tokens) - 1, _BATCH_TOKENS):
        batch = tokens[:-1][start : start + _BATCH_TOKENS]
        yield from engine.extend(batch, outputs=len(batch))


def _rivals(logits: Logits, position: int, dictated: int) -> list[_Rival]:
    weights = np.exp(logits - logits.max())
    chances = weights / weights.sum()
    likely = [int(token) for token in np.flatnonzero(chances >= MIN_CHANCE) if token != dictated]
    return sorted((_Rival(float(chances[token]), position, token) for token in likely), reverse=True)[
        :_RIVALS_OF_A_TOKEN
    ]


def _is_wanted(engine: Engine, rival: _Rival, dictation: Dictation) -> bool:
    text = engine.piece(rival.token).decode("utf-8", "replace").strip()
    return bool(text) and not (text.startswith(tuple(dictation.unwanted)) or engine.ends_reply(rival.token))


def _finished_line(engine: Engine, logits: Logits, start: bytes, draft: list[int]) -> str | None:
    """Gives None if the model does not come to the end of the line."""
    line = start
    picks = islice(decoding.generate(engine, logits, 0, Drafter(draft)), _LINE_TOKENS)
    while b"\n" not in line:
        token = next(picks, None)
        if token is None or engine.ends_reply(token):
            return None
        line += engine.piece(token)
    return line.partition(b"\n")[0].decode("utf-8", "replace")
