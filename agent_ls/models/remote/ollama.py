"""Translates to and from Ollama's own API, which unlike its /v1 can be told the window, and not to cut the prompt."""

import re
from collections.abc import Iterator
from dataclasses import replace

from agent_ls.models.calls import make_call
from agent_ls.models.endpoint import Endpoint
from agent_ls.models.loose_json import Json, count_at, object_at, objects_at, text_at
from agent_ls.models.remote.base import Api, LookUp, Reader, Request, with_images_from_the_user, without_none
from agent_ls.models.remote.chat_completions import render_tools
from agent_ls.models.remote.facts import Facts, can_chat, has_item, size_in
from agent_ls.ports import Message, Part
from agent_ls.protocol.base import Reasoning
from agent_ls.protocol.events import Usage
from agent_ls.providers import PROVIDERS

DEFAULT_WINDOW = 16384
_ENDINGS = ("stop", "length")
_NUM_CTX = re.compile(r"^num_ctx\s+(\d{1,9})\s*$", re.MULTILINE)


class Ollama(Api):
    async def models(self, look_up: LookUp) -> dict[str, Json]:
        listed = objects_at(await look_up(f"{self.endpoint.url}/api/tags", None), "models")
        return {_name_of(model): model for model in listed if can_chat(model)}

    async def first_model(self, look_up: LookUp, offered: dict[str, Json]) -> str | None:
        for name in offered:
            if can_chat(await self._show(look_up, name)):  # An older server's list does not say.
                return name
        return None

    async def entry(self, look_up: LookUp, model: str, offered: dict[str, Json]) -> Json:
        return offered.get(model.removesuffix(":latest"), {})

    async def facts(self, look_up: LookUp, model: str, offered: dict[str, Json], entry: Json) -> Facts:
        shown = await self._show(look_up, model)
        info = object_at(shown, "model_info")
        size = count_at(info, "general.parameter_count") or size_in(text_at(entry, "details", "parameter_size"))
        most = [count_at(value) for key, value in info.items() if key.endswith(".context_length")]
        return Facts(
            window=min([await self._chosen_window(look_up, model, shown), *filter(None, most)]),
            parameter_count=size,
            calls_tools=has_item(shown.get("capabilities"), "tools"),
            sees_images=has_item(shown.get("capabilities"), "vision"),
        )

    async def _show(self, look_up: LookUp, model: str) -> Json:
        return await look_up(f"{self.endpoint.url}/api/show", {"model": model})

    async def _chosen_window(self, look_up: LookUp, model: str, shown: Json) -> int:
        """A Modelfile's window is the user's choice. That of a loaded model may be only Ollama's small default."""
        in_modelfile = _NUM_CTX.search(text_at(shown, "parameters"))
        if in_modelfile and int(in_modelfile[1]):
            return int(in_modelfile[1])
        running = objects_at(await look_up(f"{self.endpoint.url}/api/ps", None), "models")
        loaded = next((each for each in running if _name_of(each) == model.removesuffix(":latest")), None)
        return max(DEFAULT_WINDOW, count_at(loaded, "context_length"))

    def reasoning_forms(self, level: Reasoning) -> list[Json]:
        return [{"think": False}] if level == "off" else [{"think": level}, {"think": True}]

    def prepare(self, request: Request) -> tuple[str, Json, Reader]:
        options = {"num_ctx": request.window} | request.optional
        body: Json = {
            "model": request.model,
            "messages": list(map(_message, with_images_from_the_user(request.messages))),
            "options": options,
        }
        body |= {"stream": True, "truncate": False, "shift": False, **request.reasoning}
        body |= without_none(tools=render_tools(request.tools) or None)
        return f"{self.endpoint.url}/api/chat", body, OllamaReader(self.origin(request.model))


async def ollama_behind(look_up: LookUp, endpoint: Endpoint) -> Ollama | None:
    """Finds out whether an OpenAI-compatible address is Ollama's. Other servers imitate a few of its pages."""
    root = endpoint.url.removesuffix("/v1")
    if root == endpoint.url or not text_at(await look_up(f"{root}/api/version", None), "version"):
        return None
    ollama = Ollama(replace(endpoint, provider=PROVIDERS["ollama"], url=root))
    name = endpoint.model or next(iter(await ollama.models(look_up)), "")
    shown = await look_up(f"{root}/api/show", {"model": name})
    return ollama if text_at(shown, "model_info", "general.architecture") else None


def _name_of(entry: Json) -> str:
    return text_at(entry, "name").removesuffix(":latest")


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
        reason = self._checked_ending(self._last.get("done_reason"), _ENDINGS)
        for call in self._calls:
            function = object_at(call, "function")
            yield make_call(function.get("name"), function.get("arguments"), call.get("id"))
        yield self._ending(usage_in(self._last), [], cut_off=reason == "length", refused=False)


def usage_in(last_frame: Json) -> Usage | None:
    read = count_at(last_frame, "prompt_eval_count")
    return Usage(input_tokens=read, output_tokens=count_at(last_frame, "eval_count")) if read else None
