"""OpenAI's Responses API. Nothing is stored at the provider, so reasoning comes back encrypted, to be sent again."""

import json
from collections.abc import Iterator

from agent_ls.models.calls import make_call
from agent_ls.models.remote.base import (
    Api,
    Json,
    Reader,
    Request,
    as_count,
    as_object,
    as_objects,
    as_text,
    efforts,
    finished,
    replayed,
)
from agent_ls.ports import Message, Part
from agent_ls.protocol.base import Reasoning
from agent_ls.protocol.events import ReasoningDelta, TextDelta, Usage


class Responses(Api):
    def reasoning_forms(self, level: Reasoning) -> list[Json]:
        return [{"reasoning": {"effort": effort}} for effort in efforts(level)]

    def prepare(self, request: Request) -> tuple[str, Json, Reader]:
        origin = self.origin(request)
        body: Json = {
            "model": request.model,
            "input": [item for message in request.messages for item in _items(message, origin)],
            "stream": True,
            "store": False,
            "include": ["reasoning.encrypted_content"],
            **request.reasoning,
        }
        body |= {"instructions": request.system} if request.system else {}
        # Strict mode would make every parameter required.
        body |= (
            {"tools": [{"type": "function", **vars(tool), "strict": False} for tool in request.tools]}
            if request.tools
            else {}
        )
        body |= {} if request.temperature is None else {"temperature": request.temperature}
        return f"{self.endpoint.url}/responses", body, ResponsesReader(origin)


def _items(message: Message, origin: str) -> list[Json]:
    if message.answers:
        return [{"type": "function_call_output", "call_id": message.answers.id, "output": message.text}]
    if message.role != "assistant":
        return [{"role": "user", "content": message.text}] if message.role == "user" else []
    calls = [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": json.dumps(call.arguments, ensure_ascii=False),
        }
        for call in message.calls
    ]
    layout = replayed(message, origin) or ([{"role": "assistant", "content": message.text}] if message.text else [])
    return [item | calls.pop(0) if item.get("type") == "function_call" and calls else item for item in layout] + calls


class ResponsesReader(Reader):
    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._items: list[Json] = []
        self._response: Json = {}
        self._refused = False

    def read(self, frame: Json) -> Iterator[Part]:
        kind = as_text(frame.get("type")).removeprefix("response.")
        if kind in ("output_text.delta", "refusal.delta") and (text := self._text(frame.get("delta"))):
            self._refused |= kind == "refusal.delta"
            yield TextDelta(text=text)
        elif kind in ("reasoning_summary_text.delta", "reasoning_text.delta") and (
            text := self._reasoning(frame.get("delta"))
        ):
            yield ReasoningDelta(text=text)
        elif kind == "output_item.done":
            self._items.append(as_object(frame.get("item")))
        elif kind in ("completed", "incomplete"):
            self._response, self.is_complete = as_object(frame.get("response")), True

    def finish(self) -> Iterator[Part]:
        reason = as_object(self._response.get("incomplete_details")).get("reason")
        cut_off = reason == "max_output_tokens"
        for item in self._items:
            if item.get("type") == "function_call":
                is_last = item is self._items[-1]
                yield make_call(
                    item.get("name"), item.get("arguments"), item.get("call_id"), cut_off=cut_off and is_last
                )
        counts, usage = as_object(self._response.get("usage")), None
        if counts:
            usage = Usage(
                input_tokens=as_count(counts.get("input_tokens")),
                output_tokens=as_count(counts.get("output_tokens")),
                cached_tokens=as_count(as_object(counts.get("input_tokens_details")).get("cached_tokens")),
            )
        layout = [item for item in map(_to_replay, self._items) if item]
        while layout and layout[-1].get("type") == "reasoning":  # It is refused without what it led to.
            layout.pop()
        yield finished(cut_off, self._refused or reason == "content_filter", usage, self._replay(layout))


def _to_replay(item: Json) -> Json | None:
    """A call is only marked: the stored one takes its place."""
    if item.get("type") == "reasoning" and item.get("encrypted_content"):
        return {"summary": []} | {
            key: item[key] for key in ("type", "id", "summary", "encrypted_content") if key in item
        }
    if item.get("type") == "message":
        text = "".join(as_text(part.get("text") or part.get("refusal")) for part in as_objects(item.get("content")))
        return {"role": "assistant", "content": text} | ({"phase": item["phase"]} if item.get("phase") else {})
    return {"type": "function_call"} if item.get("type") == "function_call" else None
