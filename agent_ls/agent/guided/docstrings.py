"""Keeps long Python docstrings out of a rewrite. They are often most of a function, and every token takes time."""

import re

_LONG_LINES = 5
_DOCUMENTED = re.compile(
    r"^(?P<header>[ \t]*+(?:async )?(?:def|class) (?P<name>\w++)(?:.*\n){0,40}?.*:[ \t]*(?:#.*)?\n)"
    r'(?P<docstring>[ \t]++r?"""(?s:.*?)"""[ \t]*(?:\n|\Z))?',
    re.MULTILINE,
)


def folded(code: str) -> str:
    """With only the first line of each long docstring."""
    long = _long_ones(code)

    def fold(match: re.Match[str]) -> str:
        if not (docstring := long.get(match["name"])):
            return match[0]
        margin, _, words = docstring.partition('"""')
        summary = words.strip().partition("\n")[0].strip().rstrip('"\\')
        return f'{match["header"]}{margin}"""{summary}"""\n'

    return _DOCUMENTED.sub(fold, code)


def unfolded(new: str, old: str) -> str:
    """Each long docstring of `old` takes the place of whatever its definition has in `new`."""
    long = _long_ones(old)

    def unfold(match: re.Match[str]) -> str:
        return match["header"] + long[match["name"]] if match["name"] in long else match[0]

    return _DOCUMENTED.sub(unfold, new)


def _long_ones(code: str) -> dict[str, str]:
    """By the name of their definition, which must be the only one of that name."""
    found = [(match["name"], match["docstring"] or "") for match in _DOCUMENTED.finditer(code)]
    names = [name for name, _ in found]
    return {name: text for name, text in found if text.count("\n") >= _LONG_LINES and names.count(name) == 1}
