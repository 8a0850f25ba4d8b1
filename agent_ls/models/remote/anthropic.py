"""Translates to and from Anthropic's Messages API."""

import hashlib
import json
import re
from collections.abc import Iterator

from agent_ls.models.calls import make_call
from agent_ls.models.loose_json import Json, count_at, object_at, text_at
from agent_ls.models.reasoning import HOSTED_BUDGETS
from agent_ls.models.remote.base import Api, LookUp, Reader, Request, replayed
from agent_ls.models.remote.facts import Facts
from agent_ls.ports import Message, Part
from agent_ls.protocol.base import Reasoning
from agent_ls.protocol.events import Usage

VERSION = "2023-06-01"
MAX_REPLY_TOKENS = 32_000
_CACHED = {"cache_control": {"type": "ephemeral"}}
_THOUGHTS = ("thinking", "redacted_thinking")
_CUT_OFF = ("max_tokens", "model_context_window_exceeded")
_ENDINGS = ("end_turn", "tool_use", "stop_sequence", "refusal", *_CUT_OFF)


class Anthropic(Api):
    _models_page = "models?limit=1000"
    _reply_tokens = 8192

    @property
    def headers(self) -> dict[str, str]:
        return {"x-api-key": self.endpoint.key, "anthropic-version": VERSION}

    async def facts(self, look_up: LookUp, model: str, offered: dict[str, Json], entry: Json) -> Facts:
        self._reply_tokens = min(count_at(entry, "max_tokens") or self._reply_tokens, MAX_REPLY_TOKENS)
        return await super().facts(look_up, model, offered, entry)

    def reasoning_forms(self, level: Reasoning) -> list[Json]:
        if level == "off":
            return [{"thinking": {"type": "disabled"}}, {"output_config": {"effort": "low"}}]
        budget = min(HOSTED_BUDGETS[level], self._reply_tokens // 2)  # It counts towards the reply's limit.
        return [
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": level}},
            {"thinking": {"type": "enabled", "budget_tokens": budget}},
        ]

    def prepare(self, request: Request) -> tuple[str, Json, Reader]:
        body: Json = {"model": request.model, "max_tokens": self._reply_tokens, "stream": True, **request.reasoning}
        if request.system:
            body["system"] = [{"type": "text", "text": request.system, **_CACHED}]
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
        # A thought is bound to all that came before it, so after a compaction it must be left out.
        before = hashlib.sha256(json.dumps([self.origin(request.model), request.system, body.get("tools")]).encode())
        messages: list[Json] = []
        for message in (each for each in request.messages if each.role != "system"):
            role = "assistant" if message.role == "assistant" else "user"
            blocks = _blocks(message, before.hexdigest())
            before.update(json.dumps(blocks).encode())
            if messages and messages[-1]["role"] == role:
                messages[-1]["content"] += blocks
            else:
                messages.append({"role": role, "content": blocks})
        messages[-1]["content"][-1] |= _CACHED
        body |= {"messages": messages, **request.optional}
        return f"{self.endpoint.url}/messages", body, AnthropicReader(before.hexdigest())


def _blocks(message: Message, origin: str) -> list[Json]:
    images: list[Json] = [
        {"type": "image", "source": {"type": "base64", "media_type": each.media_type, "data": each.data}}
        for each in message.images
    ]
    if message.answers:
        content = [{"type": "text", "text": message.text}, *images] if images else message.text
        return [{"type": "tool_result", "tool_use_id": _legal_id(message.answers.id), "content": content}]
    calls: list[Json] = [
        {"type": "tool_use", "id": _legal_id(call.id), "name": call.name, "input": call.arguments}
        for call in message.calls
    ]
    layout = replayed(message, origin) or [{"type": "text", "text": message.text}]
    blocks = images
    for block in layout:
        if block["type"] != "tool_use":
            blocks.append(block)
        elif calls:
            blocks.append(calls.pop(0))
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()] + calls


def _legal_id(call_id: str) -> str:
    return re.sub(r"[^\w-]", "_", call_id)


class AnthropicReader(Reader):
    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._blocks: dict[object, Json] = {}
        self._usage: Json = {}
        self._stop_reason: object = None

    def read(self, frame: Json) -> Iterator[Part]:
        kind = frame.get("type")
        delta = object_at(frame, "delta")
        usage = object_at(frame, "usage") or object_at(frame, "message", "usage")
        self._usage |= {key: value for key, value in usage.items() if value is not None}
        self._stop_reason = delta.get("stop_reason") or self._stop_reason
        self.is_complete |= kind == "message_stop" or bool(self._stop_reason)
        if kind == "content_block_start":
            delta = object_at(frame, "content_block")
            self._blocks[str(frame.get("index"))] = dict(delta)
        elif kind == "content_block_delta":
            block = self._blocks.setdefault(str(frame.get("index")), {"type": "text"})
            for key in {"text", "thinking", "signature", "partial_json"} & delta.keys():
                block[key] = text_at(block, key) + text_at(delta, key)
        yield from self._reasoning.of(delta.get("thinking"))
        yield from self._text.of(delta.get("text"))

    def finish(self) -> Iterator[Part]:
        reason = self._checked_ending(self._stop_reason, _ENDINGS)
        blocks = list(self._blocks.values())
        cut_off = reason in _CUT_OFF
        refused = reason == "refusal"
        for block in blocks:
            if not refused and block.get("type") == "tool_use":
                arguments = block.get("partial_json") or block.get("input")
                yield make_call(block.get("name"), arguments, block.get("id"), cut_off=cut_off and block is blocks[-1])
        layout = [block for block in map(_to_replay, blocks) if block]
        to_replay = layout if any(block["type"] in _THOUGHTS for block in layout) else []
        usage = _usage(self._usage) if self._usage else None
        yield self._ending(usage, to_replay, cut_off=cut_off, refused=refused)


def _usage(counts: Json) -> Usage:
    cached = count_at(counts, "cache_read_input_tokens")
    written = count_at(counts, "cache_creation_input_tokens")
    return Usage(
        input_tokens=count_at(counts, "input_tokens") + written + cached,
        cached_tokens=cached,
        cache_write_tokens=written or None,
        output_tokens=count_at(counts, "output_tokens"),
    )


def _to_replay(block: Json) -> Json | None:
    """A call is only marked: the stored one takes its place."""
    kind = block.get("type")
    if kind == "text":
        return {"type": kind, "text": text_at(block, "text")}
    if kind == "tool_use":
        return {"type": kind}
    return block if kind in _THOUGHTS and (block.get("signature") or block.get("data")) else None
