"""Picks tokens: sampling, drafts and choices."""

from collections.abc import Callable, Iterator

import numpy as np

from agent_ls.models.local.drafts import Drafter
from agent_ls.models.local.engine import Engine, Logits, shared_length
from agent_ls.models.local.grammar import CallGrammar

TOP_K = 40
MIN_P = 0.05
_random = np.random.default_rng()


def pick(logits: Logits, temperature: float) -> int:
    if temperature <= 0:
        return int(logits.argmax())
    top = np.argpartition(logits, -TOP_K)[-TOP_K:]
    weights = np.exp((logits[top].astype(np.float64) - logits.max()) / temperature)
    weights[weights < MIN_P] = 0
    return int(_random.choice(top, p=weights / weights.sum()))


def generate(
    engine: Engine, logits: Logits, temperature: float, drafter: Drafter, grammar: CallGrammar | None = None
) -> Iterator[int]:
    """Yields tokens, until the window is full. The caller lets the grammar follow each token."""
    reply: list[int] = []
    rows: list[Logits] = [logits]
    guessed: list[int] = []
    while True:
        for accepted, row in enumerate(rows):
            if grammar:
                grammar.restrict(row)
            token = pick(row, temperature)
            reply.append(token)
            yield token
            if guessed[accepted : accepted + 1] != [token]:
                break
        drafter.learn(len(guessed), accepted)
        engine.roll_back(len(engine.cached) - (len(guessed) - accepted))
        room = engine.window - len(engine.cached) - 1
        if room < 0:
            return
        guessed = _guess(reply, drafter, grammar)[:room] if engine.can_roll_back else []
        rows = engine.extend([token, *guessed], outputs=1 + len(guessed))


def _guess(reply: list[int], drafter: Drafter, grammar: CallGrammar | None) -> list[int]:
    if grammar is None:
        return drafter.guess(reply)
    if not grammar.is_active:  # A call mostly quotes the conversation, where prose does not.
        return []
    return grammar.dictated() or drafter.guess(reply)


def choose(read: Callable[[list[int]], Logits], prompts: dict[int, list[int]]) -> dict[int, float]:
    """Gives each prompt's probability, given that it is one of them. Only the places where they part are read."""
    first = next(iter(prompts.values()))
    fork = min(shared_length(first, tokens) for tokens in prompts.values())
    if any(len(tokens) == fork for tokens in prompts.values()):
        return dict.fromkeys(prompts, 1 / len(prompts))
    logits = read(first[:fork])
    branches = sorted({tokens[fork] for tokens in prompts.values()})
    weights = np.exp(logits[branches] - logits[branches].max())
    chances: dict[int, float] = {}
    for token, weight in zip(branches, weights / weights.sum(), strict=True):
        branch = {index: tokens for index, tokens in prompts.items() if tokens[fork] == token}
        within = choose(read, branch) if weight > 0.02 else dict.fromkeys(branch, 1 / len(branch))
        chances |= {index: float(weight) * chance for index, chance in within.items()}
    return chances
