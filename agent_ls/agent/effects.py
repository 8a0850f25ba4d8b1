"""What the calls of the turn so far have come to."""

from dataclasses import dataclass
from itertools import takewhile

from agent_ls.agent.history import History, Reply
from agent_ls.protocol.events import ToolCancelled, ToolResult


@dataclass(frozen=True)
class Effects:
    replies: list[Reply]
    """These are the replies since the question, the latest first."""

    @classmethod
    def of(cls, history: History) -> "Effects":
        since_the_question = takewhile(
            lambda item: isinstance(item, Reply) or item.asked.steers, reversed(history.whole)
        )
        return cls([item for item in since_the_question if isinstance(item, Reply)])

    @property
    def has_acted(self) -> bool:
        """Some call did more than look."""
        return any(result.changes or not (_failed(result) or result.only_looked) for result in self._results)

    @property
    def was_denied(self) -> bool:
        return any(isinstance(outcome, ToolCancelled) for outcome in self._outcomes)

    @property
    def failures_in_a_row(self) -> int:
        return len(list(takewhile(_failed, self._results)))

    @property
    def _outcomes(self) -> list[ToolResult | ToolCancelled]:
        return [outcome for reply in self.replies for outcome in reversed(reply.outcomes.values())]

    @property
    def _results(self) -> list[ToolResult]:
        return [outcome for outcome in self._outcomes if isinstance(outcome, ToolResult)]


def _failed(result: ToolResult) -> bool:
    """A command that fails was a good call."""
    return result.is_error and (result.kind != "execute" or bool(result.malformed))
