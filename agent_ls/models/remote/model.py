"""Talks to a model over HTTP, with one stream reader and one retry policy for every API."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial

import httpx2

from agent_ls.errors import ContextOverflow, ModelError, UsageError
from agent_ls.models.endpoint import Endpoint
from agent_ls.models.loose_json import Json
from agent_ls.models.remote.anthropic import Anthropic
from agent_ls.models.remote.base import Api, LookUp, Request, without_none
from agent_ls.models.remote.chat_completions import ChatCompletions
from agent_ls.models.remote.concessions import Concessions
from agent_ls.models.remote.connection import Connection
from agent_ls.models.remote.decoding import continuers
from agent_ls.models.remote.decoding.decoder import RemoteDecoder
from agent_ls.models.remote.decoding.probing import Probing
from agent_ls.models.remote.facts import Facts, can_chat
from agent_ls.models.remote.failures import (
    DefaultGone,
    NoNetwork,
    ServerFault,
    TransientFailure,
    UnknownModel,
    Unreachable,
    is_busy,
)
from agent_ls.models.remote.gemini import Gemini
from agent_ls.models.remote.mending import Mending
from agent_ls.models.remote.ollama import Ollama, ollama_behind
from agent_ls.models.remote.overflow import Lengths
from agent_ls.models.remote.patience import REPORT, Patience
from agent_ls.models.remote.prices import biller, priced
from agent_ls.models.remote.responses import Responses
from agent_ls.models.remote.silence import SilenceWatch
from agent_ls.models.remote.sse import DONE
from agent_ls.ports import Finish, Message, ModelInfo, Parts, Progress, ReportProgress, ToolSpec
from agent_ls.protocol.events import Notice
from agent_ls.providers import COMPATIBLE
from agent_ls.settings import Settings

APIS: dict[str, type[Api]] = {
    "chat": ChatCompletions,
    "responses": Responses,
    "anthropic": Anthropic,
    "gemini": Gemini,
    "ollama": Ollama,
}
_MAX_NAMED_MODELS = 30


class RemoteModel:
    decoder: RemoteDecoder | None = None

    def __init__(
        self, endpoint: Endpoint, settings: Settings, transport: httpx2.AsyncBaseTransport | None = None
    ) -> None:
        self._api = APIS[endpoint.provider.api](endpoint)
        self._settings = settings
        self._connection = Connection(endpoint, self._api.headers, transport)
        self._name = endpoint.model
        self._facts = Facts()
        self._concessions = Concessions()
        self._lengths = Lengths()
        self._is_described = False
        self._failed_look_ups: list[ModelError] = []
        self._must_probe_again = False
        self._needed_guiding: bool | None = None
        """It is None until the model is prepared."""
        self.reasoning = settings.reasoning

    @property
    def endpoint(self) -> Endpoint:
        return self._api.endpoint

    @property
    def info(self) -> ModelInfo:
        facts, concessions = self._facts, self._concessions
        return ModelInfo(
            self._name,
            self.endpoint.host,
            self._settings.ctx_size or facts.window,
            facts.parameter_count,
            calls_tools=concessions.takes_tools and facts.calls_tools is not False,
            sees_images=concessions.takes_images and facts.sees_images,
        )

    async def prepare(self, report: ReportProgress) -> None:
        REPORT.set(report)
        if not self._is_described:
            await self._describe()
            if self._facts.is_loaded is False:
                await self._load(report)
                await self._describe()
            # llama-server answers 503 to everything while it loads, so it is asked again before the next request.
            self._is_described = not any(map(is_busy, self._failed_look_ups))
        # A refusal of tools may show the need later.
        if self._needed_guiding != self.info.needs_guiding or self._must_probe_again:
            await self._find_a_decoder(report)
            self._needed_guiding = self.info.needs_guiding

    async def offered_names(self) -> list[str]:
        return list(await self._offered(self._look_up))

    async def probe(self) -> list[str]:
        """Lists the models as `offered_names` does, but a refusal or silence is an error too."""
        return list(await self._offered(self._connection.fetch))

    def stream(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Parts:
        return self._stream(messages, tools, {})

    def frames(self, url: str, body: Json) -> AsyncGenerator[Json, None]:
        """Posts the body, and yields the frames of the answer. One that is not streamed is a single frame."""
        return self._connection.frames(url, body)

    async def close(self) -> None:
        await self._connection.close()

    @property
    def _patience(self) -> Patience:
        return Patience(self.endpoint, self._settings.retries)

    async def _describe(self) -> None:
        if self.endpoint.provider.name == COMPATIBLE and (ollama := await ollama_behind(self._look_up, self.endpoint)):
            self._use(ollama)
            self._needed_guiding = None  # A decoder from before would go on using the other address.
        self._failed_look_ups = []
        offered = await self._offered(self._look_up)
        api, provider = self._api, self.endpoint.provider
        name = self.endpoint.model or await api.first_model(self._look_up, offered) or "default"
        entry = await api.entry(self._look_up, name, offered)
        # A look-up that was too busy or too slow says nothing about the model.
        is_missing = any(isinstance(error, UnknownModel) for error in self._failed_look_ups)
        if (
            offered
            and (is_missing or not can_chat(entry))
            and name == provider.model
            and self.endpoint.is_providers_own
        ):
            # A provider also lists its models for speech and pictures.
            names = [each for each in offered if each.startswith(tuple(provider.model_prefixes))] or list(offered)
            raise DefaultGone(f"{provider.name} no longer lists {name}, its default.", names[:_MAX_NAMED_MODELS])
        self._facts = await api.facts(self._look_up, name, offered, entry)
        self._name = name

    async def _load(self, report: ReportProgress) -> None:
        """A server loads a model for its first request, and only then knows the window."""

        async def greet(watch: SilenceWatch) -> Parts:
            greeting = Request(self._name, [Message("user", "Reply only with OK.")], [], None)
            async with aclosing(self._attempt(watch, greeting)) as parts:
                yield await anext(parts)

        report(Progress(f"Loading {self._name}", is_long=True))
        await self._patience.whole(greet)

    async def _find_a_decoder(self, report: ReportProgress) -> None:
        style = self._settings.style
        # A page that is always busy must not cost every turn the waits.
        probing = Probing(Patience(self.endpoint, 0) if self._must_probe_again else self._patience)
        if style == "guided" or (style == "auto" and self.info.needs_guiding):
            report(Progress("Trying what the server can do"))
            call = partial(self._stream, more=self._api.demand_for_a_call())
            ways = [RemoteDecoder(each, call, self._patience) for each in continuers(self, self.endpoint)]
            self.decoder = await probing.first_that_works(ways) or self.decoder
        self._must_probe_again = probing.passing_failure is not None
        if style == "guided" and self.decoder is None:
            raise probing.passing_failure or UsageError(
                f"--style guided needs a server that goes on with a begun reply, or keeps to a grammar or a schema. "
                f"The one at {self.info.location} does none of these."
            )

    def _stream(self, messages: Sequence[Message], tools: Sequence[ToolSpec], more: Json) -> Parts:
        """`more` holds optional parameters beyond the usual ones."""
        api, name = self._api, self._name
        optional = without_none(temperature=self._settings.temperature) | api.optional_parameters(name) | more
        request = Request(name, messages, tools, self.info.window, optional, api.echoes_reasoning(name, messages))
        watch = SilenceWatch(self.endpoint)
        mending = Mending(partial(self._attempt, watch), api, self._concessions, self._lengths, request, self.reasoning)
        return watch.over(self._explained(mending))

    async def _explained(self, mending: Mending) -> Parts:
        try:
            async with aclosing(self._patience.retried(mending.stream)) as parts:
                async for part in parts:
                    yield part
        except UnknownModel as error:
            raise ModelError(f"{error} {await self._what_is_offered()}") from error
        except ServerFault as error:
            if not self.endpoint.is_providers_own and await mending.is_too_long():
                raise ContextOverflow(str(error)) from error
            raise

    async def _attempt(self, watch: SilenceWatch, request: Request) -> Parts:
        url, body, reader = self._api.prepare(request)
        async with aclosing(self.frames(url, body)) as frames:
            async for frame in frames:
                if frame.get("type") != "ping":  # A gateway sends these for a model that hangs, too.
                    watch.hear()
                for part in reader.read(frame):
                    yield part
                reader.is_complete |= frame is DONE
        if not reader.is_complete:
            raise TransientFailure(f"The server at {self.info.location} closed the connection before the answer ended.")
        for part in reader.finish():
            if isinstance(part, Finish) and part.usage:
                warning = _truncation_warning(request.messages, part.usage.input_tokens)
                if warning:
                    yield warning
                if part.usage.cost is None and (provider := biller(self.endpoint, request.model)):
                    part = replace(part, usage=await asyncio.to_thread(priced, part.usage, provider, request.model))
            yield part

    async def _offered(self, look_up: LookUp) -> dict[str, Json]:
        provider = self.endpoint.provider
        try:
            return await self._api.models(look_up)
        except Unreachable:
            if not provider.other_url or self._settings.base_url:
                raise
        other = type(self._api)(replace(self.endpoint, url=provider.other_url))
        offered = await other.models(look_up)
        self._use(other)
        return offered

    def _use(self, api: Api) -> None:
        self._api = api
        self._connection.endpoint = api.endpoint

    async def _what_is_offered(self) -> str:
        names = await self.offered_names()
        if not names or self.info.name in names:
            return "Check --model, and that --base-url ends in /v1."
        more = ", …" if len(names) > _MAX_NAMED_MODELS else ""
        listed = ", ".join(names[:_MAX_NAMED_MODELS])
        return f"It has no model {self.info.name}. Pick one with /model or --model: {listed}{more}"

    async def _look_up(self, url: str, body: Json | None) -> Json:
        """Fetches a page, which is empty if the server refuses it. Only a dead server is an error."""
        try:
            return await self._connection.fetch(url, body)
        except (Unreachable, NoNetwork):
            raise
        except ModelError as error:
            self._failed_look_ups.append(error)
            return {}


def _truncation_warning(messages: Sequence[Message], read_tokens: int) -> Notice | None:
    """Ollama drops the start of a prompt that is too long, and says nothing."""
    at_most = sum(len(message.text) for message in messages) // 4
    if read_tokens < 1000 or read_tokens > at_most / 2:  # This spares most requests the slow count below.
        return None
    sent_tokens = sum(len(" ".join(message.text.split())) for message in messages) // 4
    if read_tokens > sent_tokens / 2:
        return None
    return Notice(
        level="warning",
        text=f"The server read only {read_tokens:,} of about {sent_tokens:,} tokens. Raise its context length "
        "(OLLAMA_CONTEXT_LENGTH, or use --provider ollama; --ctx-size for llama-server), or give its real one "
        "to agent-ls as --ctx-size.",
    )
