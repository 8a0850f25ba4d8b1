"""The protocol as a JSON Schema."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from agent_ls.protocol.base import PROTOCOL_VERSION
from agent_ls.protocol.methods import METHODS


class _WireSchema(GenerateJsonSchema):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])  # Nulls are left out on the wire.

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        generated = super().default_schema(schema)
        return {key: value for key, value in generated.items() if (key, value) != ("default", None)}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        generated = super().model_schema(schema)
        if "const" in generated["properties"].get("type", {}):  # A union's tag has a default only for Python's sake.
            generated["required"] = ["type", *generated.get("required", [])]
        return generated


def protocol_schema() -> dict[str, Any]:
    types = [wire for method in METHODS.values() for wire in (method.params, method.result) if wire]
    references, schema = models_json_schema(
        [(wire, "validation") for wire in types], title="agent-ls protocol", schema_generator=_WireSchema
    )
    methods = {
        name: {"direction": method.direction, "params": references[method.params, "validation"]}
        | ({"result": references[method.result, "validation"]} if method.result else {})
        for name, method in METHODS.items()
    }
    return {"$schema": _WireSchema.schema_dialect, "version": PROTOCOL_VERSION, "methods": methods, **schema}
