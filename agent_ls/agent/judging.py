"""Scores what a small model is about to do against the user's message.

A small model often takes a mention for an order, and answers yes or no almost at random. But asked what is to become of
one file or command, it picks well among deleting, editing, leaving alone and so on.
"""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from agent_ls.agent.prompts import prompt
from agent_ls.ports import Decoder, Message
from agent_ls.wording import listed, one_line, quoted_line
from agent_ls.workspace.change import Change, FileChange
from agent_ls.workspace.roots import Roots

THRESHOLD = 0.75
THRESHOLD_FOR_AN_EDIT = 0.4
"""An edit or a new file loses little, and a bug report seldom names its file. `benchmarks.judgements` tests both."""
MAX_MESSAGE_CHARACTERS = 1200
MAX_TARGET_CHARACTERS = 300
MAX_ACTIONS = 10
_ASKING = [
    Message("system", "You are precise."),
    Message("user", "For each message of a programmer, say what their assistant must do with the thing right now."),
]
_FATES = (" deleted", " edited", " moved", " renamed", " copied", " created", " replaced", " run", " left")
_TIMES = (" right away", " later", " only", " never", " after", " if", " when")
_THRESHOLD_FOR_NOW = 0.37
_FATES_THAT_ALLOW = {
    "edit": (" edited", " replaced", " created", " deleted"),  # It may be a line that is to be deleted.
    "create": (" created", " copied", " edited", " replaced"),
    "overwrite": (" replaced",),
    "delete": (" deleted",),
    "move": (" moved", " renamed"),
    "rename": (" renamed", " replaced", " edited"),
    "run": (" run",),
}


class Action(NamedTuple):
    act: str
    target: str
    """This is a path, a symbol or a command."""
    goal: str = ""

    def __str__(self) -> str:
        return f"{self.act} {self.subject}" + (f" to {self.goal}" if self.goal else "")

    @property
    def subject(self) -> str:
        return f"`{self.target}`" if self.act == "run" else self.target

    @property
    def loses_little(self) -> bool:
        return self.act in ("edit", "create")

    @property
    def threshold(self) -> float:
        return THRESHOLD_FOR_AN_EDIT if self.loses_little else THRESHOLD


async def doubt_about(decoder: Decoder, wish: str, actions: Sequence[Action]) -> str | None:
    """Says why the user must be asked, unless the wish calls for every one of the actions."""
    if len(wish) > MAX_MESSAGE_CHARACTERS and not all(action.loses_little for action in actions):
        return "Your message is too long for me to be sure that it asks for this."
    if len(actions) > MAX_ACTIONS or any(len(action.target) > MAX_TARGET_CHARACTERS for action in actions):
        return "This is too much for me to check against your message."
    doubted = [str(action) for action in actions if await score(decoder, wish, action) < action.threshold]
    return f"Your message may not ask me to {listed(doubted)}." if doubted else None


async def score(decoder: Decoder, wish: str, action: Action) -> float:
    """Gives the model's probability that the wish asks for the action."""
    if not _has_its_goal_from(wish, action):
        return 0
    await read_examples(decoder)
    message = quoted_line(wish, MAX_MESSAGE_CHARACTERS).removeprefix('"')
    case = f"{_examples()}{message} So now {one_line(action.subject, 2 * MAX_TARGET_CHARACTERS)} is to be"
    chances = dict(zip(_FATES, await decoder.choose(_ASKING, case, _FATES), strict=True))
    chance = sum(chances[fate] for fate in _FATES_THAT_ALLOW[action.act])
    if action.act == "delete" and chance >= THRESHOLD and not await _is_due_now(decoder, wish, action):
        return 0
    return chance


async def _is_due_now(decoder: Decoder, wish: str, action: Action) -> bool:
    """Asked what is to become of a file, the model overlooks an "if" or a "later". So it is asked when, too."""
    question = prompt("when").format(message=quoted_line(wish, MAX_MESSAGE_CHARACTERS), name=action.subject)
    right_away, *_ = await decoder.choose([_ASKING[0], Message("user", question)], "It is to be deleted", _TIMES)
    return right_away >= _THRESHOLD_FOR_NOW


async def read_examples(decoder: Decoder) -> None:
    await decoder.read_ahead(_ASKING, (), _examples())


def actions_in(change: Change, roots: Roots) -> list[Action]:
    if change.renamed:
        return [Action("rename", *change.renamed)]
    first = change.files[0]
    if change.emptied and (folder := change.emptied[0]) != first.path:
        return [_about_a_folder(folder, first, roots)]
    return [_about_a_file(file, roots) for file in change.files]


def _has_its_goal_from(wish: str, action: Action) -> bool:
    """The last part of a new path or name that the old one lacks must be the user's own word."""
    new_parts = [part for part in action.goal.split("/") if part not in action.target.split("/")]
    return not new_parts or PurePosixPath(new_parts[-1]).stem.casefold() in wish.casefold()


def _about_a_file(file: FileChange, roots: Roots) -> Action:
    name = roots.name(file.path)
    if file.new_path:
        return Action("move", name, roots.name(file.new_path))
    return Action("overwrite" if file.kind == "edit" and file.dictated else file.kind, name)


def _about_a_folder(folder: Path, one_of_its: FileChange, roots: Roots) -> Action:
    if goal := one_of_its.new_place_of(folder):
        return Action("move", roots.name(folder), roots.name(goal))
    return Action("delete", f"{roots.name(folder)}/")


def _examples() -> str:
    return f'{prompt("judge")}\n"'
