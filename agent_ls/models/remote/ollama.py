"""Translates to and from Ollama's own API, which unlike its /v1 can be told the window, and not to cut the prompt."""

import re
from collections.abc import Iterator

from agent_ls.models.calls import make_call
from agent_ls.models.loose_json import Json, count_at, object_at, objects_at, text_at
from agent_ls.models.remote.base import Api, LookUp, Reader, Request, with_images_from_the_user, without_none
from agent_ls.models.remote.chat_completions import render_tools
from agent_ls.ports import Message, Part
from agent_ls.protocol.base import Reasoning
from agent_ls.protocol.events import Usage

DEFAULT_WINDOW = 16384
_SCALES = {"M": 10**6, "B": 10**9, "T": 10**12}


class Ollama(Api):
    async def models(self, look_up: LookUp) -> dict[str, Json]:
        listed = objects_at(await look_up(f"{self.endpoint.url}/api/tags", None), "models")
        return {text_at(model, "name").removesuffix(":latest"): model for model in listed}

    async def window(self, look_up: LookUp, model: str, listed: Json) -> int | None:
        shown = await look_up(f"{self.endpoint.url}/api/show", {"model": model})
        if isinstance(capabilities := shown.get("capabilities"), list):
            self.sees_images = "vision" in capabilities
        facts = object_at(shown, "model_info")
        most = [count_at(value) for key, value in facts.items() if key.endswith(".context_length")]
        return min([DEFAULT_WINDOW, *filter(None, most)])

    def parameter_count(self, listed: Json) -> int | None:
        size = re.fullmatch(r"(\d{1,4}(?:\.\d+)?)([MBT])", text_at(listed, "details", "parameter_size"))
        return round(float(size[1]) * _SCALES[size[2]]) if size else None

    def reasoning_forms(self, level: Reasoning) -> list[Json]:
        return [{"think": False}] if level == "off" else [{"think": level}, {"think": True}]

    def prepare(self, request: Request) -> tuple[str, Json, Reader]:
        options = {"num_ctx": request.window} | without_none(temperature=request.temperature)
        body: Json = {
            "model": request.model,
            "messages": list(map(_message, with_images_from_the_user(request.messages))),
            "options": options,
        }
        body |= {"stream": True, "truncate": False, "shift": False, **request.reasoning}
        body |= without_none(tools=render_tools(request.tools) or None)
        return f"{self.endpoint.url}/api/chat", body, OllamaReader(self.origin(request))


def _message(message: Message) -> Json:
    calls = [{"function": {"name": call.name, "arguments": call.arguments}} for call in message.calls]
    tool_name = message.answers.name if message.answers else None
    optional = without_none(thinking=message.reasoning or None, tool_name=tool_name, tool_calls=calls or None)
    optional |= without_none(images=[each.data for each in message.images] or None)
    return {"role": message.role, "content": message.text} | optional


class OllamaReader(Reader):
    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._calls: list[Json] = []
        self._last: Json = {}

    def read(self, frame: Json) -> Iterator[Part]:
        self._last = frame
        self.is_complete = bool(frame.get("done"))
        self._calls += objects_at(frame, "message", "tool_calls")
        yield from self._reasoning.of(text_at(frame, "message", "thinking"))
        yield from self._text.of(text_at(frame, "message", "content"))

    def finish(self) -> Iterator[Part]:
        for call in self._calls:
            function = object_at(call, "function")
            yield make_call(function.get("name"), function.get("arguments"), call.get("id"))
        read = count_at(self._last, "prompt_eval_count")
        usage = Usage(input_tokens=read, output_tokens=count_at(self._last, "eval_count")) if read else None
        yield self._ending(usage, [], cut_off=self._last.get("done_reason") == "length", refused=False)
