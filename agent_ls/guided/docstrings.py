"""Keeps long Python docstrings out of a rewrite. They are often most of a function, and every token takes time."""

import re

_LONG_LINES = 5
_OPENING = r"[ \t]*+(?:async )?(?:def|class) "
_DOCUMENTED = re.compile(
    rf"^(?P<header>{_OPENING}(?P<name>\w++)(?:.*\n(?!{_OPENING})){{0,40}}?.*:[ \t]*(?:#.*)?\n)"
    r'(?P<docstring>[ \t]++r?"""(?>(?s:.*?)""")[ \t]*+(?:#.*)?(?:\n|\Z))?',
    re.MULTILINE,
)


def folded(code: str) -> str:
    """With only the first line of each long docstring."""
    long = _long_ones(code)

    def fold(match: re.Match[str]) -> str:
        return match["header"] + _summary(long[match["name"]]) if match["name"] in long else match[0]

    return _DOCUMENTED.sub(fold, code)


def unfolded(new: str, old: str) -> str:
    """Each long docstring of `old` takes the place of whatever its definition has in `new`."""
    found, old_names = list(_DOCUMENTED.finditer(new)), {match["name"] for match in _DOCUMENTED.finditer(old)}
    places: dict[int, str] = {}
    for name, docstring in _long_ones(old).items():
        namesakes = [match for match in found if match["name"] == name]
        heirs = namesakes or [match for match in found if match["name"] not in old_names]  # It may have been renamed.
        alike = [match for match in heirs if (match["docstring"] or "").strip() == _summary(docstring).strip()]
        if owners := alike or namesakes or (heirs if len(heirs) == 1 else []):
            places.setdefault(owners[0].start(), docstring)

    def unfold(match: re.Match[str]) -> str:
        return match["header"] + places[match.start()] if match.start() in places else match[0]

    return _DOCUMENTED.sub(unfold, new)


def _summary(docstring: str) -> str:
    margin, _, words = docstring.partition('"""')
    first_line = words.strip().partition("\n")[0].strip().rstrip('"\\')
    return f'{margin}"""{first_line}"""\n'


def _long_ones(code: str) -> dict[str, str]:
    """By the name of their definition, which must be the only one of that name."""
    found = [(match["name"], match["docstring"] or "") for match in _DOCUMENTED.finditer(code)]
    names = [name for name, _ in found]
    return {name: text for name, text in found if text.count("\n") >= _LONG_LINES and names.count(name) == 1}
