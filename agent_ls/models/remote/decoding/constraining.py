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
from agent_ls.models.remote.decoding.leading import Opening, after_the_lead
from agent_ls.ports import Message, Parts, Sample
from agent_ls.protocol.events import TextDelta

_WRAPPING_TOKENS = 32
_ANNOUNCING_TOKENS = 60


@dataclass(frozen=True)
class _Hold:
    parameters: Json = field(default_factory=dict)
    room: int = _ANNOUNCING_TOKENS
    """The reply may take this many tokens beyond its lead and its sample."""
    json_form: str = ""
    """A model that is held to JSON without being told so writes nonsense, or endless spaces."""

    def said_in(self, reply: str) -> str:
        """Gives the text in a reply, or in the start of one."""
        if not self.json_form:
            return reply
        with suppress(ValueError):
            wrapped = reply[reply.index("{") :]  # llama-server lets the model open a fence first.
            return text_at(from_json(wrapped, allow_partial="trailing-strings"), "text")
        return ""


class _ConstrainedServer(ChatServer):
    holds_to_options = True

    def write(self, messages: Sequence[Message], sample: Sample, temperature: float, among: Sequence[str]) -> Parts:
        if not (sample.forced or among):
            return super().write(messages, sample, temperature, among)
        opening = Opening.of(sample.forced, is_a_choice=bool(among))
        hold = self._one_of(opening.lead, among) if among else self._anything_after(opening)
        reply = self._stream(self._held(messages, opening, hold, sample.max_tokens, temperature))
        return after_the_lead(opening, _unwrapped(reply, hold))

    async def next_tokens(self, messages: Sequence[Message], forced: str, among: Sequence[str]) -> dict[str, float]:
        """The model writes one of the options. What counts is the first token at which they could part."""
        opening = Opening.of(forced, is_a_choice=True)
        lead, hold = opening.lead, self._one_of(opening.lead, among)
        wholes = [lead + option for option in among]
        before = ""
        for token in await self._tokens(self._held(messages, opening, hold, 0, 0)):
            after = before + text_at(token, "token")
            rivals = {hold.said_in(before + rival): chance for rival, chance in rivals_of(token).items()}
            # Within the lead, a rival that reaches further would be weighed against tokens that say nothing yet.
            telling = [hold.said_in(after), *(rivals if hold.said_in(before).startswith(lead) else ())]
            if any(_tells_apart(wholes, text) for text in telling):
                return {text.removeprefix(lead): chance for text, chance in rivals.items() if text.startswith(lead)}
            before = after
        return {}

    @abstractmethod
    def _one_of(self, lead: str, options: Sequence[str]) -> _Hold: ...

    @abstractmethod
    def _anything_after(self, opening: Opening) -> _Hold: ...

    def _held(
        self, messages: Sequence[Message], opening: Opening, hold: _Hold, max_tokens: int | None, temperature: float
    ) -> Json:
        most = None if max_tokens is None else max_tokens + hold.room + _most_tokens([opening.lead])
        return self._body(opening.chat(messages, hold.json_form), "", most, temperature) | hold.parameters


class GrammarServer(_ConstrainedServer):
    """It takes GBNF, as the servers that are built on llama.cpp do."""

    def _one_of(self, lead: str, options: Sequence[str]) -> _Hold:
        rule = " | ".join(_literal(lead + option) for option in options)
        return _Hold({"grammar": f"root ::= {rule}"}, room=1 + _most_tokens(options))

    def _anything_after(self, opening: Opening) -> _Hold:
        return _Hold({"grammar": rf"root ::= {_literal(opening.lead)} [^\x00]*"}, room=0)


class SchemaServer(_ConstrainedServer):
    def _one_of(self, lead: str, options: Sequence[str]) -> _Hold:
        text = {"type": "string", "enum": [lead + option for option in dict.fromkeys(options)]}
        schema = {"type": "object", "properties": {"text": text}, "required": ["text"], "additionalProperties": False}
        demand = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}
        form = "Reply as JSON: " + json.dumps({"text": f"{lead}..."}, ensure_ascii=False)
        return _Hold({"response_format": demand}, _WRAPPING_TOKENS + _most_tokens(options), form)

    def _anything_after(self, opening: Opening) -> _Hold:
        """The model is only asked. In a JSON string, it would get backslashes wrong and add stray braces."""
        return _Hold()


async def _unwrapped(reply: Parts, hold: _Hold) -> Parts:
    written, said = "", ""
    async with aclosing(reply):
        async for part in reply:
            if isinstance(part, TextDelta):
                written += part.text
                part = TextDelta(text=hold.said_in(written)[len(said) :])
                said += part.text
            yield part


def _literal(text: str) -> str:
    """GBNF lacks some of JSON's escapes."""
    return '"' + re.sub(r'[\x00-\x1f"\\]', lambda match: rf"\x{ord(match[0]):02x}", text) + '"'


def _tells_apart(wholes: Sequence[str], start: str) -> bool:
    return len({whole.startswith(start) for whole in wholes}) > 1


def _most_tokens(texts: Sequence[str]) -> int:
    """A model that is held to a text may spell it out byte by byte."""
    return max(len(text.encode()) for text in texts)
