"""Ranks passages by the words that they share with a query, with BM25. It blocks."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence

from agent_ls.guided.passages import Passage
from agent_ls.guided.project import Project

MAX_PARSED_FILES = 40
MAX_QUERY_WORDS = 100
_STEM_LETTERS = 5
_NAME_WEIGHT = 3
_SATURATION = 1.2
_LENGTH_PENALTY = 0.3
"""This is less than is usual for prose, because a long function is changed more often than a short one."""
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W_\u2e80-\u9fff]+")
"""Chinese and Japanese have no spaces, so each of their characters counts as a word."""


def words(text: str) -> list[str]:
    """Splits names too, and keeps only the start of each word, so that `renewing` finds `renewLoan`."""
    return [word.removesuffix("s")[:_STEM_LETTERS] or word for word in _WORD.findall(_HUMP.sub(" ", text).casefold())]


def search(
    project: Project, query: str, among: Sequence[str] | None = None, also: Collection[str] = ()
) -> dict[Passage, float]:
    """Scores the passages of the most promising files, and of those in `also`."""
    wanted = list(dict.fromkeys(words(query)))[:MAX_QUERY_WORDS]
    names = _promising(project, wanted, project.names if among is None else among)
    passages = [passage for name in dict.fromkeys([*also, *names]) for passage in project.passages(name)]
    counts = [Counter(_words_of(passage)) for passage in passages]
    return dict(zip(passages, _scores(wanted, counts, [each.total() for each in counts]), strict=True))


def best_lines(passage: Passage, query: str, count: int) -> list[str]:
    """Gives the lines that share most with the query, in their order."""
    lines = [line for line in passage.text.split("\n") if line.strip()]
    counts = [Counter(words(line)) for line in lines]
    scores = _scores(set(words(query)), counts, [each.total() for each in counts])
    best = sorted(range(len(lines)), key=lambda number: -scores[number])[:count]
    return [lines[number] for number in sorted(best)]


def _words_of(passage: Passage) -> list[str]:
    owners = passage.within.within if passage.within else ()
    return [*words(" ".join([passage.text, passage.file, *owners])), *words(" ".join(passage.names)) * _NAME_WEIGHT]


def _promising(project: Project, wanted: list[str], names: Sequence[str]) -> list[str]:
    """Counting letters is far quicker than parsing, so that comes first."""
    if len(names) == 1:
        return list(names)
    found, counts, lengths = [], [], []
    for name in names:
        if text := project.searched_text(name):
            text = f"{name} {text}".casefold()
            found.append(name)
            counts.append(Counter({word: text.count(word) for word in wanted}))
            lengths.append(len(text))
    scores = dict(zip(found, _scores(wanted, counts, lengths), strict=True))
    return sorted(found, key=lambda name: -scores[name])[:MAX_PARSED_FILES]


def _scores(wanted: Collection[str], counts: list[Counter[str]], lengths: list[int]) -> list[float]:
    mean_length = sum(lengths) / len(lengths) if any(lengths) else 1
    rarity = {}
    for word in wanted:
        holders = sum(each[word] > 0 for each in counts)
        rarity[word] = math.log(1 + (len(counts) - holders + 0.5) / (holders + 0.5))

    def score(count: Counter[str], length: int) -> float:
        damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * length / mean_length)
        return sum(rarity[word] * count[word] / (count[word] + damping) for word in wanted)

    return list(map(score, counts, lengths))
