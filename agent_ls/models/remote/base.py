"""Each API's module supplies an `Api`, which writes requests, and a `Reader`, which reads replies."""

import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import quote

from agent_ls.models.endpoint import Endpoint
from agent_ls.models.loose_json import Json, objects_at, text_at
from agent_ls.models.remote.facts import Facts, can_chat, has_item, listed_facts
from agent_ls.models.remote.failures import TransientFailure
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
    window: int | None
    optional: Json = field(default_factory=dict)
    """The request can do without these parameters."""
    echoes_reasoning: bool | None = None
    """It says whether earlier replies go back with their reasoning, and is None where the API leaves no choice."""
    reasoning: Json = field(default_factory=dict)
    """This is one of the API's `reasoning_forms`."""

    @property
    def system(self) -> str:
        return "".join(message.text for message in self.messages if message.role == "system")

    @property
    def images(self) -> list[ImagePart]:
        return [image for message in self.messages for image in message.images]

    def without_images(self) -> "Request":
        return replace(self, messages=[message.without_images() for message in self.messages])

    def without(self, refused: Sequence[ImagePart]) -> "Request":
        return replace(self, messages=[_without(message, refused) for message in self.messages]) if refused else self


def _without(message: Message, refused: Sequence[ImagePart]) -> Message:
    notes = "".join(f"\n[The server refused the image {each.name}.]" for each in message.images if each in refused)
    kept = tuple(each for each in message.images if each not in refused)
    return replace(message, text=message.text + notes, images=kept) if notes else message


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
    def finish(self) -> Iterator[Part]:
        """Raises ModelError if the generation has failed."""

    def _checked_ending(self, reason: object, good: Collection[str]) -> str:
        """Gives the reason in lower case, if there is one. Only an end is recognised: a failure has too many names."""
        ending = str(reason or "").lower()
        if ending and ending not in good:
            shown = well_formed(str(reason))[:100]
            raise TransientFailure(f"The model's reply failed: its server ended it with {shown!r}.")
        return ending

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

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    @property
    def headers(self) -> dict[str, str]:
        key = self.endpoint.key
        if not key:
            return {}
        is_azure = "api-version=" in self.endpoint.query
        return {"Authorization": f"Bearer {key}"} | ({"api-key": key} if is_azure else {})

    @abstractmethod
    def prepare(self, request: Request) -> tuple[str, Json, Reader]:
        """Returns the address, the body, and the reader for the reply."""

    @abstractmethod
    def reasoning_forms(self, level: Reasoning) -> list[Json]:
        """Lists the ways to ask for this level, the best first. Which of them a model takes shows only by trying."""

    def optional_parameters(self, model: str) -> Json:
        """Gives those that are worth sending, but that some servers or models refuse."""
        return {}

    def demand_for_a_call(self) -> Json:
        """Gives the optional parameter that makes the reply a call. Only an API with a decoder is asked."""
        return {}

    def echoes_reasoning(self, model: str, messages: Sequence[Message]) -> bool | None:
        """Gives the first guess for `Request.echoes_reasoning`."""
        return None

    async def models(self, look_up: LookUp) -> dict[str, Json]:
        """Gives the entry of each model that can chat, by name."""
        listed = objects_at(await look_up(f"{self.endpoint.url}/{self._models_page}", None), "data")
        return {str(model["id"]): model for model in listed if model.get("id") and can_chat(model)}

    async def first_model(self, look_up: LookUp, offered: dict[str, Json]) -> str | None:
        """Picks one for a user who has named none."""
        return next(iter(offered), None)

    async def entry(self, look_up: LookUp, model: str, offered: dict[str, Json]) -> Json:
        """Gives the model's entry, which is empty if the server does not know the name."""
        if model in offered:
            return offered[model]
        if not self.endpoint.provider.model:
            return next((each for each in offered.values() if has_item(each.get("aliases"), model)), {})
        # A hosted provider resolves an alias when it is asked for that one model.
        return await look_up(f"{self.endpoint.url}/models/{quote(model)}", None)

    async def facts(self, look_up: LookUp, model: str, offered: dict[str, Json], entry: Json) -> Facts:
        return listed_facts(entry)

    def origin(self, model: str) -> str:
        """Signed reasoning is good only for the model that wrote it."""
        return f"{self.endpoint.provider.name} {model}"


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
