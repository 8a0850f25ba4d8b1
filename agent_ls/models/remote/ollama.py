"""Ollama's own API, which unlike its /v1 can be told the window, and not to cut the prompt."""

import re
from collections.abc import Iterator

from agent_ls.models.calls import make_call
from agent_ls.models.remote.base import (
    Api,
    Json,
    LookUp,
    Reader,
    Request,
    as_count,
    as_object,
    as_objects,
    as_text,
    finished,
)
from agent_ls.models.remote.chat_completions import render_tools
from agent_ls.ports import Message, Part
from agent_ls.protocol.base import Reasoning
from agent_ls.protocol.events import ReasoningDelta, TextDelta, Usage

DEFAULT_WINDOW = 16384
_SCALES = {"M": 10**6, "B": 10**9, "T": 10**12}


class Ollama(Api):
    async def models(self, look_up: LookUp) -> dict[str, Json]:
        listed = as_objects((await look_up(f"{self.endpoint.url}/api/tags", None)).get("models"))
        return {as_text(model.get("name")).removesuffix(":latest"): model for model in listed}

    async def window(self, look_up: LookUp, model: str, listed: Json) -> int | None:
        facts = as_object((await look_up(f"{self.endpoint.url}/api/show", {"model": model})).get("model_info"))
        most = [as_count(value) for key, value in facts.items() if key.endswith(".context_length")]
        return min([DEFAULT_WINDOW, *filter(None, most)])

    def parameter_count(self, listed: Json) -> int | None:
        size = re.fullmatch(
            r"(\d{1,4}(?:\.\d+)?)([MBT])", as_text(as_object(listed.get("details")).get("parameter_size"))
        )
        return round(float(size[1]) * _SCALES[size[2]]) if size else None

    def reasoning_forms(self, level: Reasoning) -> list[Json]:
        return [{"think": False}] if level == "off" else [{"think": level}, {"think": True}]

    def prepare(self, request: Request) -> tuple[str, Json, Reader]:
        options: Json = {"num_ctx": request.window}
        options |= {} if request.temperature is None else {"temperature": request.temperature}
        body: Json = {"model": request.model, "messages": list(map(_message, request.messages)), "options": options}
        body |= {"stream": True, "truncate": False, "shift": False, **request.reasoning}
        body |= {"tools": render_tools(request.tools)} if request.tools else {}
        return f"{self.endpoint.url}/api/chat", body, OllamaReader(self.origin(request))


def _message(message: Message) -> Json:
    item: Json = {"role": message.role, "content": message.text}
    item |= {"thinking": message.reasoning} if message.reasoning else {}
    item |= {"tool_name": message.answers.name} if message.answers else {}
    calls = [{"function": {"name": call.name, "arguments": call.arguments}} for call in message.calls]
    return item | ({"tool_calls": calls} if calls else {})


class OllamaReader(Reader):
    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._calls: list[Json] = []
        self._last: Json = {}

    def read(self, frame: Json) -> Iterator[Part]:
        message, self._last, self.is_complete = as_object(frame.get("message")), frame, bool(frame.get("done"))
        self._calls += as_objects(message.get("tool_calls"))
        if thought := self._reasoning(message.get("thinking")):
            yield ReasoningDelta(text=thought)
        if text := self._text(message.get("content")):
            yield TextDelta(text=text)

    def finish(self) -> Iterator[Part]:
        for call in self._calls:
            function = as_object(call.get("function"))
            yield make_call(function.get("name"), function.get("arguments"), call.get("id"))
        read, written = as_count(self._last.get("prompt_eval_count")), as_count(self._last.get("eval_count"))
        usage = Usage(input_tokens=read, output_tokens=written) if read else None
        yield finished(self._last.get("done_reason") == "length", False, usage)
