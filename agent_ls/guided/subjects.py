"""Which files or folder a request wants moved or deleted."""

import re
from collections.abc import Container

from agent_ls.guided import ranking
from agent_ls.guided.locate import MAX_OFFERED, weigh
from agent_ls.guided.orders import END, START
from agent_ls.guided.project import Project
from agent_ls.guided.ranking import terms
from agent_ls.guided.units import Unit
from agent_ls.guided.work import GiveUp, Work

MAX_OF_A_KIND = 10
_SURE_ENOUGH = 0.6
_A_FOLDER = re.compile(
    r"(?:^|\b(?:delete|remove|drop|rid of|need|move|rename|put) )(?:(?:the|whole|entire|old|unused) )*+"
    r"(?:(?:folder|directory) `?(?P<after>[\w./-]*[\w-])/?`?"
    r"|`?(?P<before>[\w./-]*[\w-])(?:/?`? (?:folder|directory|dir)|/`?)|(?P<path>[\w.-]++(?:/[\w-]++)++))"
    r"(?=$|[.,;!?](?:\s|$)| (?:to|into|under|and|is|any|anymore|because|since|please|can|should)\b)",
    re.IGNORECASE,
)
_A_KIND = re.compile(
    rf"{START}(?:delete|remove|rm|get rid of|clean up(?=[\w *.]*\b(?:log|bak|tmp|orig|pyc)\b)) "
    r"(?:(?:all|of|the) )*+(?=(?P<all>\*|\S++ files)?)"
    r"(?:\*?\.(?P<ending>\w++)(?: files?)?|(?P<word>\w++) files?)"
    rf"(?: (?:in|under|from) (?:the )?(?P<folder>[\w./-]*[\w/])(?: folder| directory)?)?{END}",
    re.IGNORECASE,
)
_VAGUE = frozenset(terms("old unused obsolete stale leftover file script good"))


def folder(project: Project, orders: str) -> str | None:
    """The folder itself, and not one that only says where a file is."""
    if not (found := _A_FOLDER.search(orders)) or "§" in orders[: found.start()]:
        return None
    return project.folder_called(found["after"] or found["before"] or found["path"])


def files_of_a_kind(project: Project, orders: str) -> list[str]:
    """As in "delete *.log" or "remove the .bak files in data/". More than a few would be a question each."""
    if not (found := _A_KIND.search(orders)):
        return []
    names = list(project.texts)
    if found["folder"]:
        place = project.folder_called(found["folder"])
        names = project.inside(place) if place else []
    names = [name for name in names if name.endswith(f".{found['ending'] or found['word']}")]
    if len(names) > MAX_OF_A_KIND:
        raise GiveUp(f"That is {len(names)} files, and I delete at most {MAX_OF_A_KIND} at once, or a whole folder.")
    return names if len(names) == 1 or found["all"] else []


async def described_file(work: Work, verb: str, spared: Container[str] = ()) -> str:
    """Only if the search and the model agree on it."""
    texts = work.project.texts
    units = [Unit(name, range(0), texts[name][:1000], True) for name in texts]
    scores = dict(zip(units, ranking.scores(units, work.request.query), strict=True))
    best = sorted((unit for unit in units if unit.file not in spared), key=lambda unit: -scores[unit])[:MAX_OFFERED]
    chances = await weigh(work, best, work.request.text) if best else {}
    sure = [unit for unit in best[:2] if chances[unit] > _SURE_ENOUGH and scores[unit]]
    is_tied = sure and list(scores.values()).count(scores[sure[0]]) > 1
    if not sure or is_tied or _lacks_a_topic(work.project, sure[0].file, work.request.text):
        raise GiveUp(f"Which file should I {verb}? Please name it.")
    return sure[0].file


def _lacks_a_topic(project: Project, name: str, request: str) -> bool:
    """As the tests of a cart do, if those "for users" are asked for."""
    topics = set(terms(" ".join(re.findall(r"\b(?:for|of|about) (?:the )?(\S+)", request)))) - _VAGUE
    return not topics.issubset(terms(f"{name} {project.texts[name]}"))
