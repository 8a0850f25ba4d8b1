"""Finds the code that a request is about: search proposes, and the model chooses among real candidates."""

import asyncio
import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePosixPath

from agent_ls.guided import ranking, values
from agent_ls.guided.outline import CONSTRUCTORS, definitions
from agent_ls.guided.project import is_data, is_prose, is_test, whole_word
from agent_ls.guided.prompts import prompt
from agent_ls.guided.ranking import terms
from agent_ls.guided.request import Request
from agent_ls.guided.units import Unit, unit_at, units_of
from agent_ls.guided.work import Work
from agent_ls.ports import Message
from agent_ls.wording import one_line

MAX_OFFERED = 8
_CLEAR_LEAD = 2.0
"""A unit that scores this many times the next needs no second opinion."""
_SEARCH_WEIGHT = 4.0
"""The worth of the best score, in units of the model's log-probability."""
_OUTLINE_CHARACTERS = 150
_RARELY = 6
"""A quotation that is in more units than this points to none of them."""
_A_FLAG = re.compile(r"(?<![\w-])--?[a-z]")
_READS_ARGUMENTS = re.compile(r"\bargv\b|add_argument\(|\bgetopts?\b|\bos\.Args\b|\bflag\.Parse\(|env::args\(")


async def locate(work: Work, files: Collection[str] = ()) -> list[Unit]:
    """The likeliest units first, from these files or else from all."""
    request, texts = work.request, work.project.texts
    for name in files:
        if lines := request.lines_in_focus(name):
            return [_around(name, texts.get(name, ""), lines, work.room)]
    units = await asyncio.to_thread(all_units, work, files)
    found = await asyncio.to_thread(ranking.scores, units, request.query)
    priors = await asyncio.to_thread(_priors, work, units)
    scored = {unit: (score + 0.2) * prior for unit, score, prior in zip(units, found, priors, strict=True)}
    best = await chosen(work, scored, request.text)
    setting = values.setting_read_by(best[0], units, request) if best else None
    return list(dict.fromkeys([setting, *best])) if setting else best


def all_units(work: Work, files: Collection[str] = ()) -> list[Unit]:
    texts = work.project.texts
    spared = work.request.spared
    names = files or [name for name, text in texts.items() if text.strip() and name not in spared]
    return [unit for name in names for unit in units_of(name, texts.get(name, ""), work.room)]


async def chosen(work: Work, scored: Mapping[Unit, float], about: str) -> list[Unit]:
    best = _varied(sorted(scored, key=lambda unit: -scored[unit]))
    if len(best) < 2 or scored[best[0]] > _CLEAR_LEAD * scored[best[1]]:
        return best
    chances = await weigh(work, best, about)
    top = scored[best[0]] or 1
    return sorted(best, key=lambda unit: -_SEARCH_WEIGHT * scored[unit] / top - math.log(chances[unit] + 0.02))


def _varied(ranked: list[Unit]) -> list[Unit]:
    """The many pieces of a long file must not crowd out all the other files."""
    counts = Counter[str]()

    def is_surplus(unit: Unit) -> bool:
        counts[unit.file] += 1
        return counts[unit.file] > MAX_OFFERED // 2

    return sorted(ranked, key=is_surplus)[:MAX_OFFERED]


async def weigh(work: Work, units: Sequence[Unit], about: str) -> dict[Unit, float]:
    """How likely the model finds each. They are shown in the files' order, so that their place gives no hint."""
    labels = {unit: _label(unit, units) for unit in sorted(units, key=lambda unit: (unit.file, unit.span.start))}
    parts = "\n".join(f"- `{label}`: {_outline(unit, set(terms(about)))}" for unit, label in labels.items())
    chat = [Message("user", prompt("locate").format(parts=parts, request=one_line(about, 400)))]
    chances = await work.voice.choose(chat, "It is about `", [f"{label}`" for label in labels.values()])
    return {unit: chances[f"{label}`"] for unit, label in labels.items()}


