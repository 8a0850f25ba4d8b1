"""A driver yields the model's side of a turn. The loop cannot tell one kind from the other."""

from dataclasses import dataclass
from typing import Protocol

from agent_ls.agent import history
from agent_ls.agent.session import Turn
from agent_ls.ports import Model, Parts

SMALL_MODEL_PARAMETERS = 3_000_000_000


class Driver(Protocol):
    @property
    def sends_history(self) -> bool:
        """Whether the usage that it reports measures the conversation."""

    def step(self) -> Parts:
        """One reply. If it holds calls, they run, and the driver is asked again."""


@dataclass(frozen=True)
class NativeDriver:
    turn: Turn
    model: Model
    sends_history = True

    def step(self) -> Parts:
        session = self.turn.session
        messages = history.to_messages(session.system_prompt(), session.history.items)
        return self.model.stream(messages, session.runtime.tool_specs)


def is_guided(style: str, model: Model) -> bool:
    small = (model.info.parameter_count or 0) < SMALL_MODEL_PARAMETERS or not model.info.calls_tools
    return model.decoder is not None and (style == "guided" or (style == "auto" and small))


def driver_for(turn: Turn, model: Model) -> Driver:
    if model.decoder and is_guided(turn.runtime.settings.style, model):
        from agent_ls.agent.guided.driver import GuidedDriver

        return GuidedDriver(turn, model.decoder)
    return NativeDriver(turn, model)
