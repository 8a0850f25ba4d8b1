"""A driver yields the model's side of a turn. The loop cannot tell one kind from the other."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Protocol

from agent_ls.agent import history
from agent_ls.agent.history import Reply
from agent_ls.agent.session import Session
from agent_ls.agent.turn import Turn
from agent_ls.ports import Decoder, Finish, Model, Parts
from agent_ls.protocol.events import ToolResult

SMALL_MODEL_PARAMETERS = 3_000_000_000
FAILURES_UNTIL_GUIDED = 3


class GaveUp(Finish):
    """Ends a reply in which the guided steps say that they could not do all of the job."""


class Driver(Protocol):
    @property
    def sends_history(self) -> bool:
        """Whether the usage that it reports measures the conversation."""

    def step(self) -> Parts:
        """One reply. If it holds calls, they run, and the driver is asked again."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class NativeDriver:
    turn: Turn
    model: Model
    sends_history = True

    def step(self) -> Parts:
        session = self.turn.session
        messages = history.to_messages(session.system_prompt(), session.history.items)
        return self.model.stream(messages, session.tool_specs)

    def close(self) -> None:
        """It holds nothing between two steps."""


def is_guided(style: str, model: Model) -> bool:
    small = (model.info.parameter_count or 0) < SMALL_MODEL_PARAMETERS or not model.info.calls_tools
    return model.decoder is not None and (style == "guided" or (style == "auto" and small))


def driver_for(turn: Turn, model: Model) -> Driver:
    if model.decoder and is_guided(turn.runtime.settings.style, model):
        return _guided(turn, model.decoder)
    return NativeDriver(turn, model)


def stand_in_for(driver: Driver) -> Driver | None:
    """The guided driver, if the style is ours to choose and the model's own calls keep failing."""
    if not (isinstance(driver, NativeDriver) and driver.model.decoder and driver.turn.runtime.settings.style == "auto"):
        return None
    replies = takewhile(lambda item: isinstance(item, Reply), reversed(driver.turn.session.history.whole))
    outcomes = [
        outcome for reply in replies if isinstance(reply, Reply) for outcome in reversed(reply.outcomes.values())
    ]
    results = [outcome for outcome in outcomes if isinstance(outcome, ToolResult)]
    # A command that fails was a good call. After a change, starting over would make that change twice.
    failures = list(takewhile(lambda result: result.is_error and result.tool != "run_command", results))
    if len(failures) < FAILURES_UNTIL_GUIDED or any(result.changes for result in results):
        return None
    driver.turn.warn("The model's calls keep failing, so it is guided through the rest of this turn.")
    return _guided(driver.turn, driver.model.decoder)


async def read_ahead(session: Session, model: Model) -> None:
    """Has a local model read what the first request will start with."""
    if model.decoder and is_guided(session.runtime.settings.style, model):
        from agent_ls.agent.guided.intent import read_examples

        await read_examples(model.decoder)
    elif model.decoder:
        messages = history.to_messages(session.system_prompt(), session.history.items)
        await model.decoder.read_ahead(messages, session.tool_specs, None)


def _guided(turn: Turn, decoder: Decoder) -> Driver:
    from agent_ls.agent.guided.driver import GuidedDriver

    return GuidedDriver(turn, decoder)
