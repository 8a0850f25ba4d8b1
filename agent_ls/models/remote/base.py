"""Each API's module supplies an `Api`, which writes requests, and a `Reader`, which reads replies."""

import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from agent_ls.models.endpoint import Endpoint
from agent_ls.models.loose_json import Json, count_at, object_at, objects_at, text_at
from agent_ls.ports import Finish, Message, Part, ToolSpec
from agent_ls.protocol.base import Reasoning, well_formed
from agent_ls.protocol.events import ReasoningDelta, Replay, TextDelta, Usage
from agent_ls.protocol.parts import ImagePart

LookUp = Callable[[str, Json | None], Awaitable[Json]]
"""A look-up gets a page, or posts to it. The result is empty if the server does not offer the page."""


@dataclass
class Deltas:
    """Turns streamed pieces into deltas. The first half of a surrogate pair waits until the second has come."""

    kind: type[TextDelta | ReasoningDelta]
    _held: str = ""

    def of(self, piece: object) -> list[TextDelta | ReasoningDelta]:
        text = self._held + text_at(piece)
        self._held = text[-1] if text and "\ud800" <= text[-1] <= "\udbff" else ""
        text = well_formed(text.removesuffix(self._held))
        return [self.kind(text=text)] if text else []


@dataclass(frozen=True)
class Request:
    model: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec]
    temperature: float | None
    window: int | None
    reasoning: Json = field(default_factory=dict)
    """This is one of the API's `reasoning_forms`."""

    @property
    def system(self) -> str:
        return "".join(message.text for message in self.messages if message.role == "system")


class Reader(ABC):
    """Folds one reply's frames into parts. Calls come out only at the end, so that half a call never runs."""

    def __init__(self, origin: str) -> None:
        self.is_complete = False
        self._origin = origin
        self._text = Deltas(TextDelta)
        self._reasoning = Deltas(ReasoningDelta)

    @abstractmethod
    def read(self, frame: Json) -> Iterator[Part]: ...

    @abstractmethod
    def finish(self) -> Iterator[Part]: ...

    def _ending(self, usage: Usage | None, to_replay: list[Json], *, cut_off: bool, refused: bool) -> Finish:
        replay = self._replay(to_replay)
        if cut_off:
            return Finish("max_tokens", usage, replay)
        return Finish("refusal" if refused else "end_turn", usage, replay)

    def _replay(self, items: list[Json]) -> Replay | None:
        try:
            json.dumps(items, allow_nan=False)
        except ValueError:  # Python reads NaN, which no editor and no provider does.
            return None
        return Replay(origin=self._origin, items=items) if items else None


class Api(ABC):
    _models_page = "models"
    sees_images: bool | None = None
    """Looking up the window sets this, if the server says."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.endpoint.key}"} if self.endpoint.key else {}

    @abstractmethod
    def prepare(self, request: Request) -> tuple[str, Json, Reader]:
        """Returns the address, the body, and the reader for the reply."""

    @abstractmethod
    def reasoning_forms(self, level: Reasoning) -> list[Json]:
        """Lists the ways to ask for this level, the best first. Which of them a model takes shows only by trying."""

    def parameter_count(self, listed: Json) -> int | None:
        """Reads the size from the model's entry in `models`, where llama-server puts it."""
        return count_at(listed, "meta", "n_params") or None

    async def models(self, look_up: LookUp) -> dict[str, Json]:
        listed = objects_at(await look_up(f"{self.endpoint.url}/{self._models_page}", None), "data")
        return {str(model["id"]): model for model in listed if model.get("id")}

    async def window(self, look_up: LookUp, model: str, listed: Json) -> int | None:
        """`listed` is the model's entry in `models`."""
        self.sees_images = says_it_sees(listed)
        keys = ("max_model_len", "context_length", "context_window", "max_input_tokens", "inputTokenLimit")
        return next(filter(None, (count_at(listed, key) for key in keys)), None)

    def adapts_to(self, refusal: str) -> bool:
        """Returns whether requests are put another way from now on, so that this one is worth sending again."""
        return False

    def origin(self, request: Request) -> str:
        """Signed reasoning is good only for the model that wrote it."""
        return f"{self.endpoint.provider.name} {request.model}"


def says_it_sees(entry: Json) -> bool | None:
    """Reads a server's entry for a model, as OpenRouter, xAI, Mistral, LM Studio and llama-server write it."""
    inputs = object_at(entry, "architecture").get("input_modalities", entry.get("input_modalities"))
    if isinstance(inputs, list):
        return "image" in inputs
    vision = (object_at(entry, "capabilities") | object_at(entry, "modalities")).get("vision")
    return vision if isinstance(vision, bool) else None


def with_images_from_the_user(messages: Sequence[Message]) -> list[Message]:
    """Where a call's result cannot hold an image, a message after the results does. Roles still alternate."""
    result: list[Message] = []
    images: list[ImagePart] = []
    for message, following in zip(messages, [*messages[1:], None], strict=False):
        is_moved = message.role == "tool" and message.images
        result.append(replace(message, images=()) if is_moved else message)
        images += message.images if is_moved else ()
        if images and not (following and following.role == "tool"):
            shown = Message("user", " ".join(each.as_text() for each in images), images=tuple(images))
            result += [Message("assistant", "(Show me the images.)"), shown]
            images = []
    return result


def replayed(message: Message, origin: str) -> list[Json]:
    return message.replay.items if message.replay and message.replay.origin == origin else []


def efforts(level: Reasoning) -> list[str]:
    """Gives the level in OpenAI's words, which many use. A model that must reason comes nearest to off with low."""
    return ["none", "low"] if level == "off" else [level]


def without_none(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
