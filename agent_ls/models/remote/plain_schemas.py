"""Puts a tool's schema in terms that every server takes. The model still reads the whole one, in the description."""

import json

from agent_ls.models.loose_json import Json, object_at, objects_at, text_at
from agent_ls.ports import ToolSpec

_ALTERNATIVES = ("oneOf", "anyOf", "allOf")
_TYPES = ("string", "number", "integer", "boolean", "object", "array")


def has_alternatives(tool: ToolSpec) -> bool:
    return any(keyword in tool.parameters for keyword in _ALTERNATIVES)


def with_plain_schema(tool: ToolSpec) -> ToolSpec:
    schema = tool.parameters
    branches = [branch for keyword in _ALTERNATIVES for branch in objects_at(schema, keyword)]
    properties = {
        name: _plain(value) for each in (*branches, schema) for name, value in object_at(each, "properties").items()
    }
    plain: Json = {"type": "object", "properties": properties}
    if isinstance(required := schema.get("required"), list):
        plain["required"] = [name for name in properties if name in required]
    description = f"{tool.description}\nThe arguments must fit this schema: {json.dumps(schema, ensure_ascii=False)}"
    return ToolSpec(tool.name, description, plain)


def _plain(schema: object) -> Json:
    kind = text_at(schema, "type")
    if kind == "array":
        return {"type": kind, "items": _plain(object_at(schema, "items"))}
    return {"type": kind} if kind in _TYPES else {}
