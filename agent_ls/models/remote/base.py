"""What an API's module has to supply. Every field that a server sends is treated as optional."""

import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from agent_ls.models.endpoint import Endpoint
from agent_ls.ports import Finish, Message, Part, ToolSpec
from agent_ls.protocol.base import Reasoning, well_formed
from agent_ls.protocol.events import Replay, Usage

Json = dict[str, Any]
LookUp = Callable[[str, Json | None], Awaitable[Json]]
"""Gets a page, or posts to it. Empty if the server does not offer it."""


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_count(value: object) -> int:
    return value if type(value) is int and 0 < value < 2**40 else 0


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


class Joiner:
    """Holds back the first half of a surrogate pair until the second has come."""

    def __init__(self) -> None:
        self._held = ""

    def __call__(self, piece: object) -> str:
        text = self._held + as_text(piece)
        self._held = text[-1] if text and "\ud800" <= text[-1] <= "\udbff" else ""
        return well_formed(text.removesuffix(self._held))


@dataclass(frozen=True)
class Request:
    model: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec]
    temperature: float | None
    window: int | None
    reasoning: Json = field(default_factory=dict)
    """One of the API's `reasoning_forms`."""

    @property
    def system(self) -> str:
        return "".join(message.text for message in self.messages if message.role == "system")


class Reader(ABC):
    """Folds one reply's frames into parts. Calls come out only at the end, so that half a call never runs."""

    def __init__(self, origin: str) -> None:
        self.is_complete = False
        self._origin = origin
        self._text, self._reasoning = Joiner(), Joiner()

    @abstractmethod
    def read(self, frame: Json) -> Iterator[Part]: ...

    @abstractmethod
    def finish(self) -> Iterator[Part]: ...

    def _replay(self, items: list[Json]) -> Replay | None:
        try:
            json.dumps(items, allow_nan=False)
        except ValueError:  # Python reads NaN, which no editor and no provider does.
            return None
        return Replay(origin=self._origin, items=items) if items else None


class Api(ABC):
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.endpoint.key}"} if self.endpoint.key else {}

    @abstractmethod
    def prepare(self, request: Request) -> tuple[str, Json, Reader]:
        """The address, the body, and the reader for the reply."""

    @abstractmethod
    def reasoning_forms(self, level: Reasoning) -> list[Json]:
        """Ways to ask for this level, the best first. Which of them a model takes shows only by trying."""

    def parameter_count(self, listed: Json) -> int | None:
        """`listed` is the model's entry in `models`. Among the servers that list them so, llama-server says it."""
        return as_count(as_object(listed.get("meta")).get("n_params")) or None

    async def models(self, look_up: LookUp) -> dict[str, Json]:
        listed = as_objects((await look_up(f"{self.endpoint.url}/models", None)).get("data"))
        return {str(model["id"]): model for model in listed if model.get("id")}

    async def window(self, look_up: LookUp, model: str, listed: Json) -> int | None:
        """`listed` is the model's entry in `models`."""
        keys = ("max_model_len", "context_length", "context_window", "max_input_tokens", "inputTokenLimit")
        return next(filter(None, (as_count(listed.get(key)) for key in keys)), None)

    def adapts_to(self, refusal: str) -> bool:
        """True if the request will be put another way from now on, so that it is worth sending again."""
        return False

    def origin(self, request: Request) -> str:
        """Signed reasoning is good only for the model that wrote it."""
        return f"{self.endpoint.provider.name} {request.model}"


def replayed(message: Message, origin: str) -> list[Json]:
    return message.replay.items if message.replay and message.replay.origin == origin else []


def efforts(level: Reasoning) -> list[str]:
    """In OpenAI's words, which many have taken up. A model that must reason comes nearest to off with low."""
    return ["none", "low"] if level == "off" else [level]


def finished(cut_off: bool, refused: bool, usage: Usage | None, replay: Replay | None = None) -> Finish:
    return Finish("max_tokens" if cut_off else "refusal" if refused else "end_turn", usage, replay)
