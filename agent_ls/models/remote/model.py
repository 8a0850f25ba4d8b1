"""Talks to a model over HTTP, with one stream reader and one retry policy for every API."""

import asyncio
import json
import math
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import replace
from itertools import count
from typing import Any

import httpx2

from agent_ls.errors import ModelError
from agent_ls.models.endpoint import Endpoint
from agent_ls.models.loose_json import Json, object_at
from agent_ls.models.remote.anthropic import Anthropic
from agent_ls.models.remote.base import Api, LookUp, Request
from agent_ls.models.remote.chat_completions import ChatCompletions
from agent_ls.models.remote.encoding import RequestEncoder
from agent_ls.models.remote.failures import BadRequest, NoNetwork, TransientFailure, UnknownModel, Unreachable, failure
from agent_ls.models.remote.gemini import Gemini
from agent_ls.models.remote.ollama import Ollama
from agent_ls.models.remote.prices import biller, priced
from agent_ls.models.remote.responses import Responses
from agent_ls.models.remote.silence import SilenceWatch
from agent_ls.models.remote.sse import DONE, read_frames
from agent_ls.ports import Finish, Message, ModelInfo, Parts, Progress, ReportProgress, ToolSpec, is_this_machine
from agent_ls.protocol.base import Reasoning
from agent_ls.protocol.events import Notice
from agent_ls.settings import Settings

APIS: dict[str, type[Api]] = {
    "chat": ChatCompletions,
    "responses": Responses,
    "anthropic": Anthropic,
    "gemini": Gemini,
    "ollama": Ollama,
}
LONGEST_WAIT_SECONDS = 120
# No read timeout: `SilenceWatch` decides how long to wait.
_TIMEOUT = httpx2.Timeout(None, connect=10)
_SENDS_JSON = {"Content-Type": "application/json"}
_ERROR_KINDS = ("error", "response.failed")
_LOOKUP_SECONDS = 5
_WHOLE_LOOKUP_SECONDS = 30
_MAX_ERROR_BYTES = 64 * 2**10
_MAX_LOOKUP_BYTES = 8 * 2**20
_MAX_NAMED_MODELS = 30


