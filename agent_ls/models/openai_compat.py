"""Any server that speaks Chat Completions."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import httpx

from agent_ls.errors import ContextOverflow, ModelError
from agent_ls.models.chat_completions import (
    ReplyReader,
    as_count,
    as_object,
    as_objects,
    render_messages,
    render_tools,
)
from agent_ls.models.sse import DONE, read_frames
from agent_ls.ports import Message, ModelInfo, Parts, ReportProgress, ToolSpec
from agent_ls.protocol.events import Notice
from agent_ls.settings import Settings

# No read timeout: a local server may read a long prompt for many minutes, and the user can cancel.
_TIMEOUT = httpx.Timeout(None, connect=10)
_LOOKUP_SECONDS = 5
_OVERFLOW_SIGNS = (
    *("context_length_exceeded", "exceed_context_size", "maximum context length"),
    *("prompt is too long", "prompt too long", "exceeds the maximum number of tokens"),
)


class OpenAICompatible:
    decoder = None

    def __init__(self, settings: Settings, transport: httpx.AsyncBaseTransport | None = None) -> None:
        self._settings = settings
        self._url = settings.base_url or ""
        self._key = os.environ.get(settings.api_key_env, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError(f"{settings.api_key_env} holds characters that cannot be part of a key.")
        host = urlsplit(self._url).netloc.rpartition("@")[2]
        self.info = ModelInfo(settings.model or "", host, settings.ctx_size)
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self._http = httpx.AsyncClient(headers=headers, timeout=_TIMEOUT, transport=transport)
        self._prepared = False

    async def prepare(self, report: ReportProgress) -> None:
        if self._prepared:
            return
        offered = await self._offered()
        name = self.info.name or next(iter(offered), "default")
        window = self.info.window or await self._window(offered.get(name, {}))
        self.info, self._prepared = replace(self.info, name=name, window=window), True

    async def offered_names(self) -> list[str]:
        return list(await self._offered())

    async def stream(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Parts:
        body: dict[str, Any] = {
            "model": self.info.name,
            "messages": render_messages(messages),
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        body |= {"tools": render_tools(tools)} if tools else {}
        body |= {"temperature": self._settings.temperature} if self._settings.temperature is not None else {}
        reader, complete = ReplyReader(), False
        with self._translated_errors():
            async with self._http.stream("POST", f"{self._url}/chat/completions", json=body) as response:
                if not response.is_success:
                    await response.aread()
                    raise self._failure(response.text, response.status_code)
                async for frame in read_frames(response.aiter_bytes()):
                    if frame.get("error") or frame.get("object") == "error":
                        raise self._failure(json.dumps(frame), None)
                    complete = frame is DONE
                    for part in reader.read(frame):
                        yield part
        if not (complete or reader.finish_reason):
            raise ModelError(f"The server at {self.info.location} closed the connection before the answer ended.")
        if reader.usage and (warning := _truncation_warning(messages, reader.usage.input_tokens)):
            yield warning
        for part in reader.finish():
            yield part

    async def close(self) -> None:
        await self._http.aclose()

    async def _offered(self) -> dict[str, dict[str, Any]]:
        listed = as_objects((await self._look_up(f"{self._url}/models")).get("data"))
        return {str(model["id"]): model for model in listed if model.get("id")}

    async def _window(self, listed: dict[str, Any]) -> int | None:
        for key in ("max_model_len", "context_length", "context_window", "max_context_length"):
            if window := as_count(listed.get(key)):
                return window
        properties = await self._look_up(f"{self._url.removesuffix('/v1')}/props")  # llama-server
        return as_count(as_object(properties.get("default_generation_settings")).get("n_ctx")) or None

    async def _look_up(self, url: str) -> dict[str, Any]:
        """Empty if the server does not offer this page. Only a dead server is an error."""
        with self._translated_errors():
            try:
                response = await self._http.get(url, timeout=_LOOKUP_SECONDS)
                return as_object(response.json()) if response.is_success else {}
            except (ValueError, httpx.ReadTimeout, httpx.ReadError, httpx.RemoteProtocolError):
                return {}

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise ModelError(
                f"Cannot reach the model server at {self.info.location} ({error or 'timed out'}). "
                "Start it, or correct --base-url."
            ) from error
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            reason = str(error) or type(error).__name__
            raise ModelError(f"The connection to {self.info.location} broke: {reason}.") from error

    def _failure(self, body: str, status: int | None) -> ModelError:
        body = body.replace(self._key, "[key]") if self._key else body
        said = f"The server at {self.info.location} answered{f' {status}' if status else ''}: {_error_text(body)}."
        if any(sign in body for sign in _OVERFLOW_SIGNS):
            return ContextOverflow(said)
        if status in (401, 403):
            return ModelError(f"{said} Check the key in {self._settings.api_key_env}.")
        if status == 404:
            return ModelError(f"{said} Check --model, and that --base-url ends in /v1.")
        return ModelError(said)


def _error_text(body: str) -> str:
    try:
        found: object = json.loads(body)
    except ValueError:
        found = body
    while isinstance(found, dict) and (inner := found.get("error") or found.get("message") or found.get("detail")):
        found = inner
    return " ".join(str(found).split())[:500].rstrip(".") or "no reason given"


def _truncation_warning(messages: Sequence[Message], read_tokens: int) -> Notice | None:
    """Ollama drops the start of a prompt that is too long, and says nothing."""
    sent_tokens = sum(len(" ".join(message.text.split())) for message in messages) // 4
    if read_tokens < 1000 or read_tokens > sent_tokens / 2:
        return None
    return Notice(
        level="warning",
        text=f"The server read only {read_tokens:,} of about {sent_tokens:,} tokens. Raise its context length "
        "(OLLAMA_CONTEXT_LENGTH or num_ctx for Ollama, --ctx-size for llama-server), or give its real one "
        "to agent-ls as --ctx-size.",
    )
