"""Has a reply go on at a server that takes no begun reply, but keeps to a grammar or to a JSON schema."""

import json
import re
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from pydantic_core import from_json

from agent_ls.models.loose_json import Json, text_at
from agent_ls.models.remote.decoding.continuing import ChatServer, rivals_of
from agent_ls.models.remote.decoding.leading import Opening, after, after_a_fence
from agent_ls.ports import Message, Parts, Sample
from agent_ls.protocol.events import TextDelta

_WRAPPING_TOKENS = 32
_PREAMBLE_TOKENS = 200


@dataclass(frozen=True)
class _Hold:
    parameters: Json = field(default_factory=dict)
    form: str = ""
    """A model that is held to JSON without being told so writes nonsense, or endless spaces."""
    room: int = _WRAPPING_TOKENS
    """The reply may take this many tokens beyond its lead and its sample."""


class _ConstrainedServer(ChatServer):
    holds_to_options = True

    def write(self, messages: Sequence[Message], sample: Sample, temperature: float, among: Sequence[str]) -> Parts:
        if not (sample.forced or among):
            return super().write(messages, sample, temperature, among)
        opening = Opening.of(sample.forced, is_a_choice=bool(among))
        hold = self._one_of(opening.lead, among) if among else self._anything_after(opening)
        parts = self._stream(self._held(messages, opening, hold, sample.max_tokens, temperature))
        return self._rest_of(parts, opening)

    async def next_tokens(self, messages: Sequence[Message], forced: str, among: Sequence[str]) -> dict[str, float]:
        """The model writes one of the options. What counts is the first token at which they could part."""
        opening = Opening.of(forced, is_a_choice=True)
        lead, wholes = opening.lead, [opening.lead + option for option in among]
        written = ""
        for token in await self._tokens(self._held(messages, opening, self._one_of(lead, among), 0, 0)):
            rivals = {self._said(written + rival): chance for rival, chance in rivals_of(token).items()}
            is_past_the_lead = self._said(written).startswith(lead)
            written += text_at(token, "token")
            if any(_tells_apart(wholes, text) for text in [self._said(written), *(rivals if is_past_the_lead else ())]):
                return {text.removeprefix(lead): chance for text, chance in rivals.items() if text.startswith(lead)}
        return {}

    @abstractmethod
    def _one_of(self, lead: str, options: Sequence[str]) -> _Hold: ...

    @abstractmethod
    def _anything_after(self, opening: Opening) -> _Hold: ...

    @abstractmethod
    def _rest_of(self, reply: Parts, opening: Opening) -> Parts:
        """Yields what follows the lead."""

    @abstractmethod
    def _said(self, reply: str) -> str:
        """Gives the text in a reply that was held to options, or in the start of one."""

    def _held(
        self, messages: Sequence[Message], opening: Opening, hold: _Hold, max_tokens: int | None, temperature: float
    ) -> Json:
        most = None if max_tokens is None else max_tokens + hold.room + _most_tokens([opening.lead])
        return self._body(opening.chat(messages, hold.form), "", most, temperature) | hold.parameters


class GrammarServer(_ConstrainedServer):
    """It takes GBNF, as the servers that are built on llama.cpp do."""

    def _one_of(self, lead: str, options: Sequence[str]) -> _Hold:
        rule = " | ".join(_literal(lead + option) for option in options)
        return _Hold({"grammar": f"root ::= {rule}"}, room=1 + _most_tokens(options))

    def _anything_after(self, opening: Opening) -> _Hold:
        return _Hold({"grammar": rf"root ::= {_literal(opening.lead)} [^\x00]*"}, room=0)

    def _rest_of(self, reply: Parts, opening: Opening) -> Parts:
        return after(opening.lead, reply)

    def _said(self, reply: str) -> str:
        return reply


class SchemaServer(_ConstrainedServer):
    """Few such servers keep to a pattern. So only a choice is sure to begin with its lead."""

    def _one_of(self, lead: str, options: Sequence[str]) -> _Hold:
        return _one_string(lead, {"enum": [lead + each for each in dict.fromkeys(options)]}, _most_tokens(options))

    def _anything_after(self, opening: Opening) -> _Hold:
        if opening.is_code:  # In a JSON string, a small model would get the code's backslashes wrong.
            return _Hold(room=_PREAMBLE_TOKENS)
        return _Hold() if opening.examples else _one_string(opening.lead, {}, 0)

    def _rest_of(self, reply: Parts, opening: Opening) -> Parts:
        if opening.is_code:
            first_lines = opening.lead.partition("\n")[2]
            return after(first_lines, after_a_fence(reply))
        is_wrapped = opening.is_a_choice or not opening.examples
        return after(opening.lead, self._unwrapped(reply) if is_wrapped else reply)

    async def _unwrapped(self, reply: Parts) -> Parts:
        written, said = "", ""
        async with aclosing(reply):
            async for part in reply:
                if isinstance(part, TextDelta):
                    written += part.text
                    part = TextDelta(text=self._said(written)[len(said) :])
                    said += part.text
                yield part

    def _said(self, reply: str) -> str:
        with suppress(ValueError):
            wrapped = reply[reply.index("{") :]  # llama-server lets the model open a fence first.
            return "".join(map(text_at, from_json(wrapped, allow_partial="trailing-strings").values()))
        return ""


def _one_string(lead: str, limits: Json, room: int) -> _Hold:
    properties = {"text": {"type": "string"} | limits}
    schema = {"type": "object", "properties": properties, "required": ["text"], "additionalProperties": False}
    demand = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}
    form = "Reply as JSON: " + json.dumps({"text": f"{lead}..."}, ensure_ascii=False)
    return _Hold({"response_format": demand}, form, room + _WRAPPING_TOKENS)


def _literal(text: str) -> str:
    """GBNF lacks some of JSON's escapes."""
    return '"' + re.sub(r'[\x00-\x1f"\\]', lambda match: rf"\x{ord(match[0]):02x}", text) + '"'


def _tells_apart(wholes: Sequence[str], start: str) -> bool:
    return len({whole.startswith(start) for whole in wholes}) > 1


def _most_tokens(texts: Sequence[str]) -> int:
    """A model that is held to a text may spell it out byte by byte."""
    return max(len(text.encode()) for text in texts)