def _around(name: str, text: str, lines: range, room: int) -> Unit:
    units = units_of(name, text, room)
    touched = [unit.span for unit in units if unit.span.start < lines.stop and lines.start < unit.span.stop]
    return unit_at(name, text, range(touched[0].start, touched[-1].stop)) if touched else units[-1]


def _priors(work: Work, units: Sequence[Unit]) -> list[float]:
    patterns = map(whole_word, work.request.quotations)
    holders = ([unit for unit in units if pattern.search(unit.text)] for pattern in patterns)
    quoted = {unit for each in holders if len(each) <= _RARELY for unit in each}
    return [_prior(work, unit) * (2.5 if unit in quoted else 1) for unit in units]


def _prior(work: Work, unit: Unit) -> float:
    """What speaks for a unit, apart from its words."""
    request, factor = work.request, _prior_of_its_kind(work.request, unit)
    words = set(re.findall(r"[\w$]+", request.text))
    if PurePosixPath(unit.file).stem.lower() in set(map(str.lower, words)):
        factor *= 1.5
    defined = definitions(unit.text)
    holders = [] if unit.is_whole else [*unit.within, *(name for name in defined[:1] if name[0].isupper())]
    if words.intersection(holders):
        factor *= 3 if CONSTRUCTORS.intersection(defined) else 2
    elif words.intersection(map(str.lower, holders[:1])):
        factor *= 1.5
    if unit.within and any(f"{unit.within[-1]}.{name}" in request.text for name in defined):
        factor *= 2
    for name in words.intersection(defined):
        looks_like_code = re.search(r"_|[a-z][A-Z]", name) or re.search(rf"`{name}|{name}\(", request.text)
        factor *= 1 if name[0].isupper() else 2 if looks_like_code else 1.2  # A type is named in passing.
    if cursor := request.lines_in_focus(unit.file, or_cursor=True):
        factor *= 2 if cursor.start in unit.span else 1.3
    if request.follows_up and request.previous and any(unit.file == each.path for each in request.previous.changes):
        factor *= 1.3
    return factor * (0.2 if unit.file in request.examples else 1)


def _prior_of_its_kind(request: Request, unit: Unit) -> float:
    factor = 1.0
    if is_test(unit.file) and "test" not in terms(request.text):
        factor *= 0.3
    is_aside = is_prose(unit.file) or re.match(r"(?:docs?|examples?)/", unit.file)
    if is_aside and not re.search(r"readme|\bdoc|changelog|typo|example", request.text, re.IGNORECASE):
        factor *= 0.4
    if is_prose(unit.file) and request.is_for_the_docs:
        factor *= 3
    if is_data(unit.file) and request.reports_a_bug:  # A symptom quotes the data, but its cause is in the code.
        factor *= 0.2
    if _A_FLAG.search(request.text) and _READS_ARGUMENTS.search(unit.text) and not request.reports_a_bug:
        factor *= 2.5
    return factor


def _label(unit: Unit, among: Sequence[Unit]) -> str:
    def name(each: Unit) -> str:
        dotted = ".".join([*each.within, *definitions(each.text)[:1]])
        return each.file if each.is_whole else f"{dotted or 'top'} in {each.file}"

    is_unique = sum(name(each) == name(unit) for each in among) == 1
    return name(unit) if is_unique else f"line {unit.span.start + 1} of {unit.file}"


def _outline(unit: Unit, wanted: set[str]) -> str:
    """What it defines, and the line that has most in common with the request."""
    names = ", ".join(definitions(unit.text)[:6]) if unit.is_whole else ""
    lines = [line for line in unit.text.split("\n") if re.search("[A-Za-z]{3}", line) and not line.startswith("#!")]
    line = max(lines, key=lambda line: len(wanted.intersection(terms(line))), default="")
    return one_line("; ".join(filter(None, (names, line.strip()))), _OUTLINE_CHARACTERS)
