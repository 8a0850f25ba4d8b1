"""Translates to and from OpenAI's Responses API. The provider stores nothing, so we send its reasoning back."""

from collections.abc import Iterator

from agent_ls.models.calls import make_call
from agent_ls.models.loose_json import Json, count_at, object_at, objects_at, text_at
from agent_ls.models.remote.base import Api, Reader, Request, efforts, replayed, without_none
from agent_ls.models.remote.chat_completions import function_of
from agent_ls.ports import Message, Part
from agent_ls.protocol.base import Reasoning
from agent_ls.protocol.events import Usage

_ENDINGS = ("completed", "max_output_tokens", "content_filter")


class Responses(Api):
    def optional_parameters(self, model: str) -> Json:
        return {"include": ["reasoning.encrypted_content"]}

    def reasoning_forms(self, level: Reasoning) -> list[Json]:
        return [{"reasoning": {"effort": effort}} for effort in efforts(level)]

    def prepare(self, request: Request) -> tuple[str, Json, Reader]:
        origin = self.origin(request.model)
        body: Json = {
            "model": request.model,
            "input": [item for message in request.messages for item in _items(message, origin)],
            "stream": True,
            "store": False,
            **request.optional,
            **request.reasoning,
        }
        # Strict mode would make every parameter required.
        tools = [{"type": "function", **vars(tool), "strict": False} for tool in request.tools]
        body |= without_none(instructions=request.system or None, tools=tools or None)
        return f"{self.endpoint.url}/responses", body, ResponsesReader(origin)


def _items(message: Message, origin: str) -> list[Json]:
    images = [{"type": "input_image", "image_url": each.url, "detail": "auto"} for each in message.images]
    content = [{"type": "input_text", "text": message.text}, *images] if images else message.text
    if message.answers:
        return [{"type": "function_call_output", "call_id": message.answers.id, "output": content}]
    if message.role != "assistant":
        return [{"role": "user", "content": content}] if message.role == "user" else []
    calls = [{"type": "function_call", "call_id": call.id, **function_of(call)} for call in message.calls]
    layout = replayed(message, origin)
    if not layout and message.text:
        layout = [{"role": "assistant", "content": message.text}]
    items = [item | calls.pop(0) if item.get("type") == "function_call" and calls else item for item in layout]
    return items + calls


class ResponsesReader(Reader):
    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._items: list[Json] = []
        self._response: Json = {}
        self._refused = False

    def read(self, frame: Json) -> Iterator[Part]:
        kind = text_at(frame, "type").removeprefix("response.")
        if kind in ("output_text.delta", "refusal.delta"):
            for delta in self._text.of(frame.get("delta")):
                self._refused |= kind == "refusal.delta"
                yield delta
        elif kind in ("reasoning_summary_text.delta", "reasoning_text.delta"):
            yield from self._reasoning.of(frame.get("delta"))
        elif kind == "output_item.done":
            self._items.append(object_at(frame, "item"))
        elif kind in ("completed", "incomplete"):
            self._response = {"status": kind} | object_at(frame, "response")
            self.is_complete = True

    def finish(self) -> Iterator[Part]:
        reason = object_at(self._response, "incomplete_details").get("reason")
        reason = self._checked_ending(reason or self._response.get("status"), _ENDINGS)
        cut_off = reason == "max_output_tokens"
        refused = self._refused or reason == "content_filter"
        for item in self._items:
            if not refused and item.get("type") == "function_call":
                is_cut = cut_off and item is self._items[-1]
                yield make_call(item.get("name"), item.get("arguments"), item.get("call_id"), cut_off=is_cut)
        usage = None
        if counts := object_at(self._response, "usage"):
            usage = Usage(
                input_tokens=count_at(counts, "input_tokens"),
                output_tokens=count_at(counts, "output_tokens"),
                cached_tokens=count_at(counts, "input_tokens_details", "cached_tokens"),
            )
        layout = [item for item in map(_to_replay, self._items) if item]
        while layout and layout[-1].get("type") == "reasoning":  # It is refused without what it led to.
            layout.pop()
        yield self._ending(usage, [] if refused else layout, cut_off=cut_off, refused=refused)


def _to_replay(item: Json) -> Json | None:
    """A call is only marked: the stored one takes its place."""
    if item.get("type") == "reasoning" and item.get("encrypted_content"):
        kept = {key: item[key] for key in ("type", "id", "summary", "encrypted_content") if key in item}
        return {"summary": []} | kept
    if item.get("type") == "message":
        text = "".join(text_at(part.get("text") or part.get("refusal")) for part in objects_at(item, "content"))
        return without_none(role="assistant", content=text, phase=item.get("phase") or None)
    return {"type": "function_call"} if item.get("type") == "function_call" else None
