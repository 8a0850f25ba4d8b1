"""The Chat Completions wire format, in all its dialects."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from agent_ls.models.calls import make_call
from agent_ls.ports import Finish, Message, Part, ToolSpec
from agent_ls.protocol.base import well_formed
from agent_ls.protocol.events import ReasoningDelta, TextDelta, Usage


def render_tools(tools: Sequence[ToolSpec]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": vars(tool)} for tool in tools]


def render_messages(messages: Sequence[Message]) -> list[dict[str, Any]]:
    # A server that streams reasoning may demand the field back on every assistant message, even if empty.
    reasons = any(message.reasoning for message in messages)
    rendered = []
    for message in messages:
        item: dict[str, Any] = {"role": message.role, "content": message.text}
        if message.role == "assistant" and reasons:
            item["reasoning_content"] = message.reasoning
        if message.calls:
            item["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
                }
                for call in message.calls
            ]
        if message.answers:
            item["tool_call_id"] = message.answers.id
        rendered.append(item)
    return rendered


def as_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_count(value: object) -> int:
    return value if isinstance(value, int) and value > 0 else 0


@dataclass
class _OpenCall:
    index: object
    id: object = None
    name: object = None
    arguments: Any = ""


class _Joiner:
    """Holds back the first half of a surrogate pair until the second has come."""

    def __init__(self) -> None:
        self._held = ""

    def __call__(self, piece: object) -> str:
        text = self._held + (piece if isinstance(piece, str) else "")
        self._held = text[-1] if text and "\ud800" <= text[-1] <= "\udbff" else ""
        return well_formed(text.removesuffix(self._held))


class ReplyReader:
    """Folds frames into parts. Calls come out only at the end, so that half a call never runs."""

    def __init__(self) -> None:
        self.finish_reason: object = None
        self.usage: Usage | None = None
        self._calls: list[_OpenCall] = []
        self._text, self._reasoning = _Joiner(), _Joiner()
        self._refused = False

    def read(self, frame: dict[str, Any]) -> Iterator[Part]:
        usage = as_object(frame.get("usage") or as_object(frame.get("x_groq")).get("usage"))
        if as_count(usage.get("prompt_tokens")):
            cached = as_object(usage.get("prompt_tokens_details")).get("cached_tokens")
            self.usage = Usage(
                input_tokens=usage["prompt_tokens"],
                output_tokens=as_count(usage.get("completion_tokens")),
                cached_tokens=as_count(cached or as_object(frame.get("timings")).get("cache_n")),
            )
        for choice in as_objects(frame.get("choices"))[:1]:
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            delta = as_object(choice.get("delta") or choice.get("message"))
            yield from self._read_content(delta)
            for fragment in as_objects(delta.get("tool_calls")):
                self._read_call(fragment)

    def finish(self) -> Iterator[Part]:
        cut_off = self.finish_reason == "length"
        for call in self._calls:
            yield make_call(call.name, call.arguments, call.id, cut_off=cut_off and call is self._calls[-1])
        refused = self._refused or self.finish_reason == "content_filter"
        yield Finish("max_tokens" if cut_off else "refusal" if refused else "end_turn", self.usage)

    def _read_content(self, delta: dict[str, Any]) -> Iterator[Part]:
        self._refused |= bool(delta.get("refusal"))
        content = delta.get("content") or delta.get("refusal")
        if text := self._reasoning(delta.get("reasoning_content") or delta.get("reasoning")):
            yield ReasoningDelta(text=text)
        for part in as_objects(content) or [{"text": content}]:  # Mistral sends a list of parts.
            for thought in as_objects(part.get("thinking")):
                if text := self._reasoning(thought.get("text")):
                    yield ReasoningDelta(text=text)
            if text := self._text(part.get("text")):
                yield TextDelta(text=text)

    def _read_call(self, fragment: dict[str, Any]) -> None:
        function, index = as_object(fragment.get("function")), fragment.get("index")
        call_id, name, arguments = fragment.get("id"), function.get("name"), function.get("arguments")
        call = next((call for call in reversed(self._calls) if index in (None, call.index)), None)
        renamed = (
            call and name and call.name and (call_id not in (None, "", call.id) or (not call_id and index is None))
        )
        if call is None or renamed:
            call = _OpenCall(index)
            self._calls.append(call)
        call.id, call.name = call.id or call_id, call.name or name
        if isinstance(arguments, str) and isinstance(call.arguments, str):
            call.arguments += arguments
        elif arguments:
            call.arguments = arguments
