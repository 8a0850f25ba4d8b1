"""Sends requests to a model's server. A refusal, or a failure of the connection, becomes one of our errors."""

import asyncio
import json
import ssl
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

import httpx2

from agent_ls.errors import ModelError
from agent_ls.http_client import http_client
from agent_ls.models.endpoint import Endpoint
from agent_ls.models.loose_json import Json, count_at, object_at
from agent_ls.models.remote.encoding import RequestEncoder
from agent_ls.models.remote.failures import NoNetwork, NotFound, TransientFailure, UnknownModel, Unreachable, failure
from agent_ls.models.remote.sse import read_frames
from agent_ls.ports import is_this_machine

# No read timeout: `SilenceWatch` decides how long to wait.
_TIMEOUT = httpx2.Timeout(None, connect=10)
_SENDS_JSON = {"Content-Type": "application/json"}
_ERROR_KINDS = ("error", "response.failed")
_LOOKUP_SECONDS = 5
_WHOLE_LOOKUP_SECONDS = 30
_MAX_ERROR_BYTES = 64 * 2**10
_MAX_LOOKUP_BYTES = 8 * 2**20


class Connection:
    def __init__(
        self, endpoint: Endpoint, headers: dict[str, str], transport: httpx2.AsyncBaseTransport | None
    ) -> None:
        self.endpoint = endpoint
        options: dict[str, Any] = {"transport": transport} if transport else {}
        if is_this_machine(endpoint.host) and endpoint.url.startswith("http://"):
            # Loading the certificates is slow, and plain HTTP needs none. This context trusts nobody.
            options["verify"] = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # Redirects are not followed, so the key cannot be led to another host.
        self._http = http_client(
            endpoint.url, headers=headers | {"Accept-Encoding": "gzip"}, timeout=_TIMEOUT, **options
        )
        self._encoder = RequestEncoder()

    async def frames(self, url: str, body: Json) -> AsyncGenerator[Json, None]:
        async with self._response("POST", url, content=self._encoder.encode(body), headers=_SENDS_JSON) as response:
            async for frame in read_frames(response.aiter_bytes()):
                if frame.get("error") or frame.get("object") in _ERROR_KINDS or frame.get("type") in _ERROR_KINDS:
                    raise failure(self.endpoint, json.dumps(frame)[:_MAX_ERROR_BYTES], _status_in(frame), {})
                yield frame

    async def fetch(self, url: str, body: Json | None) -> Json:
        """A page that is too large is cut, and then counts like any other that is not JSON."""
        request = self._response("POST" if body else "GET", url, json=body, timeout=_LOOKUP_SECONDS)
        try:
            async with asyncio.timeout(_WHOLE_LOOKUP_SECONDS), request as response:
                page = await _start_of(response, _MAX_LOOKUP_BYTES)
        except NotFound as error:  # A look-up has nothing in it to mend.
            raise UnknownModel(str(error)) from error
        except TimeoutError as error:
            raise ModelError(f"The server at {self.endpoint.host} did not finish its answer.") from error
        try:
            return object_at(json.loads(page))
        except (ValueError, RecursionError):
            return {}

    async def close(self) -> None:
        await self._http.aclose()

    @asynccontextmanager
    async def _response(self, method: str, url: str, **options: Any) -> AsyncIterator[httpx2.Response]:
        endpoint = self.endpoint
        if endpoint.query:
            url += f"{'&' if '?' in url else '?'}{endpoint.query}"
        try:
            async with self._http.stream(method, url, **options) as response:
                if not response.is_success:
                    raise failure(endpoint, await _error_text(response), response.status_code, response.headers)
                yield response
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            problem = f"Cannot reach the model server at {endpoint.host} ({str(error) or 'timed out'})."
            if endpoint.is_providers_own:
                raise NoNetwork(f"{problem} Check the network.") from error
            raise Unreachable(f"{problem} Start it, or correct --base-url.") from error
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            problem = f"The connection to {endpoint.host} broke: {str(error) or type(error).__name__}."
            is_transient = isinstance(error, httpx2.NetworkError | httpx2.RemoteProtocolError)
            raise (TransientFailure if is_transient else ModelError)(problem) from error


def _status_in(frame: Json) -> int | None:
    """Once a server has answered 200, it can give the status of a failure only as the error's code."""
    code = count_at(frame, "error", "code") or count_at(frame, "code")
    return code if 400 <= code < 600 else None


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
