"""These dialects write a call's arguments as JSON."""

import json
import re

from agent_ls.models.calls import make_call
from agent_ls.models.dialects.base import Dialect, Schemas, Spell, first_json, json_term
from agent_ls.protocol.events import ToolCall


def _calls_in(text: str, cut_off: bool) -> list[ToolCall]:
    """Reads an object with a name and arguments, or a list of such objects."""
    text = text.strip()
    # Qwen2.5's template shows its example with doubled braces, which the model may copy.
    found = first_json(text[1:] if text.startswith("{{") else text)
    if objects := [each for each in (found if isinstance(found, list) else [found]) if isinstance(each, dict)]:
        return [make_call(each.get("name"), each.get("arguments", each.get("parameters"))) for each in objects]
    name = re.search(r'"name"\s*:\s*"([^"]*)"', text)
    return [make_call(name and name[1], text or "{", cut_off=cut_off)]


def _call_rule(schemas: Schemas, before: str, between: str) -> str:
    """Writes the grammar's rule `call`, which allows any tool's name with its arguments."""
    calls = (f"{json.dumps(before + name)} {between} {json_term(schema)}" for name, schema in schemas.items())
    return "call: " + " | ".join(calls)


class _JsonDialect(Dialect):
    def parse(self, body: str, schemas: Schemas, *, cut_off: bool) -> list[ToolCall]:
        return _calls_in(body, cut_off)

    def is_whole(self, body: str) -> bool:
        """After an odd number of quotes, the closing stands inside a string."""
        return re.sub(r"\\.", "", body).count('"') % 2 == 0


class Hermes(_JsonDialect):
    """Qwen up to version 3 uses this too. It is also taught to a model whose template shows no readable format."""

    opening, closing = "<tool_call>", "</tool_call>"
    stops = ("<|im_start|>", "<tool_response>")

    def grammar(self, schemas: Schemas, spell: Spell) -> str:
        call = _call_rule(schemas, '{"name": "', json.dumps('", "arguments": '))
        return f'start: "\\n"? call "}}" "\\n"? {spell(self.closing)}\n{call}'


class Llama3(Dialect):
    opening = '{"name":'
    only_at_start = True
    stops = ("<|start_header_id|>",)

    def parse(self, body: str, schemas: Schemas, *, cut_off: bool) -> list[ToolCall]:
        return _calls_in(self.opening + body, cut_off)

    def grammar(self, schemas: Schemas, spell: Spell) -> str:
        return 'start: " "? call "}"\n' + _call_rule(schemas, '"', json.dumps('", "parameters": '))


class MistralList(_JsonDialect):
    """Mistral's models used this up to Nemo."""

    opening = "[TOOL_CALLS]"
    reasoning = ("[THINK]", "[/THINK]")
    stops = ("[TOOL_RESULTS]",)

    def parse(self, body: str, schemas: Schemas, *, cut_off: bool) -> list[ToolCall]:
        head, named, arguments = body.partition("[ARGS]")
        if named and not head.lstrip().startswith(("[", "{")):
            return [make_call(head.partition("[CALL_ID]")[0], arguments or "{", cut_off=cut_off)]
        return _calls_in(body, cut_off)

    def grammar(self, schemas: Schemas, spell: Spell) -> str:
        call = _call_rule(schemas, '{"name": "', json.dumps('", "arguments": '))
        return f'start: " "? "[" whole (", " whole)* "]"\nwhole: call /, "id": "[A-Za-z0-9]{{9}}"/? "}}"\n{call}'


class Mistral(MistralList):
    def grammar(self, schemas: Schemas, spell: Spell) -> str:
        between = f"({spell('[CALL_ID]')} /[A-Za-z0-9]{{9}}/)? {spell('[ARGS]')}"
        return f"start: call\n{_call_rule(schemas, '', between)}"


class Harmony(Dialect):
    """This is the dialect of gpt-oss. `HarmonyParser` deals with its channels."""

    opening, closing = " to=functions.", "<|call|>"
    answer_opening = "<|channel|>final<|message|>"

    @property
    def end_of_reasoning(self) -> str:
        return "<|end|><|start|>assistant"

    def parse(self, body: str, schemas: Schemas, *, cut_off: bool) -> list[ToolCall]:
        header, _, arguments = body.partition("<|message|>")
        return [make_call(re.split(r"[\s<]", header)[0], arguments or "{", cut_off=cut_off)]

    def grammar(self, schemas: Schemas, spell: Spell) -> str:
        channel, constrain, message = map(spell, ("<|channel|>", "<|constrain|>", "<|message|>"))
        header = f'header: ({channel} "commentary")? " "? {constrain}? " "? "json"? {message}'
        return f"start: call\n{header}\n{_call_rule(schemas, '', 'header')}"