class RemoteModel:
    decoder = None

    def __init__(
        self, endpoint: Endpoint, settings: Settings, transport: httpx2.AsyncBaseTransport | None = None
    ) -> None:
        self._api = APIS[endpoint.provider.api](endpoint)
        self._settings = settings
        self.info = ModelInfo(endpoint.model, endpoint.host, settings.ctx_size)
        headers = self._api.headers | {"Accept-Encoding": "gzip"}
        # Redirects are not followed, so the key cannot be led to another host.
        self._http = httpx2.AsyncClient(headers=headers, timeout=_TIMEOUT, transport=transport or _direct(endpoint))
        self._encoder = RequestEncoder()
        self._prepared = False
        self.reasoning = settings.reasoning
        self._accepted_forms: dict[Reasoning, Json] = {}

    @property
    def endpoint(self) -> Endpoint:
        return self._api.endpoint

    async def prepare(self, report: ReportProgress) -> None:
        if self._prepared:
            return
        offered = await self._offered(self._look_up)
        name = self.info.name or next(iter(offered), "default")
        listed = offered.get(name) or offered.get(name.removesuffix(":latest"), {})
        window = await self._api.window(self._look_up, name, listed)
        # llama-server answers with its only model, whatever name it is asked for.
        answering = next(iter(offered.values())) if len(offered) == 1 else listed
        size = self._api.parameter_count(answering)
        self.info = ModelInfo(
            name, self.endpoint.host, self.info.window or window, size, sees_images=self._api.sees_images
        )
        self._prepared = True

    async def offered_names(self) -> list[str]:
        return list(await self._offered(self._look_up))

    async def probe(self) -> list[str]:
        """Lists the models as `offered_names` does, but a refusal or silence is an error too."""
        return list(await self._offered(self._fetch))

    def stream(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Parts:
        request = Request(self.info.name, messages, tools, self._settings.temperature, self.info.window)
        watch = SilenceWatch(self.endpoint)
        return watch.over(self._with_or_without_images(request, watch))

    async def close(self) -> None:
        await self._http.aclose()

    async def _with_or_without_images(self, request: Request, watch: SilenceWatch) -> Parts:
        """Many servers do not say whether a model sees. It does not if they refuse a request only for its images."""
        refusal = None
        if any(message.images for message in request.messages):
            try:
                async with aclosing(self._with_retries(request, watch)) as parts:
                    async for part in parts:
                        yield part
                return
            except BadRequest as error:
                refusal = error
                request = replace(request, messages=[each.without_images() for each in request.messages])
        async with aclosing(self._with_retries(request, watch)) as parts:
            async for part in parts:
                if refusal:
                    self.info = replace(self.info, sees_images=False)
                    yield Notice(level="warning", text=f"{self.info.name} gets no images from now on. {refusal}")
                    refusal = None
                yield part

    async def _with_retries(self, request: Request, watch: SilenceWatch) -> Parts:
        has_adapted = False
        for tries in count():
            has_begun = False
            try:
                async with aclosing(self._with_reasoning(request, watch)) as parts:
                    async for part in parts:
                        has_begun = True
                        yield part
                return
            except UnknownModel as error:
                raise ModelError(f"{error} {await self._what_is_offered()}") from error
            except TransientFailure as error:
                seconds = 2**tries if error.wait_seconds is None else error.wait_seconds
                if seconds > LONGEST_WAIT_SECONDS:
                    raise ModelError(f"{error} It asks for a wait of {seconds:.0f} seconds.") from error
                if has_begun or tries >= self._settings.retries:  # What the user has seen must not come twice.
                    raise
                yield Notice(kind="retry", level="warning", text=f"{error} Trying again in {math.ceil(seconds)} s.")
                for left in range(math.ceil(seconds), 0, -1):
                    yield Progress(f"Trying again in {left} s")
                    await asyncio.sleep(min(1, seconds - left + 1))
            except ModelError as error:
                if has_begun or has_adapted or not self._api.adapts_to(str(error)):
                    raise
                has_adapted = True

    async def _with_reasoning(self, request: Request, watch: SilenceWatch) -> Parts:
        """Asks for the user's level in one form after another, and at last without, until the server takes one."""
        level = self.reasoning
        forms = self._forms_to_try(level)
        for form in forms:
            async with aclosing(self._attempt(replace(request, reasoning=form), watch)) as parts:
                try:
                    first = await anext(parts)
                except BadRequest as error:
                    if form is forms[-1]:
                        raise
                    refusal = error
                    continue
                if level:
                    self._accepted_forms[level] = form
                if not form and len(forms) > 1:
                    yield Notice(level="warning", text=f"Reasoning cannot be set to {level} for this model. {refusal}")
                yield first
                async for part in parts:
                    yield part
            return

    def _forms_to_try(self, level: Reasoning | None) -> list[Json]:
        if level is None:
            return [{}]
        if level in self._accepted_forms:
            return [self._accepted_forms[level]]
        return [*self._api.reasoning_forms(level), {}]

    async def _attempt(self, request: Request, watch: SilenceWatch) -> Parts:
        url, body, reader = self._api.prepare(request)
        async with self._response("POST", url, content=self._encoder.encode(body), headers=_SENDS_JSON) as response:
            async for frame in read_frames(response.aiter_bytes()):
                if frame.get("error") or frame.get("object") in _ERROR_KINDS or frame.get("type") in _ERROR_KINDS:
                    raise failure(self.endpoint, json.dumps(frame)[:_MAX_ERROR_BYTES], None, {})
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
        self._api = other
        return offered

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
            return await self._fetch(url, body)
        except (Unreachable, NoNetwork):
            raise
        except ModelError:
            return {}

    async def _fetch(self, url: str, body: Json | None) -> Json:
        """A page that is too large is cut, and then counts like any other that is not JSON."""
        request = self._response("POST" if body else "GET", url, json=body, timeout=_LOOKUP_SECONDS)
        try:
            async with asyncio.timeout(_WHOLE_LOOKUP_SECONDS), request as response:
                page = await _start_of(response, _MAX_LOOKUP_BYTES)
        except TimeoutError as error:
            raise ModelError(f"The server at {self.info.location} did not finish its answer.") from error
        try:
            return object_at(json.loads(page))
        except (ValueError, RecursionError):
            return {}

    @asynccontextmanager
    async def _response(self, method: str, url: str, **options: Any) -> AsyncIterator[httpx2.Response]:
        """Gives a successful response to read. A refusal, or a failure of the connection, becomes one of our errors."""
        try:
            async with self._http.stream(method, url, **options) as response:
                if not response.is_success:
                    raise failure(self.endpoint, await _error_text(response), response.status_code, response.headers)
                yield response
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            problem = f"Cannot reach the model server at {self.info.location} ({str(error) or 'timed out'})."
            if self.endpoint.is_providers_own:
                raise NoNetwork(f"{problem} Check the network.") from error
            raise Unreachable(f"{problem} Start it, or correct --base-url.") from error
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            problem = f"The connection to {self.info.location} broke: {str(error) or type(error).__name__}."
            is_transient = isinstance(error, httpx2.NetworkError | httpx2.RemoteProtocolError)
            raise (TransientFailure if is_transient else ModelError)(problem) from error


async def _start_of(response: httpx2.Response, limit: int) -> bytes:
    """Reads the body up to the limit. The rest is never received, nor unpacked."""
    body = bytearray()
    async with aclosing(response.aiter_bytes()) as pieces:
        async for piece in pieces:
            body += piece
            if len(body) >= limit:
                break
    return bytes(body[:limit])


async def _error_text(response: httpx2.Response) -> str:
    """The status still tells much when the body cannot be read."""
    with suppress(httpx2.DecodingError):
        return (await _start_of(response, _MAX_ERROR_BYTES)).decode(response.encoding or "utf-8", "replace")
    return ""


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


def _direct(endpoint: Endpoint) -> httpx2.AsyncBaseTransport | None:
    """With a transport of its own, httpx2 ignores the proxy variables. This machine is never behind a proxy."""
    is_here = is_this_machine(endpoint.host)
    if is_here and endpoint.url.startswith("http://"):
        # Loading the certificates is slow, and plain HTTP needs none. This context trusts nobody.
        return httpx2.AsyncHTTPTransport(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    return httpx2.AsyncHTTPTransport() if is_here else None
