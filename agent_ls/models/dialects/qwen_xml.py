"""Qwen3-Coder and Qwen3.5 write each value as raw text, so only the schema can tell its type."""

import json
import re

from agent_ls.models.calls import make_call
from agent_ls.models.dialects.base import Dialect, Schemas, Spell, json_term, parse_value
from agent_ls.models.loose_json import Json
from agent_ls.protocol.events import ToolCall

_PARAMETER = re.compile(
    r"<parameter=([^>\n]+)>\n?(.*?)\n?</parameter>(?=\s*(?:<parameter=|</function>\s*\Z))", re.DOTALL
)
_END = json.dumps("\n</parameter>\n")


class QwenXml(Dialect):
    opening, closing = "<tool_call>", "</tool_call>"
    stops = ("<|im_start|>", "<tool_response>")

    def parse(self, body: str, schemas: Schemas, *, cut_off: bool) -> list[ToolCall]:
        name = "".join(re.findall(r"<function=([^>\n]+)>", body)[:1])
        if not self.is_whole(body):
            return [make_call(name, "{", cut_off=cut_off)]
        kinds = schemas.get(name, {}).get("properties", {})
        return [make_call(name, {key: parse_value(text, kinds.get(key, {})) for key, text in _PARAMETER.findall(body)})]

    def is_whole(self, body: str) -> bool:
        return body.rstrip().endswith("</function>")

    def grammar(self, schemas: Schemas, spell: Spell) -> str:
        calls = " | ".join(f"{json.dumps(f'{name}>' + chr(10))} {_parameters(each)}" for name, each in schemas.items())
        start = f'start: "\\n<function=" call "</function>\\n" {spell(self.closing)}'
        return f"{start}\ncall: {calls}\ntext[suffix={_END}]: /(?s:.*)/"


def _parameters(schema: Json) -> str:
    terms = []
    for key, part in schema.get("properties", {}).items():
        value = f"{json_term(part)} {_END}"
        if part.get("type") == "string":
            value = f"({' | '.join(map(json.dumps, part['enum']))}) {_END}" if "enum" in part else "text"
        elif part.get("type") == "boolean":
            value = f"/[Tt]rue|[Ff]alse/ {_END}"
        tag = json.dumps(f"<parameter={key}>\n")
        terms.append(f"({tag} {value}){'' if key in schema.get('required', ()) else '?'}")
    return " ".join(terms)
