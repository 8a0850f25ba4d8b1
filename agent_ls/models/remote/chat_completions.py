"""Translates to and from Chat Completions, in all its dialects."""

import asyncio
import hashlib
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlencode

from agent_ls.models.calls import make_call
from agent_ls.models.dialects import DIALECTS, dialect_by_name, parser_for
from agent_ls.models.dialects.base import Dialect
from agent_ls.models.dialects.reply_parser import ReplyParser
from agent_ls.models.loose_json import Json, count_at, object_at, objects_at, text_at
from agent_ls.models.reasoning import template_variables
from agent_ls.models.remote.base import (
    Api,
    LookUp,
    Reader,
    Request,
    efforts,
    replayed,
    with_images_from_the_user,
    without_none,
)
from agent_ls.models.remote.facts import Facts, listed_facts
from agent_ls.models.remote.own_servers import llama_server_facts, lm_studio_embedders, lm_studio_facts
from agent_ls.ports import Message, Part, ToolSpec
from agent_ls.protocol.base import Reasoning
from agent_ls.protocol.events import ReasoningDelta, TextDelta, ToolCall, Usage

_CUT_OFF = ("length", "model_length", "max_tokens")
_STOPS = ("stop", "eos", "eos_token", "stop_sequence", "end_turn", "complete", "completed")
_ENDINGS = (*_STOPS, *_CUT_OFF, "tool_calls", "tool_use", "function_call", "content_filter")
_EXTRA = "extra_content"
"""Gemini signs a call in this field, and wants it back."""


def render_tools(tools: Sequence[ToolSpec]) -> list[Json]:
    return [{"type": "function", "function": vars(tool)} for tool in tools]


def function_of(call: ToolCall) -> Json:
    return {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}


def render_messages(messages: Sequence[Message], origin: str = "", *, with_reasoning: bool = False) -> list[Json]:
    is_mistral = re.search("mistral|devstral|codestral", origin, re.IGNORECASE)
    id_for = _nine_characters if is_mistral else str
    rendered = []
    for message in messages:
        item: Json = {"role": message.role, "content": message.text}
        if message.images:
            images = [{"type": "image_url", "image_url": {"url": each.url}} for each in message.images]
            item["content"] = [{"type": "text", "text": message.text}, *images]
        if message.role == "assistant" and with_reasoning:
            item["reasoning_content"] = message.reasoning
        to_replay = replayed(message, origin)
        if details := [each for each in to_replay if _EXTRA not in each]:
            item["reasoning_details"] = details
        if message.calls:
            extras = {each.get("call"): {_EXTRA: each[_EXTRA]} for each in to_replay if _EXTRA in each}
            item["tool_calls"] = [
                {"id": id_for(call.id), "type": "function", "function": function_of(call)} | extras.get(position, {})
                for position, call in enumerate(message.calls)
            ]
        if message.answers:
            item["tool_call_id"] = id_for(message.answers.id)
        rendered.append(item)
    return rendered


def _nine_characters(call_id: str) -> str:
    return call_id if re.fullmatch("[A-Za-z0-9]{9}", call_id) else hashlib.sha256(call_id.encode()).hexdigest()[:9]


class _Rendering(NamedTuple):
    form: tuple[str, bool]
    messages: list[Message]
    rendered: list[Json]


