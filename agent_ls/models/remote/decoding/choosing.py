"""Works out how likely each of several continuations is, without knowing the model's tokenizer."""

import re
from collections.abc import Awaitable, Callable, Sequence
from itertools import takewhile

NextTokens = Callable[[str, Sequence[str]], Awaitable[dict[str, float]]]
"""It gets the text so far, and the options that may follow."""
_WORTH_FOLLOWING = 0.02
_LAST_WORD = re.compile(r"\s?[^\w\s]*\w*\Z")


async def by_probabilities(next_tokens: NextTokens, forced: str, options: Sequence[str]) -> list[float]:
    """Asks only where the options part. The chances sum to 1."""
    shared = _shared_start(options)
    if len(options) == 1 or shared in options:
        return _alike(len(options))
    skipped = _LAST_WORD.sub("", shared, count=1)  # A token may reach from there to beyond the parting.
    forced, rests = forced + skipped, [option.removeprefix(skipped) for option in options]
    tokens = await next_tokens(forced, rests)
    fitting = {token: [n for n, rest in enumerate(rests) if _begins(rest, token)] for token in tokens if token}
    total = sum(tokens[token] for token, numbers in fitting.items() if numbers)
    # An option that is not listed is less likely than any that is.
    weights = [min(tokens.values(), default=1) / len(options) or 1e-12] * len(options)
    for token, numbers in fitting.items():
        within = _alike(len(numbers))
        if len(numbers) > 1 and tokens[token] > _WORTH_FOLLOWING * total:
            within = await by_probabilities(next_tokens, forced + token, [rests[n][len(token) :] for n in numbers])
        for number, chance in zip(numbers, within, strict=True):
            weights[number] += tokens[token] * chance
    return [weight / sum(weights) for weight in weights]


def by_votes(written: Sequence[str], options: Sequence[str]) -> list[float]:
    """Each sampled text has one vote. A text that does not end its line was cut off."""
    votes = [0.0] * len(options)
    for text in written:
        numbers = _meant_by(text.lstrip(), [option.lstrip() for option in options]) or range(len(options))
        for number in numbers:
            votes[number] += 1 / len(numbers) / len(written)
    return votes


def _meant_by(text: str, options: Sequence[str]) -> list[int]:
    """Finds the longest option that the text starts with, and those inside which it was cut off."""
    whole = [option for option in options if text.startswith(option) and not _is_in_a_word(text, len(option))]
    longest = max(whole, key=len, default=None)
    return [number for number, option in enumerate(options) if option == longest or option.startswith(text)]


def _is_in_a_word(text: str, position: int) -> bool:
    return text[:position][-1:].isalnum() and text[position:][:1].isalnum()


def _begins(text: str, token: str) -> bool:
    """A token may also end the text and go on, as with a backtick and a full stop, but not within a word."""
    goes_on = token.startswith(text) and not token[len(text) : len(text) + 1].isalnum()
    return text.startswith(token) or goes_on


def _shared_start(texts: Sequence[str]) -> str:
    columns = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in columns)


def _alike(count: int) -> list[float]:
    return [1 / count for _ in range(count)]
