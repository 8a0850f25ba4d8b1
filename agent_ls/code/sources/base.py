"""What every source of answers can do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from agent_ls.code.files import Files, Place, Symbol
from agent_ls.code.spellings import Role
from agent_ls.errors import AgentError


class NoAnswer(AgentError):
    """The source gives way to the next. The message is what follows its name in a sentence."""


class NotServed(NoAnswer):
    """The source is not made for this file, which needs no remark."""


class NotAllowed(NoAnswer):
    """The server must not be started."""


class Edit(NamedTuple):
    start: Place
    end: Place
    text: str

    @classmethod
    def of_a_name(cls, place: Place, old: str, new: str) -> "Edit":
        return cls(place, place._replace(column=place.column + len(old)), new)


@dataclass
class Uses:
    """Each place in code that spells the name is in one of these sets."""

    found: set[Place]
    namesakes: set[Place] = field(default_factory=set)
    unresolved: set[Place] = field(default_factory=set)
    """The source cannot tell what these mean."""
    unchecked: set[Place] = field(default_factory=set)
    """There was no time to ask about these."""

    def include(self, found: set[Place]) -> None:
        self.found |= found
        for others in (self.namesakes, self.unresolved, self.unchecked):
            others -= found

    def add_the_rest(self, spellings: Mapping[Place, Role], targets: Mapping[Place, Sequence[Place]]) -> "Uses":
        """Sorts the places that were not found by the definitions that the source has given for them."""
        for place, role in spellings.items():
            if place in self.found or role == "string":
                continue
            if place not in targets:
                self.unchecked.add(place)
            elif is_resolved(targets[place], spellings):
                self.namesakes.add(place)
            else:
                self.unresolved.add(place)
        return self


class Source(ABC):
    name: str
    goes_by_spelling = False

    def __init__(self, files: Files) -> None:
        self.files = files

    @abstractmethod
    async def definitions(self, name: str, places: Sequence[Place]) -> list[list[Place]]:
        """Says for each of these places, which are in one file, where its name is defined."""

    @abstractmethod
    async def uses(self, symbol: Symbol, spellings: Mapping[Place, Role], seconds: float) -> Uses:
        """`spellings` are all the candidates. Those that need a question of their own get `seconds` in all."""

    async def rename(self, symbol: Symbol, new_name: str, paths: Sequence[Path]) -> list[Edit]:
        """Gives the edits of the source's own rename, if it has one. The symbol is used in `paths`.

        Raises ToolError if the rename must not be made.
        """
        return []


def is_resolved(targets: Sequence[Place], spellings: Mapping[Place, Role]) -> bool:
    """A source that cannot follow an import gives the import itself as the definition."""
    return any(spellings.get(target) != "import" for target in targets)