class ChatCompletions(Api):
    _dialect: Dialect | None = None
    """The dialect is learned from the server's template, if the server shows one."""
    _last_rendering = _Rendering(("", False), [], [])

    def optional_parameters(self, model: str) -> Json:
        provider = self.endpoint.provider.name
        optional: Json = {}
        if provider != "mistral":
            optional["stream_options"] = {"include_usage": True}
        if provider == "openrouter" and model.startswith("anthropic/"):
            optional["cache_control"] = {"type": "ephemeral"}
        return optional

    def demand_for_a_call(self) -> Json:
        return {"tool_choice": "required"}

    def echoes_reasoning(self, model: str, messages: Sequence[Message]) -> bool:
        """A server that streams reasoning may demand the field back on every assistant message, even if empty."""
        provider = self.endpoint.provider.name
        has_reasoned = any(message.reasoning for message in messages)
        return provider == "deepseek" or (has_reasoned and provider != "mistral")  # Mistral refuses it.

    def prepare(self, request: Request) -> tuple[str, Json, Reader]:
        origin = self.origin(request.model)
        provider = self.endpoint.provider
        messages = self._render(with_images_from_the_user(request.messages), origin, bool(request.echoes_reasoning))
        body: Json = {"model": request.model, "messages": messages, "stream": True}
        body |= request.reasoning | request.optional | without_none(tools=render_tools(request.tools) or None)
        if not request.tools:  # The mending may have left them all out.
            body.pop("tool_choice", None)
        parser = None
        if provider.text_calls and request.tools:
            dialect = self._dialect or dialect_by_name(request.model)
            parser = parser_for(dialect, {tool.name: tool.parameters for tool in request.tools})
        return f"{self.endpoint.url}/chat/completions", body, ChatReader(origin, parser)

    def _render(self, messages: list[Message], origin: str, with_reasoning: bool) -> list[Json]:
        """A request mostly begins with the last one, so only the rest is rendered."""
        last = self._last_rendering
        form = (origin, with_reasoning)
        kept = last.rendered if last.form == form and messages[: len(last.messages)] == last.messages else []
        rendered = kept + render_messages(messages[len(kept) :], origin, with_reasoning=with_reasoning)
        self._last_rendering = _Rendering(form, messages, rendered)
        return rendered

    def reasoning_forms(self, level: Reasoning) -> list[Json]:
        provider = self.endpoint.provider
        if provider.name == "openrouter":
            return [{"reasoning": {"effort": effort}} for effort in efforts(level)]
        if provider.name == "deepseek":
            is_on: Json = {"thinking": {"type": "enabled"}, "reasoning_effort": level}
            return [{"thinking": {"type": "disabled"}} if level == "off" else is_on]
        forms: list[Json] = [{"reasoning_effort": effort} for effort in efforts(level)]
        if provider.text_calls:  # Such a server fills the model's own template.
            for_the_template = {"chat_template_kwargs": template_variables(level)}
            return [forms[0] | for_the_template, for_the_template, *forms]
        return forms

    async def first_model(self, look_up: LookUp, offered: dict[str, Json]) -> str | None:
        """One that is loaded comes first, because loading another may push it out."""
        page = await self._lm_studio_page(look_up) if len(offered) > 1 else {}
        names = [name for name in offered if name not in lm_studio_embedders(page)]
        loaded = [name for name in names if listed_facts(offered[name]).over(lm_studio_facts(page, name)).is_loaded]
        return next(iter(loaded or names), None)

    async def facts(self, look_up: LookUp, model: str, offered: dict[str, Json], entry: Json) -> Facts:
        facts = listed_facts(entry)
        if not self.endpoint.provider.text_calls:
            return facts.over(Facts(window=count_at(entry, "max_context_length") or None))  # Mistral
        if facts.is_loaded is False:  # Asking a router for more would load the model, which outlasts a look-up.
            return facts
        of_model = f"?{urlencode({'model': model})}" if facts.is_loaded else ""
        properties = await look_up(f"{self._root}/props{of_model}", None)
        if template := text_at(properties, "chat_template"):
            self._dialect = await asyncio.to_thread(_dialect_in_text, template)
        if not entry and len(offered) == 1:  # llama-server answers with its only model, whatever name it is asked for.
            facts = listed_facts(*offered.values())
        facts = llama_server_facts(properties).over(facts)
        return facts if facts.window else lm_studio_facts(await self._lm_studio_page(look_up), model).over(facts)

    @property
    def _root(self) -> str:
        return self.endpoint.url.removesuffix("/v1")

    async def _lm_studio_page(self, look_up: LookUp) -> Json:
        return await look_up(f"{self._root}/api/v1/models", None)


def _dialect_in_text(template: str) -> Dialect | None:
    from agent_ls.models.dialects.jinja_template import JinjaTemplate
    from agent_ls.models.dialects.learning import dialect_of
    from agent_ls.models.dialects.samples import Samples

    try:
        dialect = dialect_of(Samples(JinjaTemplate(template)))
    except Exception:  # A template is foreign code, and may raise anything.
        return None
    # gpt-oss's channels never reach the text: a server that does not know them drops their tokens.
    return None if dialect is DIALECTS["Harmony"] else dialect


@dataclass
class _OpenCall:
    index: object
    id: object = None
    name: object = None
    arguments: Any = ""
    extra: object = None


