"""Gemma 4 writes calls like JSON, but with bare keys, and with raw text between quote tokens."""

import json
import re

from agent_ls.models.calls import make_call
from agent_ls.models.dialects.base import Dialect, Schemas, Spell, json_term
from agent_ls.models.loose_json import Json
from agent_ls.protocol.events import ToolCall

_QUOTE = '<|"|>'
_BARE_KEY = re.compile(r"([\w.$-]+)\s*:")


class Gemma(Dialect):
    opening, closing = "<|tool_call>", "<tool_call|>"
    reasoning = ("<|channel>thought", "<channel|>")
    stops = ("<|turn>", "<|tool_response>")

    def parse(self, body: str, schemas: Schemas, *, cut_off: bool) -> list[ToolCall]:
        name, brace, rest = body.strip().removeprefix("call:").partition("{")
        parts = (
            json.dumps(part) if number % 2 else _BARE_KEY.sub(r'"\1":', re.sub(r",\s*}", "}", part))
            for number, part in enumerate((brace + rest).split(_QUOTE))
        )
        return [make_call(name, "".join(parts) or "{", cut_off=cut_off)]

    def is_whole(self, body: str) -> bool:
        return body.count(_QUOTE) % 2 == 0

    def grammar(self, schemas: Schemas, spell: Spell) -> str:
        quote = spell(_QUOTE)
        calls = " | ".join(f"{json.dumps(name)} {_value(schema, quote)}" for name, schema in schemas.items())
        text = f"text[suffix={quote}]: /(?s:.*)/" if quote.startswith('"') else f"text: /(?s:.*)/ {quote}"
        return f'start: "call:" ({calls}) {spell(self.closing)}\n{text}'


def _value(schema: Json, quote: str) -> str:
    kind = schema.get("type")
    if kind == "array":
        item = _value(schema.get("items", {}), quote)
        return f'"[" ({item} ("," {item})*)? "]"'
    if kind == "object":  # The template puts the keys in alphabetical order.
        pairs = []
        for key, part in sorted(schema.get("properties", {}).items()):
            pair = f'({json.dumps(f"{key}:")} {_value(part, quote)} ","?)'
            pairs.append(pair if key in schema.get("required", ()) else f"{pair}?")
        return f'"{{" {" ".join(pairs)} "}}"'
    if kind in ("integer", "number", "boolean"):
        return json_term({"type": kind})
    return f"{quote} ({' | '.join(map(json.dumps, schema['enum']))}) {quote}" if "enum" in schema else f"{quote} text"
