"""Tests a file name against many globs at once."""

import fnmatch
import re
from collections.abc import Callable, Iterable

_WILDCARD = re.compile(r"[*?\[]")


def any_glob(globs: Iterable[str]) -> Callable[[str], bool]:
    """Most globs are a name or an ending. Those need no regular expression, which is ten times slower."""
    names, endings, others = set(), [], []
    for glob in globs:
        if not _WILDCARD.search(glob):
            names.add(glob)
        elif glob[0] == "*" and not _WILDCARD.search(glob, 1):
            endings.append(glob[1:])
        else:
            others.append(fnmatch.translate(glob))
    ending, other = tuple(endings), re.compile("|".join(others) or "(?!)").match
    return lambda name: name in names or name.endswith(ending) or other(name) is not None
