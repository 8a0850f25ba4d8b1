"""A driver yields the model's side of a turn. The loop cannot tell one kind from the other."""

from dataclasses import dataclass
from typing import Protocol

from agent_ls.agent import history
from agent_ls.agent.session import Session
from agent_ls.agent.turn import Turn
from agent_ls.ports import Decoder, Finish, Message, Model, Parts


class GaveUp(Finish):
    """Ends a reply in which the guided steps say that they could not do all of the job."""


@dataclass(frozen=True)
class NoStepFor(Finish):
    """Ends a reply with which the guided steps hand the request over, having done nothing about it."""

    explanation: str = ""
    """For the user, if the native style gets nowhere either."""


class Driver(Protocol):
    @property
    def sends_history(self) -> bool:
        """Whether the usage that it reports measures the conversation."""

    def step(self) -> Parts:
        """One reply. If it holds calls, they run, and the driver is asked again."""

    def close(self) -> None: ...


@dataclass
class NativeDriver:
    turn: Turn
    model: Model
    must_start_with_a_call: bool = False
    """Left to itself, a small model often only says that it has done the work."""
    sends_history = True

    def step(self) -> Parts:
        session = self.turn.session
        messages = history.to_messages(session.system_prompt(), session.history.items)
        if messages[-1].role == "assistant":  # The other style has spoken.
            messages.append(Message("user", history.GO_ON))
        must_call, self.must_start_with_a_call = self.must_start_with_a_call, False
        if must_call and self.model.decoder:
            return self.model.decoder.call(messages, session.tool_specs)
        return self.model.stream(messages, session.tool_specs)

    def close(self) -> None:
        """It holds nothing between two steps."""


def is_guided(style: str, model: Model) -> bool:
    needs_guiding = model.info.is_small or not model.info.calls_tools
    return model.decoder is not None and (style == "guided" or (style == "auto" and needs_guiding))


async def read_ahead(session: Session, model: Model) -> None:
    """Has a local model read what the first request will start with."""
    if model.decoder and is_guided(session.runtime.settings.style, model):
        from agent_ls.agent.guided.intent import read_examples

        await read_examples(model.decoder)
    elif model.decoder:
        messages = history.to_messages(session.system_prompt(), session.history.items)
        await model.decoder.read_ahead(messages, session.tool_specs, None)


def guided_driver(turn: Turn, decoder: Decoder, *, can_hand_over: bool) -> Driver:
    from agent_ls.agent.guided.driver import GuidedDriver

    return GuidedDriver(turn, decoder, can_hand_over=can_hand_over)
