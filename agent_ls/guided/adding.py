"""Puts in a new function. The model writes only that, and so cannot damage the rest."""

import re
import textwrap

from agent_ls.guided.outline import definitions, indentation, outline
from agent_ls.guided.project import is_test, whole_word
from agent_ls.guided.tidy import named_blocks, without_demonstration
from agent_ls.guided.units import Unit, unit_at

_ONLY_ADDS = re.compile(
    r"\b(?:add|create|define|implement|write)\b(?:(?!\b(?:to|in|into|inside|at|for|of|from|that)\b).){0,50}"
    r"(?:\b(?:function|method|property|test)\b|\w\()(?!.*\b(?:use|call)s? it\b)",
    re.IGNORECASE,
)
_ASYNCHRONOUS = re.compile(r"\b(?:async(?:hronous)? (?:\S+ )?(?:function|method|test|def)|coroutine)\b", re.IGNORECASE)
_KIND = re.compile(r"\b(?:(property|static ?method|class ?method)|function|method|that|which)\b", re.IGNORECASE)
"""What is to be added is named first. Later words tell what it does."""


def neighbour_for(unit: Unit, whole: str, request: str, plan: str) -> Unit | None:
    """The function that the new one should follow. None if more may be needed than one new function."""
    # Elsewhere than in Python, a short file may have to export the function too.
    may_be_added = not unit.is_whole or (
        unit.file.endswith(".py") and "__all__" not in whole and _ONLY_ADDS.search(request) and " and " not in plan
    )
    if not (may_be_added and _ONLY_ADDS.search(plan)):
        return None
    found = outline(whole)
    groups = [each.name for each in found if each.is_group]
    functions = [each for each in found if not each.is_group and set(groups).issuperset(each.within)]
    if unit.is_whole:
        group = tuple(name for name in groups if whole_word(name).search(f"{request} {plan}"))[:1]
        near = [each for each in functions if each.within == group] if group or not groups else []
    else:
        group = (*unit.within, *definitions(unit.text)[:1])
        own = [each for each in functions if each.span.start < unit.span.stop and unit.span.start < each.span.stop]
        near = own or [each for each in functions if each.within == group]
    return unit_at(unit.file, whole, near[-1].span) if near else None


def opening_words(neighbour: Unit, request: str) -> str:
    if not neighbour.file.endswith(".py"):
        return ""
    keyword = "async def" if _ASYNCHRONOUS.search(request) else "def"
    if is_test(neighbour.file) and re.search(r"\btests?\b(?![/.])", request, re.IGNORECASE):
        return f"{keyword} test"
    kind = _KIND.search(request)
    decorator = (kind[1] or "").replace(" ", "").lower() if kind and neighbour.within else ""
    return f"@{decorator}\n{keyword}" if decorator else keyword


def with_what_is_new(shown: str, written: str, neighbour: Unit, whole: str) -> str:
    """The neighbour as it was shown, and the new definitions. The rest is repetition, or a demonstration."""
    existing = {each.name for each in outline(whole) if each.within == neighbour.within}
    blocks = named_blocks(textwrap.dedent(without_demonstration(written)))
    gap = "\n\n\n" if "\n\n\n" in whole and not neighbour.within else "\n\n"
    new = "".join(gap + text.strip() for name, text in blocks if name and name not in existing)
    if "\n\t" in neighbour.text:
        new = re.sub(r"(?m)^(?: {4})+", lambda spaces: "\t" * (len(spaces[0]) // 4), new)
    # A method is shown with its margin if one of its lines has none, as in a long string.
    return shown.rstrip() + textwrap.indent(new, shown[: indentation(shown)])
