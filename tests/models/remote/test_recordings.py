"""Real traffic of the providers, whole and cut at random bytes."""

import json
import random
from unittest.mock import ANY

import httpx2
import pytest

from agent_ls.errors import ModelError
from agent_ls.models.endpoint import Endpoint
from agent_ls.models.remote.model import RemoteModel
from agent_ls.ports import Message
from agent_ls.protocol.events import ReasoningDelta, TextDelta, ToolCall
from agent_ls.providers import PROVIDERS
from agent_ls.settings import Settings
from tests.support.requirements import shared

BY_API = {"openai": "openrouter", "openai-responses": "openai", "anthropic": "anthropic", "gemini": "google"}


def expected_usage(api, usage):
    """Input with what was cached, cached input, and output with reasoning. llama.cpp may count its cache elsewhere."""
    if not usage:
        return None
    if api == "anthropic":
        cached = usage.get("cache_read_input_tokens") or 0
        return (
            usage["input_tokens"] + (usage.get("cache_creation_input_tokens") or 0) + cached,
            cached,
            usage["output_tokens"],
        )
    if api == "gemini":
        read = usage["promptTokenCount"]
        return read, usage.get("cachedContentTokenCount", 0), usage["totalTokenCount"] - read
    word = "prompt" if api == "openai" else "input"
    read, details = usage[f"{word}_tokens"], usage.get(f"{word}_tokens_details") or {}
    return read, details.get("cached_tokens", ANY), usage["total_tokens"] - read


async def played(api, data, chance):
    async def chunks():
        position = 0
        while position < len(data):
            yield data[position : (position := position + (chance.randint(1, 40) if chance else len(data)))]

    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, content=chunks()))
    model = RemoteModel(
        Endpoint(PROVIDERS[BY_API[api]], "http://127.0.0.1", "m", "", ""), Settings(retries=0), transport
    )
    parts, failed = [], False
    try:
        async for part in model.stream([Message("user", "hi")], []):
            parts.append(part)
    except ModelError:
        failed = True
    await model.close()
    return parts, failed


@pytest.mark.parametrize("seed", [None, 1, 2])
async def test_all_recorded_streams(seed):
    listings = list(shared("data/streams").rglob("expected.json"))
    recordings = {path.parent / name: each for path in listings for name, each in json.loads(path.read_text()).items()}
    assert len(recordings) == 27
    for path, expected in recordings.items():
        parts, failed = await played(expected["api"], path.read_bytes(), seed and random.Random(seed))
        calls = [(part.name, None if part.problem else part.arguments) for part in parts if isinstance(part, ToolCall)]
        text = "".join(part.text for part in parts if isinstance(part, TextDelta))
        wanted = [(call["name"], call["arguments"]) for call in expected["tool_calls"]]
        assert path.name == path.name
        assert text == expected["text"]
        assert calls == wanted
        assert failed == bool(expected["error"])
        if failed:
            continue
        usage, replay = parts[-1].usage, parts[-1].replay
        counts = usage and (usage.input_tokens, usage.cached_tokens, usage.output_tokens)
        assert path.name == path.name
        assert counts == expected_usage(expected["api"], expected["usage"])
        assert replay or not expected["signature_present"], path.name
        assert expected["reasoning_present"] or not any(isinstance(part, ReasoningDelta) for part in parts), path.name
