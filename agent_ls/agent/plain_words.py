"""Categories of permission, in words for someone who has only described what they want."""

from collections.abc import Iterable
from typing import NamedTuple

from agent_ls.permissions.needs import HOOK, NO_CHECKPOINT, UNCONFINED, UNREQUESTED, UNVERIFIED, Category

OUTSIDE_AGENT = "outside_agent"


class _Words(NamedTuple):
    in_general: str
    this_time: str


_CATEGORIES: dict[str, _Words] = {
    Category.FILESYSTEM_READ: _Words("read the project's files", "read this file"),
    Category.FILESYSTEM_WRITE: _Words("create, change and move files in the project", "make this change"),
    Category.FILESYSTEM_DELETE: _Words("delete files", "delete this"),
    Category.SHELL_EXEC: _Words("run commands", "run this command"),
    Category.GIT_WRITE: _Words("change the version history", "change the version history"),
    Category.GIT_PUSH: _Words("publish to your repository", "publish this change to your repository"),
    Category.DEPLOY: _Words("deploy", "deploy this"),
    Category.HTTP_FETCH: _Words("use the internet", "fetch this from the internet"),
    Category.PAID_API_CALL: _Words("use paid services", "use a service that may cost money"),
    Category.EXTERNAL_MESSAGE: _Words("send messages to others", "send this message"),
    Category.SECRET_FILE: _Words("open files with secrets", "open a file that may hold secrets"),
    Category.GIT_INTERNALS: _Words("change git's own files", "change git's own files"),
    Category.LANGUAGE_SERVER: _Words("start language servers", "start a language server"),
}


def in_general(categories: Iterable[str]) -> str:
    return "; ".join(_CATEGORIES[category].in_general for category in categories)


def purpose(categories: Iterable[str]) -> str:
    """Says what the user is asked to allow. A doubt comes with a warning of its own."""
    others = {UNCONFINED: "run outside the sandbox", OUTSIDE_AGENT: "start another agent"}
    words = [
        _CATEGORIES[each].in_general if each in _CATEGORIES else others.get(each, "use something outside agent-ls")
        for each in categories
        if each not in (HOOK, NO_CHECKPOINT, UNREQUESTED, UNVERIFIED)
    ]
    return f"Needs your leave to {'; '.join(dict.fromkeys(words))}." if words else ""


def question(categories: Iterable[str]) -> str:
    """Asks about the gravest of the categories. One that is not known may mean anything."""
    known = list(_CATEGORIES)
    gravest = max(categories, key=lambda category: known.index(category) if category in known else len(known))
    if gravest == OUTSIDE_AGENT:
        return "May I start this other agent? It acts outside agent-ls's permissions, and will not ask you."
    if gravest == UNCONFINED:
        return "May I run this command outside the sandbox?"
    if gravest == UNVERIFIED:
        return "May I make this change, although I could not check all of it?"
    if gravest == UNREQUESTED:
        return "May I do this, although you may not have asked for it?"
    if gravest == HOOK:
        return "May I do this? Your hook leaves it to you."
    if gravest == NO_CHECKPOINT:
        return "May I do this, although it could not be taken back?"
    return f"May I {_CATEGORIES[gravest].this_time if gravest in known else 'use something outside agent-ls'}?"
