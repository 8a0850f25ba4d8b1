"""Picks tokens: sampling, drafts and choices."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from agent_ls.models.local.engine import Engine, Logits, shared_length

TOP_K = 40
MIN_P = 0.05
MAX_DRAFT = 48
_random = np.random.default_rng()


def pick(logits: Logits, temperature: float, banned: Collection[int]) -> tuple[int, float]:
    """A token, and by how much its logit leads the runner-up's."""
    logits[list(banned)] = -np.inf
    best = int(logits.argmax())
    lead = float(logits[best])
    if temperature <= 0:
        logits[best] = -np.inf
        return best, lead - float(logits.max())
    top = np.argpartition(logits, -TOP_K)[-TOP_K:]
    weights = np.exp((logits[top].astype(np.float64) - lead) / temperature)
    weights[weights < MIN_P] = 0
    return int(_random.choice(top, p=weights / weights.sum())), lead - float(np.sort(logits[top])[-2])


class Drafter:
    """Guesses the next tokens from a text that the reply is expected to repeat."""

    def __init__(self, tokens: Sequence[int]) -> None:
        self._tokens = list(tokens)
        self._position = 0
        self._length = 8

    def guess(self, reply: Sequence[int]) -> list[int]:
        for size in (6, 3, 2):
            tail = list(reply[-size:])
            ends = [end for end in range(len(tail), len(self._tokens)) if self._tokens[end - 1] == tail[-1]]
            ends = [end for end in ends if self._tokens[end - len(tail) : end] == tail]
            if ends:
                self._position = min(ends, key=lambda end: (end < self._position, abs(end - self._position)))
                return self._tokens[self._position : self._position + (self._length if size > 2 else 2)]
        return []

    def learn(self, guessed: int, accepted: int) -> None:
        self._position += accepted
        if guessed:
            self._length = min(2 * self._length, MAX_DRAFT) if accepted == guessed else max(4, self._length // 3)


def generate(
    engine: Engine, logits: Logits, temperature: float, draft: Sequence[int], banned: Sequence[Sequence[int]]
) -> Iterator[tuple[int, float]]:
    """Tokens and their leads, until the window is full. A draft is checked a batch at a time."""
    drafter = Drafter(draft if engine.can_roll_back else ())
    reply: list[int] = []
    rows: list[Logits] = [logits]
    guessed: list[int] = []
    while True:
        for accepted, row in enumerate(rows):
            token, lead = pick(row, temperature, [token for position, token in banned if position == len(reply)])
            reply.append(token)
            yield token, lead
            if guessed[accepted : accepted + 1] != [token]:
                break
        drafter.learn(len(guessed), accepted)
        engine.roll_back(len(engine.cached) - (len(guessed) - accepted))
        room = engine.window - len(engine.cached) - 1
        if room < 0:
            return
        guessed = drafter.guess(reply)[:room]
        rows = engine.extend([token, *guessed], outputs=1 + len(guessed))


def choose(engine: Engine, prompts: dict[int, list[int]]) -> dict[int, float]:
    """Each prompt's probability, given that it is one of them. Only the places where they part are read."""
    first = next(iter(prompts.values()))
    fork = min(shared_length(first, tokens) for tokens in prompts.values())
    if any(len(tokens) == fork for tokens in prompts.values()):
        return dict.fromkeys(prompts, 1 / len(prompts))
    logits, _ = engine.read(first[:fork], lambda done, total: None)
    branches = sorted({tokens[fork] for tokens in prompts.values()})
    weights = np.exp(logits[branches] - logits[branches].max())
    chances: dict[int, float] = {}
    for token, weight in zip(branches, weights / weights.sum(), strict=True):
        branch = {index: tokens for index, tokens in prompts.items() if tokens[fork] == token}
        within = choose(engine, branch) if weight > 0.02 else dict.fromkeys(branch, 1 / len(branch))
        chances |= {index: float(weight) * chance for index, chance in within.items()}
    return chances
