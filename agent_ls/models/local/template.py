"""Renders a GGUF's own chat template, in a sandbox."""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.ext import loopcontrols
from jinja2.sandbox import ImmutableSandboxedEnvironment

from agent_ls.errors import ModelError
from agent_ls.models.dialects import DIALECTS, dialect_of

BREAK = "\ufdd0"
"""A noncharacter. The prompt is cut here before it is tokenised, so no special token can span it."""

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)
_TOOL_INSTRUCTIONS = (
    'To use a tool, write <tool_call>{"name": "…", "arguments": {…}}</tool_call> and stop. The tools are:\n'
)
_PROBE_CALL = {"id": "probe1234", "type": "function", "function": {"name": "probe_tool", "arguments": {}}}
_PROBE_TOOL = {
    "type": "function",
    "function": {"name": "probe_tool", "description": "-", "parameters": {"type": "object", "properties": {}}},
}
_PROBE_USER = {"role": "user", "content": "hello"}

Json = dict[str, Any]


class ChatTemplate:
    def __init__(self, source: str | None, bos: str, eos: str, special_tokens: Iterable[str]) -> None:
        # The date is fixed, because a prompt that changes has to be read again.
        self._globals = {"bos_token": bos, "eos_token": eos, "strftime_now": datetime.now().strftime}
        specials = sorted((token for token in special_tokens if len(token.strip()) > 1), key=len, reverse=True)
        self._special = re.compile(f"(?={'|'.join(map(re.escape, specials))})(.)" if specials else "(?!)(.)", re.DOTALL)
        self.problem: str | None = None
        try:
            self._template = _environment().from_string(re.sub(r"{%-?\s*(end)?generation\s*-?%}", "", source or ""))
            if "hello" not in self._fill([_PROBE_USER], []):
                raise TemplateError("it is missing or empty")
        except Exception as error:  # A template is foreign code, and may raise anything.
            self.problem = f"The model's chat template is unusable ({error}), so ChatML is used instead."
            self._template = _environment().from_string(CHATML)
        # Some show the system message only while the user's is the last.
        answer = {"role": "assistant", "content": "hi"}
        self._takes_system = self._shows(
            "probe_system", [{"role": "system", "content": "probe_system"}, _PROBE_USER, answer]
        )
        self.takes_tools = self._shows("probe_tool", [_PROBE_USER], [_PROBE_TOOL])
        self.dialect_name = dialect_of(source or "") if self.takes_tools else "Hermes"
        self.dialect = DIALECTS[self.dialect_name]
        call = {"role": "assistant", "content": "", "tool_calls": [_PROBE_CALL]}
        result = {"role": "tool", "content": "probe_result", "tool_call_id": "probe1234", "name": "probe_tool"}
        self._takes_calls = self.takes_tools and self._shows("probe_result", [_PROBE_USER, call, result], [_PROBE_TOOL])

    def render(self, messages: list[Json], tools: list[Json], *, thinking: bool = True) -> str:
        """The prompt up to where the assistant speaks. Special tokens in the messages stay mere text."""
        messages, tools = self.escape(messages), self.escape(tools)
        if tools and not self.takes_tools:
            listing = "\n".join(_to_json(tool["function"]) for tool in tools)
            at = 1 if messages[0]["role"] == "system" else 0
            messages.insert(at, {"role": "system", "content": _TOOL_INSTRUCTIONS + listing})
        if not self._takes_calls:
            messages = _calls_as_notes(messages)
        if not self._takes_system:
            messages = [message | {"role": "user"} if message["role"] == "system" else message for message in messages]
        # Some refuse several calls in one message, a parameter with no description, or a reply with no reasoning.
        lenient = [{"reasoning_content": ""} | each if each["role"] == "assistant" else each for each in messages]
        for adapted in (messages, lenient, _one_call_at_a_time(lenient), _calls_as_notes(lenient)):
            try:
                return self._fill(_merged(adapted), tools, thinking)
            except Exception as error:
                refusal, tools = error, _described(tools)
        raise ModelError(f"The model's chat template refused the conversation: {refusal}.") from refusal

    def leaves_thinking(self, prompt: str) -> bool:
        return prompt.rstrip().endswith(self.dialect.reasoning[0])

    def render_for_answer(self, messages: list[Json], tools: list[Json]) -> str:
        """The prompt up to where the answer itself starts, with no reasoning before it."""
        prompt = self.render(messages, tools, thinking=False)
        return prompt + (f"\n{self.dialect.reasoning[1]}\n\n" if self.leaves_thinking(prompt) else "")

    def escape(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._special.sub(rf"\1{BREAK}", value)
        if isinstance(value, dict):
            return {self.escape(key): self.escape(item) for key, item in value.items()}
        return [self.escape(item) for item in value] if isinstance(value, list) else value

    def _fill(self, messages: list[Json], tools: list[Json], thinking: bool = True) -> str:
        options = ({"tools": tools} if tools else {}) | ({} if thinking else {"enable_thinking": False})
        return self._template.render(messages=messages, add_generation_prompt=True, **options, **self._globals)

    def _shows(self, marker: str, messages: list[Json], tools: list[Json] | None = None) -> bool:
        try:
            return marker in self._fill(messages, tools or [])
        except Exception:
            return False


def _described(value: Any) -> Any:
    if isinstance(value, dict):
        parts = {key: _described(part) for key, part in value.items()}
        return parts | (
            {"description": ""} if isinstance(value.get("type"), str) and "description" not in value else {}
        )
    return [_described(part) for part in value] if isinstance(value, list) else value


def _one_call_at_a_time(messages: list[Json]) -> list[Json]:
    results = {message["tool_call_id"]: message for message in messages if message["role"] == "tool"}
    rows: list[Json] = []
    for message in (message for message in messages if message["role"] != "tool"):
        calls = message.get("tool_calls", ())
        rows += [] if calls else [message]
        for number, call in enumerate(calls):
            spoken = {"role": "assistant", "content": ""} if number else message
            rows += [spoken | {"tool_calls": [call]}, results[call["id"]]]
    return rows


def _calls_as_notes(messages: list[Json]) -> list[Json]:
    """Calls ride in the user's message. In the assistant's own text, a small model would imitate the note."""
    calls = {call["id"]: call["function"] for message in messages for call in message.get("tool_calls", ())}
    plain = []
    for message in messages:
        if message["role"] == "tool":
            call = calls[message["tool_call_id"]]
            note = f"[{call['name']} {_to_json(call['arguments'])[:300]} gave:]\n{message['content']}"
            plain.append({"role": "user", "content": note})
        elif message["content"] or message["role"] != "assistant":
            plain.append({key: value for key, value in message.items() if key != "tool_calls"})
    return plain


def _merged(messages: list[Json]) -> list[Json]:
    merged: list[Json] = []
    for message in messages:
        if merged and merged[-1]["role"] == message["role"] != "tool":
            message = message | {"content": f"{merged.pop()['content']}\n\n{message['content']}"}
        merged.append(message)
    return merged


def _to_json(value: object, indent: int | None = None, **options: Any) -> str:
    """Jinja's own filter escapes HTML and sorts keys, which is not what models were trained on."""
    options |= {"ensure_ascii": False, "default": list}  # Jinja's own filters give generators.
    return json.dumps(value, indent=indent, **options)


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)


def _environment() -> ImmutableSandboxedEnvironment:
    environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols])
    environment.filters["tojson"] = _to_json
    environment.globals["raise_exception"] = _raise
    return environment
