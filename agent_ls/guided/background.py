"""Chooses what the model is shown beside the passage that it rewrites. It blocks."""

import re
from collections import defaultdict
from collections.abc import Iterator
from heapq import nlargest

from agent_ls.code.outline import Definition
from agent_ls.guided.passages import Passage, passage_at
from agent_ls.guided.project import Project
from agent_ls.guided.search import words
from agent_ls.guided.steps import Step
from agent_ls.guided.work import Work
from agent_ls.protocol.events import FileDiff
from agent_ls.wording import fenced, one_line, shortened

_BACKGROUND_CHARACTERS = 900
_MAX_DEFINITIONS = 5
_SHORT_TYPE_LINES = 8
_MAX_FIELDS = 3
_USES_OF_A_FIELD = 2
_FIELD = re.compile(r"(?<=[\w)\]])(?:\.|->)(_*[A-Za-z]\w*+)(?!\()")


def background_for(work: Work, step: Step, passage: Passage) -> list[str]:
    related = related_lines(work.project, passage, f"{step.gist} {work.request.text}")
    return [*_from_the_conversation(work, passage.file), *related]


def related_lines(project: Project, passage: Passage, request: str) -> list[str]:
    """A model that sees one function makes up the rest, unless it sees what the file calls the things asked about."""
    lines, asked = project.text(passage.file).split("\n"), set(words(request))
    definitions = project.files.definitions(project.path(passage.file))
    others = [each for each in definitions if each.line not in passage.lines]
    shown = {*_lines_that_define(asked, others), *_lines_that_use(asked, lines, passage)} if definitions else set()
    listing = "\n".join(one_line(lines[number], 120) for number in sorted(shown) if lines[number].strip())
    return [f"Elsewhere, {passage.file} has:\n{fenced(listing)}"] if listing else []


def _lines_that_define(asked: set[str], definitions: list[Definition]) -> Iterator[int]:
    functions = [each for each in definitions if each.kind in ("function", "method")]
    shared = {each: sum(len(word) > 3 for word in asked.intersection(words(each.name))) for each in definitions}
    for each in sorted(filter(shared.get, definitions), key=lambda each: -shared[each])[:_MAX_DEFINITIONS]:
        has_only_fields = not any(other.line in each.lines for other in functions)
        yield from each.lines if has_only_fields and len(each.lines) <= _SHORT_TYPE_LINES else [each.line]


def _lines_that_use(asked: set[str], lines: list[str], passage: Passage) -> list[int]:
    """Gives, for each field that the request names and the passage lacks, the uses that are most like the passage."""
    own_words, own_fields = set(words(passage.text)), set(_FIELD.findall(passage.text))
    uses = defaultdict[str, list[int]](list)
    for number, line in enumerate(lines):
        for name in set(_FIELD.findall(line)) - own_fields:
            if asked.issuperset(words(name)):
                uses[name].append(number)

    def likeness(number: int) -> int:
        return len((own_words | asked).intersection(words(lines[number])))

    return [
        number for name in sorted(uses)[:_MAX_FIELDS] for number in nlargest(_USES_OF_A_FIELD, uses[name], likeness)
    ]


def _from_the_conversation(work: Work, name: str) -> list[str]:
    request, parts = work.request, list[str]()
    changed = {change.path for change in work.changes}
    for other in request.named:
        text = work.project.text(other) if other in work.project.names else ""
        if other != name and other not in changed and 0 < len(text) <= _BACKGROUND_CHARACTERS and not parts:
            parts.append(f"For reference, {passage_at(other, text).quoted}")
    if request.follows_up and request.previous:
        parts.append(f'My last request was: "{request.previous.text}"')
        if request.answered_before:
            parts.append(f'You answered: "{request.answered_before}"')
        parts += [_described(change) for change in request.previous.changes[:2] if change.diff]
    return [*parts, *(_described(change) for change in work.changes[-2:] if change.diff)]


def _described(change: FileDiff) -> str:
    """It is not given as a diff, which the model would answer with another."""
    lines = change.diff.split("\n")[2:]
    old, new = ("\n".join(line[1:] for line in lines if line.startswith(sign)) for sign in "-+")
    old, new = (shortened(text, _BACKGROUND_CHARACTERS // 2) for text in (old, new))
    if old and new:
        return f"Done already: in {change.path}, this:\n{fenced(old)}\nbecame:\n{fenced(new)}"
    return f"Done already: {change.path} {'got' if new else 'lost'} these lines:\n{fenced(new or old)}"
