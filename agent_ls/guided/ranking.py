"""Ranks pieces of the project by the words of a request."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

from agent_ls.guided.outline import definitions
from agent_ls.guided.units import Unit

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+(?:\.\d+)?|[^\W\dA-Za-z_]+")
_FILLER = frozenset(
    "a also an and any are as at be but by can could did do does don for from has have how i if in instead into is it "
    "its just like make me my need no not now of on or our please s should so t thanks that the their them then there "
    "they this to up us want was we well what when where which who why will with would you".split()
)
_CONSTANT = re.compile(r"^[ \t]*+(?:\w++ ){0,3}([A-Z][A-Z\d_]{2,}+|__\w++)(?:: [^=\n]++| *+)=(?!=)", re.MULTILINE)
_NAME_WEIGHT = 3


def terms(text: str) -> list[str]:
    """Words, and the parts of identifiers, cut to a rough stem. Whole identifiers count too."""
    words = [word for word in map(str.lower, _WORD.findall(text)) if word not in _FILLER]
    stems = [re.sub(r"(?<=\w{3})(?:ation|ing|ies|ed|es|e|s|y)$", "", word)[:6] for word in words]
    return stems + [name.lower() for name in re.findall(r"\b\w+(?:_\w+|[a-z][A-Z]\w*)", text)]


def scores(units: Sequence[Unit], query: Mapping[str, float]) -> list[float]:
    """By BM25. What a unit is called, and the name of its file, weigh more than its text."""
    documents = [_counted(unit) for unit in units]
    average = sum(document.total() for document in documents) / max(len(documents), 1) or 1
    rarity = {term: math.log(1 + len(documents) / max(1, sum(term in each for each in documents))) for term in query}
    return [
        sum(
            weight * rarity[term] * each[term] / (each[term] + 0.6 + 0.4 * each.total() / average)
            for term, weight in query.items()
            if term in each
        )
        for each in documents
    ]


@lru_cache(maxsize=20_000)
def _counted(unit: Unit) -> Counter[str]:
    names = definitions(unit.text) + _CONSTANT.findall(unit.text) + ([unit.file] if unit.is_whole else [])
    return Counter(terms(" ".join([unit.file, *unit.within, unit.text])) + _NAME_WEIGHT * terms(" ".join(names)))
