"""A step is one thing that a request asks for."""

from dataclasses import dataclass
from enum import StrEnum, auto

THE_TESTS = "tests"
"""The model writes this for the project's tests, whose command it cannot know."""


class Kind(StrEnum):
    ANSWER = auto()
    CHAT = auto()
    WAIT = auto()
    CONDITION = auto()
    EDIT = auto()
    PASS = auto()
    CREATE = auto()
    TOUCH = auto()
    DELETE = auto()
    MOVE = auto()
    COPY = auto()
    RENAME = auto()
    IGNORE = auto()
    RUN = auto()
    UNDO = auto()
    OTHER = auto()


class Manner(StrEnum):
    """Says what an edit does to the old text, and so what it may drop."""

    CHANGE = auto()
    FIX = auto()
    ADD = auto()
    DEFINE = auto()
    REMOVE = auto()


_DESCRIPTIONS = {
    Kind.DELETE: "Delete `{subject}`.",
    Kind.MOVE: "Move `{subject}` to `{goal}`, and update what refers to it.",
    Kind.COPY: "Copy `{subject}` to `{goal}`.",
    Kind.RENAME: "Rename `{subject}` to `{goal}` wherever it is used.",
    Kind.PASS: "Run `{subject}`, and try fixes on a copy until it passes.",
}


@dataclass(frozen=True)
class Step:
    kind: Kind
    gist: str = ""
    """This sentence is in English, whatever the message is in, so that its words can be found in code."""
    subject: str = ""
    """This is a path, a symbol or a command. It is empty if the user has only described it."""
    goal: str = ""
    """This is the new path or name."""
    manner: Manner = Manner.CHANGE

    @property
    def only_talks(self) -> bool:
        return self.kind in (Kind.ANSWER, Kind.CHAT, Kind.WAIT, Kind.CONDITION, Kind.UNDO)

    @property
    def changes_files(self) -> bool:
        return not self.only_talks and self.kind not in (Kind.RUN, Kind.OTHER)

    @property
    def description(self) -> str:
        wording = _DESCRIPTIONS.get(self.kind)
        return wording.format(subject=self.subject, goal=self.goal) if wording and self.subject else self.gist
