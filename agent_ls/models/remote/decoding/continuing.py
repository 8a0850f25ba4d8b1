"""Has a server go on with a reply whose start is dictated. Each kind of server has its own way."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Protocol

from agent_ls.models.calls import make_call
from agent_ls.models.loose_json import Json, count_at, objects_at, text_at
from agent_ls.models.reasoning import template_variables
from agent_ls.models.remote.base import Reader, without_none
from agent_ls.models.remote.chat_completions import ChatReader
from agent_ls.models.remote.ollama import OllamaReader, usage_in
from agent_ls.ports import Finish, Message, ModelInfo, Parts, Sample, ToolSpec
from agent_ls.protocol.events import TextDelta, Usage

_MOST_IN_A_CHAT = 20
"""The chat APIs refuse to list more tokens."""
_CALL_TOKENS = 1000


class Server(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    def frames(self, url: str, body: Json) -> AsyncGenerator[Json, None]:
        """Posts the body, and yields the frames of the answer. Raises ModelError."""


class Continuer(ABC):
    holds_to_options = False
    """It can hold a reply to the options that it gets as `among`. Any other takes no notice of them."""

    def __init__(self, server: Server, url: str) -> None:
        self._server, self._url = server, url

    @abstractmethod
    def write(self, messages: Sequence[Message], sample: Sample, temperature: float, among: Sequence[str]) -> Parts:
        """Yields text, and then a `Finish`. It does not look for the sample's stops."""

    @abstractmethod
    async def next_tokens(self, messages: Sequence[Message], forced: str, among: Sequence[str]) -> dict[str, float]:
        """Gives the likeliest next tokens with their probabilities, or nothing if the server keeps those to itself."""

    def calling(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Callable[[], Parts] | None:
        """Gives a way to get a call from a server that cannot simply be told to make one."""
        return None

    async def _answer(self, path: str, body: Json) -> Json:
        frames = [frame async for frame in self._server.frames(self._url + path, body)]
        return frames[0] if frames else {}


class LlamaServer(Continuer):
    """It takes a bare prompt, so the model sees just what it would see in-process."""

    async def write(
        self, messages: Sequence[Message], sample: Sample, temperature: float, among: Sequence[str]
    ) -> Parts:
        body = await self._body(messages, sample.forced)
        body |= {"n_predict": sample.max_tokens or -1, "temperature": temperature}
        async with aclosing(self._server.frames(f"{self._url}/completion", body | {"stream": True})) as frames:
            async for frame in frames:
                yield TextDelta(text=text_at(frame, "content"))
                if frame.get("stop"):
                    usage = Usage(
                        input_tokens=count_at(frame, "tokens_evaluated"),
                        cached_tokens=count_at(frame, "timings", "cache_n"),
                        output_tokens=count_at(frame, "tokens_predicted"),
                    )
                    yield Finish("max_tokens" if frame.get("stop_type") == "limit" else "end_turn", usage)

    async def next_tokens(self, messages: Sequence[Message], forced: str, among: Sequence[str]) -> dict[str, float]:
        body = await self._body(messages, forced) | {"n_predict": 1, "n_probs": 200, "temperature": 0}
        return _rivals_of_the_first(objects_at(await self._answer("/completion", body), "completion_probabilities"))

    async def _body(self, messages: Sequence[Message], forced: str) -> Json:
        model = {"model": self._server.info.name}  # A server with several models goes by this.
        chat = {"messages": _chat(messages, ""), "chat_template_kwargs": template_variables("off")}
        return model | {"prompt": text_at(await self._answer("/apply-template", model | chat), "prompt") + forced}


class ChatServer(Continuer):
    """Many servers go on with an assistant's message that comes last. vLLM has to be told to."""

    def write(self, messages: Sequence[Message], sample: Sample, temperature: float, among: Sequence[str]) -> Parts:
        return self._stream(self._body(messages, sample.forced, sample.max_tokens, temperature))

    async def next_tokens(self, messages: Sequence[Message], forced: str, among: Sequence[str]) -> dict[str, float]:
        return _rivals_of_the_first(await self._tokens(self._body(messages, forced, 1, 0)))

    def _stream(self, body: Json) -> Parts:
        return _read(self._server.frames(f"{self._url}/chat/completions", body | {"stream": True}), ChatReader(""))

    async def _tokens(self, body: Json) -> list[Json]:
        """Gives each token of the reply with its rivals."""
        answer = await self._answer("/chat/completions", body | {"logprobs": True, "top_logprobs": _MOST_IN_A_CHAT})
        return [
            token for choice in objects_at(answer, "choices") for token in objects_at(choice, "logprobs", "content")
        ]

    def _body(self, messages: Sequence[Message], forced: str, max_tokens: int | None, temperature: float) -> Json:
        body: Json = {"model": self._server.info.name, "messages": _chat(messages, forced), "temperature": temperature}
        body |= {"chat_template_kwargs": template_variables("off")} | without_none(max_tokens=max_tokens)
        return body | {"continue_final_message": True, "add_generation_prompt": False} if forced else body


class OllamaServer(Continuer):
    def write(self, messages: Sequence[Message], sample: Sample, temperature: float, among: Sequence[str]) -> Parts:
        body = self._body(messages, sample.forced, sample.max_tokens, temperature) | {"stream": True}
        return _read(self._server.frames(f"{self._url}/api/chat", body), OllamaReader(""))

    async def next_tokens(self, messages: Sequence[Message], forced: str, among: Sequence[str]) -> dict[str, float]:
        body = self._body(messages, forced, 1, 0) | {"stream": False, "logprobs": True, "top_logprobs": _MOST_IN_A_CHAT}
        return _rivals_of_the_first(objects_at(await self._answer("/api/chat", body), "logprobs"))

    def calling(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Callable[[], Parts] | None:
        return partial(self._call, messages, tools[0]) if len(tools) == 1 else None

    async def _call(self, messages: Sequence[Message], tool: ToolSpec) -> Parts:
        """Ollama cannot be made to call, but it keeps to a schema. The model has to be shown that too."""
        wish = f"Give the arguments for the tool {tool.name} as JSON. {tool.description}\n{json.dumps(tool.parameters)}"
        body = self._body([*messages, Message("user", wish)], "", _CALL_TOKENS, 0)
        answer = await self._answer("/api/chat", body | {"stream": False, "format": tool.parameters})
        yield make_call(tool.name, text_at(answer, "message", "content"))
        yield Finish(usage=usage_in(answer))

    def _body(self, messages: Sequence[Message], forced: str, max_tokens: int | None, temperature: float) -> Json:
        info = self._server.info
        # A penalty on repeats would keep the model from copying code.
        options = without_none(num_ctx=info.window, num_predict=max_tokens, temperature=temperature, repeat_penalty=1)
        body: Json = {"model": info.name, "messages": _chat(messages, forced), "options": options}
        return body | {"think": False, "truncate": False, "shift": False}


def _chat(messages: Sequence[Message], forced: str) -> list[Json]:
    begun = [Message("assistant", forced)] if forced else []
    return [{"role": each.role, "content": each.text} for each in (*messages, *begun)]


async def _read(frames: AsyncGenerator[Json, None], reader: Reader) -> Parts:
    async with aclosing(frames):
        async for frame in frames:
            for part in reader.read(frame):
                yield part
    for part in reader.finish() if reader.is_complete else ():
        yield part


def _rivals_of_the_first(written: list[Json]) -> dict[str, float]:
    return rivals_of(written[0]) if written else {}


def rivals_of(written: Json) -> dict[str, float]:
    """Every server lists the rivals of a token that was written in the same form."""
    rivals = objects_at(written, "top_logprobs")
    if rivals and all(rival.get("token") != written.get("token") for rival in rivals):
        rivals = [*rivals, written]  # A grammar may have left the model only unlikely tokens.
    probabilities: dict[str, float] = {}
    for rival in rivals:
        token, logarithm = text_at(rival, "token"), rival.get("logprob")
        if isinstance(logarithm, int | float) and logarithm <= 0:
            probabilities[token] = probabilities.get(token, 0) + math.exp(logarithm)
    return probabilities
