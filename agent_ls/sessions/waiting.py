"""Holds the messages that were sent during a turn, until they are due or are taken back."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from agent_ls.agent.run import Run
from agent_ls.protocol.events import WaitingMessage
from agent_ls.protocol.methods import PromptParams
from agent_ls.wording import one_line

MAX_WAITING = 100
_SHOWN_CHARACTERS = 200


@dataclass(frozen=True, eq=False)
class Waiting:
    id: str
    """If it becomes a turn of its own, this is that turn's id."""
    params: PromptParams
    labels: list[str]
    start: Callable[[], None]
    steer: Callable[[Run], Awaitable[bool]] | None
    """Without this, it waits for the end of the turn."""

    @property
    def shown(self) -> WaitingMessage:
        text = one_line(self.params.text[: 10 * _SHOWN_CHARACTERS] or ", ".join(self.labels), _SHOWN_CHARACTERS)
        return WaitingMessage(id=self.id, text=text, delivery="steer" if self.steer else "queue")


class WaitingMessages:
    def __init__(self) -> None:
        self.all: list[Waiting] = []

    def withdraw(self, wanted: str | None) -> list[Waiting]:
        """Without an id, it takes them all."""
        taken = [each for each in self.all if wanted in (None, each.id)]
        self.all = [each for each in self.all if each not in taken]
        return taken

    async def deliver(self, run: Run) -> bool:
        """Gives the run those that steer, and says whether the model has something new to read."""
        has_news = False
        while due := next((each for each in self.all if each.steer), None):
            assert due.steer
            self.all.remove(due)
            run.turn.send_status()
            has_news |= await due.steer(run)
        return has_news

    def start_next(self) -> None:
        """One that was to steer has missed its turn, and so comes before those that were queued."""
        if self.all:
            first = next((each for each in self.all if each.steer), self.all[0])
            self.all.remove(first)
            first.start()
