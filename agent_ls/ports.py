"""The interfaces between the layers, and the values that pass through them."""

import re
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from agent_ls.protocol.base import Reasoning
from agent_ls.protocol.events import Notice, ReasoningDelta, Replay, TextDelta, ToolCall, Usage
from agent_ls.protocol.methods import ApproveParams, ApproveResult, AskParams, AskResult, Diagnostic, EventParams

IN_PROCESS = "in-process"
SMALL_MODEL_PARAMETERS = 6_500_000_000
"""Just below the models that are called 7B."""


def is_this_machine(location: str) -> bool:
    return location == IN_PROCESS or bool(re.fullmatch(r"(?:localhost|127(?:\.\d+){3}|\[::1\])(?::\d+)?", location))


def model_and_place(name: str | None, location: str | None) -> str:
    place = IN_PROCESS if location == IN_PROCESS else f"remote, at {location}"
    return f"{name or 'the default model'} ({place})" if location else "not chosen yet"


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    answers: ToolCall | None = None
    """In a tool message, the call that it is the result of."""
    replay: Replay | None = None


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]


class Progress(NamedTuple):
    activity: str
    fraction: float | None = None
    is_long: bool = False
    """The wait may take many seconds, so a plain log gives it a line too."""


class Speed(NamedTuple):
    """Of a local model, over the reply so far."""

    tokens_per_second: float


@dataclass(frozen=True)
class Finish:
    """The last part of a reply."""

    reason: Literal["end_turn", "max_tokens", "refusal"] = "end_turn"
    usage: Usage | None = None
    replay: Replay | None = None
    history_tokens: int | None = None
    """A driver that sends the whole history sets this to the size that the model has counted."""


@dataclass(frozen=True)
class Looped(Finish):
    """Ends a reply that was stopped because it only repeated itself."""


Part = TextDelta | ReasoningDelta | ToolCall | Progress | Speed | Notice | Finish
Parts = AsyncGenerator[Part, None]
ReportProgress = Callable[[Progress], None]


@dataclass(frozen=True)
class ModelInfo:
    name: str
    location: str
    window: int | None = None
    parameter_count: int | None = None
    calls_tools: bool = True
    default_reasoning: Reasoning | None = None
    """None leaves it to the model."""

    @property
    def is_yet_to_load(self) -> bool:
        """Until then, neither its size nor its default reasoning is known."""
        return self.location == IN_PROCESS and self.parameter_count is None

    @property
    def is_small(self) -> bool:
        return self.parameter_count is not None and self.parameter_count < SMALL_MODEL_PARAMETERS


@dataclass(frozen=True)
class Sample:
    """How to continue a reply whose start is dictated."""

    forced: str = ""
    stop: Sequence[str] = ()
    max_tokens: int | None = None
    draft: str = ""
    """Text that the reply will probably repeat. It makes decoding faster, and changes nothing else."""
    banned: Sequence[tuple[int, int]] = ()
    """Tokens that may not be sampled, as (position in the reply, token)."""


@dataclass(frozen=True)
class Sampled(Finish):
    doubts: Sequence[tuple[int, int]] = field(default=())
    """The tokens that the model was least sure of, least first, in the form that `Sample.banned` takes."""


class Decoder(Protocol):
    """Direct control of decoding. Text shared with the previous call is not read again."""

    def sample(self, messages: Sequence[Message], sample: Sample) -> Parts:
        """Yields text and progress, then one `Sampled`."""

    async def choose(self, messages: Sequence[Message], forced: str, options: Sequence[str]) -> list[float]:
        """The probability of each option as the text that follows `forced`. They sum to 1."""

    def call(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Parts:
        """Like `Model.stream`, but the reply must start with a call."""

    async def read_ahead(self, messages: Sequence[Message], tools: Sequence[ToolSpec], forced: str | None) -> None:
        """Reads the start that later requests will share, and keeps it between runs.

        With `forced` that is the start of `sample` and `choose`; without, of the next turn of this conversation.
        """


class Model(Protocol):
    reasoning: Reasoning | None
    """The user's choice, which holds from the next request on."""

    @property
    def info(self) -> ModelInfo: ...

    @property
    def decoder(self) -> Decoder | None: ...

    async def prepare(self, report: ReportProgress) -> None:
        """Load or connect, if that has not happened yet. `info` is complete afterwards."""

    def stream(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Parts:
        """Yields one reply, ending in a `Finish`. Closing the generator stops the model."""

    async def close(self) -> None: ...


class NobodyToAsk(Exception):
    """Raised by a client that has no user to put a question to."""


class Client(Protocol):
    """A front end, as the service sees it."""

    def event(self, params: EventParams) -> None: ...

    async def approve(self, params: ApproveParams) -> ApproveResult: ...

    async def ask(self, params: AskParams) -> AskResult: ...


class Splice(NamedTuple):
    """Replaces the characters from `start` up to `end`."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Buffer:
    uri: str
    text: str
    version: int


class Editor(Protocol):
    """The only way to change a file that is open. Each change gives the editor's answer, or None for none."""

    async def edit(self, buffer: Buffer, splices: Sequence[Splice]) -> bool | None: ...

    async def rename(self, buffer: Buffer, new_path: Path) -> bool | None: ...

    async def delete(self, buffer: Buffer) -> bool | None: ...

    async def save(self, buffer: Buffer) -> bool: ...

    async def diagnostics(self, uris: Sequence[str], wait_seconds: float) -> list[Diagnostic] | None:
        """What its other language servers report. None if it does not say."""


class EditorFiles(Protocol):
    """An editor that reports nothing by itself. It gives a file's whole text when asked, and may take it back."""

    @property
    def can_write(self) -> bool: ...

    async def read(self, path: Path) -> str | None:
        """With the user's unsaved changes. None if the editor has no text to give."""

    async def write(self, path: Path, text: str) -> None:
        """Raises ToolError. The editor decides whether the text is saved, and in what form."""
