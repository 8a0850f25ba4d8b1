"""The interfaces between the layers, and the values that pass through them."""

import re
from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from agent_ls.protocol.base import Reasoning
from agent_ls.protocol.code import CodeParams, CodeResult, DiagnosticsParams, DiagnosticsResult, FileEvent
from agent_ls.protocol.events import Notice, ReasoningDelta, Replay, TextDelta, ToolCall, Usage
from agent_ls.protocol.methods import ApproveParams, ApproveResult, AskParams, AskResult, EventParams
from agent_ls.protocol.parts import ImagePart

IN_PROCESS = "in-process"
SMALL_MODEL_PARAMETERS = 6_500_000_000
"""This is just below the size of the models that are called 7B."""
MIN_WORKING_PARAMETERS = 300_000_000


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
    """A tool message is the result of this call."""
    replay: Replay | None = None
    images: tuple[ImagePart, ...] = ()

    def without_images(self) -> "Message":
        return replace(self, text=f"{self.text}\n[You cannot see images.]", images=()) if self.images else self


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
    """A local model has written the reply so far at this speed."""

    tokens_per_second: float


@dataclass(frozen=True)
class Finish:
    """Every reply ends with this part."""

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
    """With None, the level is left to the model."""
    sees_images: bool | None = None
    """With None, its server does not say."""

    @property
    def is_blind(self) -> bool:
        return self.location == IN_PROCESS or self.sees_images is False

    @property
    def is_yet_to_load(self) -> bool:
        """Before a local model has loaded, neither its size nor its default reasoning is known."""
        return self.location == IN_PROCESS and self.parameter_count is None

    @property
    def is_small(self) -> bool:
        return self.parameter_count is not None and self.parameter_count < SMALL_MODEL_PARAMETERS

    @property
    def needs_guiding(self) -> bool:
        return self.is_small or not self.calls_tools

    @property
    def is_tiny(self) -> bool:
        """Such a model can chat, but can neither follow the guided steps nor judge a call."""
        return self.parameter_count is not None and self.parameter_count < MIN_WORKING_PARAMETERS


@dataclass(frozen=True)
class Sample:
    """This says how to continue a reply whose start is dictated."""

    forced: str = ""
    stop: Sequence[str] = ()
    max_tokens: int | None = None
    draft: str = ""
    """The reply will probably repeat this text. It makes decoding faster. The model still picks each token."""


@dataclass(frozen=True)
class Dictation:
    """The model is made to reply with `forced` and then with `text`, to see where it would have written otherwise."""

    forced: str
    text: str
    open_lines: Collection[int]
    """Forks are wanted in these lines of `text`, which count from 0."""
    unwanted: Sequence[str] = ()
    """No fork starts with one of these, such as the mark of a comment."""
    most: int = 20


class Fork(NamedTuple):
    """At this line of a dictated text, the model might have written another."""

    line: int
    text: str
    chance: float


class Decoder(Protocol):
    """A decoder gives direct control of decoding. Text shared with the previous call is not read again."""

    @property
    def is_calibrated(self) -> bool:
        """`choose` gives the probabilities on which the thresholds were set. Rougher ones must not delete a file."""

    def sample(self, messages: Sequence[Message], sample: Sample) -> Parts:
        """Yields text and progress, then one `Finish`."""

    def forks(self, messages: Sequence[Message], dictation: Dictation) -> AsyncGenerator[Fork | Part, None]:
        """Yields progress, then the forks with the likeliest first, then one `Finish`."""

    async def choose(self, messages: Sequence[Message], forced: str, options: Sequence[str]) -> list[float]:
        """Gives the probability of each option as the text that follows `forced`. They sum to 1."""

    def call(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Parts:
        """Works like `Model.stream`, but the reply must start with a call."""

    async def read_ahead(self, messages: Sequence[Message], tools: Sequence[ToolSpec], forced: str | None) -> None:
        """Reads the start that later requests will share, and keeps it between runs.

        With `forced` that is the start of `sample` and `choose`; without, of the next turn of this conversation.
        """


class Model(Protocol):
    reasoning: Reasoning | None
    """This is the user's choice, which holds from the next request on."""

    @property
    def info(self) -> ModelInfo: ...

    @property
    def decoder(self) -> Decoder | None: ...

    async def prepare(self, report: ReportProgress) -> None:
        """Loads or connects, if that has not happened yet. `info` is complete afterwards."""

    def stream(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Parts:
        """Yields one reply, ending in a `Finish`. Closing the generator stops the model."""

    async def close(self) -> None: ...


class NobodyToAsk(Exception):
    """A client raises this if it has no user to put a question to."""


class Client(Protocol):
    """A client is a front end, as the service sees it."""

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


class LanguageServers(Protocol):
    """This stands for an editor's other language servers, or for one of our own. None means that there is no answer."""

    async def ask_about_code(self, params: CodeParams) -> CodeResult | None: ...

    async def diagnostics(self, params: DiagnosticsParams) -> DiagnosticsResult | None: ...


class Editor(LanguageServers, Protocol):
    """Only the editor may change a file that is open. Each change gives the editor's answer, or None for none."""

    @property
    def checks_versions(self) -> bool:
        """An editor that does not makes an edit at the given positions, even if the text has changed since."""

    async def edit(self, buffer: Buffer, splices: Sequence[Splice]) -> bool | None: ...

    async def rename(self, buffer: Buffer, new_path: Path) -> bool | None: ...

    async def delete(self, buffer: Buffer) -> bool | None: ...

    async def save(self, buffer: Buffer) -> bool: ...

    def tell_of_changes(self, changes: Sequence[FileEvent]) -> None:
        """Its other language servers may not be watching the disk."""


class EditorFiles(Protocol):
    """Such an editor reports nothing by itself. It gives a file's whole text when asked, and may take it back."""

    @property
    def can_write(self) -> bool: ...

    async def read(self, path: Path) -> str | None:
        """Gives the text with the user's unsaved changes, or None if the editor has no text to give."""

    async def write(self, path: Path, text: str) -> None:
        """Raises ToolError. The editor decides whether the text is saved, and in what form."""