class ChatReader(Reader):
    def __init__(self, origin: str, parser: ReplyParser | None = None) -> None:
        """`parser` finds the calls that a server has left in the text."""
        super().__init__(origin)
        self._parser = parser
        self._finish_reason: object = None
        self._usage: Usage | None = None
        self._calls: list[_OpenCall] = []
        self._calls_in_text: list[ToolCall] = []
        self._details: list[Json] = []
        self._refused = False

    def read(self, frame: Json) -> Iterator[Part]:
        self._read_usage(frame)
        for choice in objects_at(frame, "choices")[:1]:
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            self.is_complete |= bool(self._finish_reason)
            delta = object_at(choice.get("delta") or choice.get("message"))
            for part in self._read_content(delta):
                yield from self._holding_calls(self._parser.take(part) if self._parser else [part])
            for detail in objects_at(delta, "reasoning_details"):
                self._read_detail(detail)
            for fragment in objects_at(delta, "tool_calls"):
                self._read_call(fragment)

    def finish(self) -> Iterator[Part]:
        reason = self._checked_ending(self._finish_reason, _ENDINGS)
        cut_off = reason in _CUT_OFF
        refused = self._refused or reason == "content_filter"
        yield from self._holding_calls(self._parser.finish(cut_off) if self._parser else ())
        calls = [
            make_call(call.name, call.arguments, call.id, cut_off=cut_off and call is self._calls[-1])
            for call in self._calls
        ]
        if not refused:
            yield from calls or self._calls_in_text  # A server may leave in the text what it has parsed, too.
        extras = [{"call": position, _EXTRA: call.extra} for position, call in enumerate(self._calls) if call.extra]
        yield self._ending(self._usage, self._details + extras, cut_off=cut_off, refused=refused)

    def _holding_calls(self, parts: Iterable[Part]) -> Iterator[Part]:
        for part in parts:
            if isinstance(part, ToolCall):
                self._calls_in_text.append(part)
            else:
                yield part

    def _read_usage(self, frame: Json) -> None:
        usage = object_at(frame, "usage") or object_at(frame, "x_groq", "usage")
        if read := count_at(usage, "prompt_tokens"):
            cached = count_at(usage, "prompt_tokens_details", "cached_tokens")
            cached = cached or count_at(usage, "prompt_cache_hit_tokens") or count_at(frame, "timings", "cache_n")
            # xAI leaves reasoning out of the completion, but not out of the total.
            written = max(count_at(usage, "completion_tokens"), count_at(usage, "total_tokens") - read)
            cost = usage.get("cost")  # OpenRouter says what it has charged.
            cost = cost if isinstance(cost, int | float) and 0 <= cost < math.inf else None
            self._usage = Usage(input_tokens=read, output_tokens=written, cached_tokens=cached, cost=cost)

    def _read_detail(self, detail: Json) -> None:
        """OpenRouter streams a signed thought in pieces."""
        last = self._details[-1] if self._details else {}
        if any(last.get(key) != detail.get(key) for key in ("type", "index")) or not last or "data" in detail:
            self._details.append(dict(detail))
        else:
            texts = {key: text_at(last, key) + text_at(detail, key) for key in ("text", "summary") if key in detail}
            last |= {key: value for key, value in detail.items() if value} | texts

    def _read_content(self, delta: Json) -> Iterator[TextDelta | ReasoningDelta]:
        self._refused |= bool(delta.get("refusal"))
        content = delta.get("content") or delta.get("refusal")
        yield from self._reasoning.of(delta.get("reasoning_content") or delta.get("reasoning"))
        for part in objects_at(content) or [{"text": content}]:  # Mistral sends a list of parts.
            for thought in objects_at(part, "thinking"):
                yield from self._reasoning.of(thought.get("text"))
            yield from self._text.of(part.get("text"))

    def _read_call(self, fragment: Json) -> None:
        index = fragment.get("index")
        call_id = fragment.get("id")
        name = object_at(fragment, "function").get("name")
        arguments = object_at(fragment, "function").get("arguments")
        call = next((call for call in reversed(self._calls) if index in (None, call.index)), None)
        # Some servers give all calls one index, or none. Then a second name begins the next call.
        may_be_another = call and (call_id not in (None, "", call.id) or (not call_id and index is None))
        if call is None or (may_be_another and name and call.name):
            call = _OpenCall(index)
            self._calls.append(call)
        call.id = call.id or call_id
        call.name = call.name or name
        call.extra = call.extra or fragment.get(_EXTRA)
        if isinstance(arguments, str) and isinstance(call.arguments, str):
            call.arguments += arguments
        elif arguments:
            call.arguments = arguments
