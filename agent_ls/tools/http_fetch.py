import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from pydantic import Field

from agent_ls import __version__, decoding
from agent_ls.errors import ToolError
from agent_ls.permissions.needs import Category, Need
from agent_ls.tools.base import DirectTool, Outcome, ToolContext
from agent_ls.tools.page_text import page_text
from agent_ls.wording import byte_size
from agent_ls.workspace.text import normalise
from agent_ls.workspace.workspace import Workspace

if TYPE_CHECKING:
    import httpx2

TIME_LIMIT_SECONDS = 15
MAX_BYTES = 5_000_000
MAX_REDIRECTS = 5


class HttpFetch(DirectTool):
    """Get the text of a web page. offset skips that many characters."""

    name = "http_fetch"
    hook_name = "WebFetch"
    category = Category.HTTP_FETCH
    call_kind = "fetch"
    call_label = "Fetching"

    url: str
    offset: int = Field(0, ge=0)

    @property
    def subject(self) -> str:
        return self.url

    @classmethod
    def needs_for(cls, target: str, workspace: Workspace) -> list[Need]:
        return _needs(target if "://" in target else f"https://{target}")

    def needs(self, workspace: Workspace) -> list[Need]:
        return _needs(self.url)

    async def run(self, context: ToolContext) -> Outcome:
        from agent_ls.http_client import http_client

        url, seconds_left = self.url, float(TIME_LIMIT_SECONDS)
        headers = {"User-Agent": f"agent-ls/{__version__}", "Accept-Encoding": "gzip"}
        async with http_client(url, headers=headers, timeout=None) as client:
            for _ in range(MAX_REDIRECTS + 1):
                began = time.monotonic()
                response, body = await _get(client, url, seconds_left)
                seconds_left -= time.monotonic() - began  # The time that the user takes to answer does not count.
                if response.next_request is None:
                    return await asyncio.to_thread(self._outcome, response, body, context.output_limit)
                old, url = url, str(response.next_request.url)
                if _needs(url) != _needs(old):
                    await context.require(f"{self.name} {url} (redirected from {old})", _needs(url))
        raise ToolError(f"{self.url} redirects more than {MAX_REDIRECTS} times.")

    def _outcome(self, response: "httpx2.Response", body: bytes, limit: int) -> Outcome:
        kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        text = _decoded(response, body[:MAX_BYTES])
        if text is None:
            raise ToolError(f"{response.url} is not text: it is {kind or 'binary'}.")
        if "html" in kind or (not kind and text.lstrip().startswith("<")):
            text = page_text(text, str(response.url))
        end = self.offset + limit
        lines = [f"[Status {response.status_code}.]" if response.is_error else "", text[self.offset : end]]
        if end < len(text):
            lines.append(f"[{len(text) - end:,} more characters. Go on with offset={end}.]")
        if len(body) > MAX_BYTES:
            lines.append(f"[Only the first {byte_size(MAX_BYTES)} were fetched.]")
        headline = f"{response.status_code} · {byte_size(min(len(body), MAX_BYTES))}"
        return Outcome("\n".join(filter(None, lines)) or "[No text.]", response.is_error, headline)


def _needs(url: str) -> list[Need]:
    """Names the host as the client itself reads it, so that the user approves the one that is really asked."""
    import httpx2

    with suppress(httpx2.InvalidURL):
        if (parsed := httpx2.URL(url)).scheme in ("http", "https") and parsed.host:
            return [Need(HttpFetch.name, Category.HTTP_FETCH, parsed.netloc.decode())]
    raise ToolError(f"{url} is not an http or https address.")


async def _get(client: "httpx2.AsyncClient", url: str, seconds: float) -> tuple["httpx2.Response", bytes]:
    """Reads the body until it is longer than the limit. The rest is never received, nor unpacked."""
    import httpx2

    body = bytearray()
    try:
        async with asyncio.timeout(seconds), client.stream("GET", url) as response:
            async for piece in response.aiter_bytes():
                body += piece
                if len(body) > MAX_BYTES:
                    break
    except TimeoutError:
        raise ToolError(f"{url} did not answer within {TIME_LIMIT_SECONDS} seconds.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise ToolError(f"Cannot fetch {url}: {str(error) or type(error).__name__}.") from error
    return response, bytes(body)


def _decoded(response: "httpx2.Response", body: bytes) -> str | None:
    """Returns None if the body is binary. httpx2 prefers the codec that the headers name to the one detected."""
    found = decoding.detect(body)
    if found is None:
        return None
    response.default_encoding = found.codec
    try:
        return normalise(body.decode(response.encoding or found.codec, "replace").removeprefix("\ufeff"))
    except (LookupError, ValueError):  # The headers name a codec that is not for text, such as base64.
        return None
