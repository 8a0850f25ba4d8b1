"""A driver supplies the model's side of a run. The loop cannot tell one kind from another."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from agent_ls.agent.repeats import Repeats
from agent_ls.ports import Finish, Looped, Parts
from agent_ls.protocol.base import StopReason
from agent_ls.tools.base import Tool


@dataclass(frozen=True)
class Ending:
    reason: StopReason
    last_words: str = ""
    stuck: bool = False
    """The model kept making the same call, with the same result."""
    looped: bool = False
    """The model repeated itself within one reply."""
    gave_up: bool = False


class GaveUp(Finish):
    """Ends a reply in which the driver says that it could not do all of the job."""


@dataclass(frozen=True)
class NoStepFor(Finish):
    """Ends a reply with which the guided steps hand the request over, having done nothing about it."""

    explanation: str = ""
    """The user is told this if the native style gets nowhere either."""


@dataclass(frozen=True)
class Prepared(Finish):
    """Ends a reply whose one call the guided steps have made on the model's behalf."""

    wish: str | None = None
    """The call is judged against these words. There are none if it follows from a call that has been judged."""
    tool: Tool | None = None
    """The steps may bring a tool of their own, which the run does not have."""


class Driver(ABC):
    @property
    def can_be_steered(self) -> bool:
        """Says whether its next step would heed a new message in the history."""
        return False

    async def make_room(self) -> None:  # noqa: B027
        """Shortens the history, if this driver's next step needs that."""

    @abstractmethod
    def step(self) -> Parts:
        """Yields one reply."""

    def ending_after_answer(self, finish: Finish, text: str) -> Ending | None:
        """Judges a reply that holds no call. With None, the run goes on."""
        if isinstance(finish, Looped):
            return Ending("max_tokens", looped=True)
        return Ending(finish.reason, text, gave_up=isinstance(finish, GaveUp))

    def ending_after_calls(self, repeats: Repeats) -> Ending | None:
        """Judges a reply whose calls have run. With None, the run goes on."""
        return None

    def close(self) -> None:  # noqa: B027
        """Lets go of whatever it holds between two steps."""
