"""Lists what other programs may rely on, a line each. An addition adds lines, and a break loses one."""

import dataclasses
import inspect
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel

from agent_ls import api, commands
from agent_ls.arguments import COMMANDS, build_parser
from agent_ls.permissions.needs import Category
from agent_ls.protocol.schema import protocol_schema
from agent_ls.providers import PROVIDERS
from agent_ls.settings import McpServer, Settings, load_settings
from agent_ls.terminal import run_repl
from agent_ls.tools import toolset
from agent_ls.workflows.trace import Trace


def surface() -> set[str]:
    return {*_command_line(), *_tools(), *_protocol(), *_python()}


def _command_line() -> Iterator[str]:
    for action in build_parser()._actions:
        yield from (f"flag {flag}" + " VALUE" * (action.nargs != 0) for flag in action.option_strings)
    yield from (f"subcommand {name}" for name in COMMANDS)
    yield from (f"setting {name}" for name in Settings.model_fields)
    yield from (f"setting mcp_servers.{name}" for name in McpServer.model_fields)
    yield from (f"provider {name}" for name in PROVIDERS)
    yield from (f"category {name}" for name in Category)
    yield from (f"command /{name}" for info in commands.BUILT_IN.listing() for name in (info.name, *info.aliases))
    yield from _definitions("trace", {"$defs": {}} | Trace.model_json_schema(), "Trace")


def _tools() -> Iterator[str]:
    optional = get_args(get_args(Settings.model_fields["tool"].annotation)[0])
    for name, tool in toolset(changing=True, shell=True, extra=[*optional, "http_fetch"]).items():
        yield from _schema(f"tool {name}", tool.spec().parameters)


def _protocol() -> Iterator[str]:
    schema = protocol_schema()
    for name, method in schema["methods"].items():
        for part in method.keys() - {"direction"}:
            yield from _schema(f"method {name} {method['direction']} {part}", method[part])
    yield from _definitions("type", schema)


def _definitions(kind: str, schema: dict[str, Any], own_name: str | None = None) -> Iterator[str]:
    for name, definition in (schema["$defs"] | ({own_name: schema} if own_name else {})).items():
        yield from _schema(f"{kind} {name}", definition)


def _schema(place: str, schema: dict[str, Any]) -> Iterator[str]:
    for part in (*schema.get("oneOf", ()), *schema.get("anyOf", ())):
        yield from _schema(place, part)
    for name, part in schema.get("properties", {}).items():
        yield from _schema(f"{place}.{name}" + "?" * (name not in schema.get("required", ())), part)
    if "items" in schema:
        yield from _schema(f"{place}[]", schema["items"])
    elif "properties" not in schema:
        values = schema.get("enum") or [schema.get("const") or schema.get("type") or schema.get("$ref")]
        yield from (f"{place}: {str(value).removeprefix('#/$defs/')}" for value in values if value)


def _python() -> Iterator[str]:
    for name, documented in (("settings.load_settings", load_settings), ("terminal.run_repl", run_repl)):
        yield from (f"python agent_ls.{name}({each})" for each in _parameters(documented))
    for name in api.__all__:
        yield f"python {name}"
        public = getattr(api, name)
        members = {
            key: value
            for base in reversed(public.__mro__)
            if base.__module__.startswith("agent_ls")
            for key, value in vars(base).items()
            if not key.startswith(("_", "model_")) or key in ("__init__", "__aenter__", "__aexit__")
        }
        fields = public.model_fields if issubclass(public, BaseModel) else ()
        fields = [each.name for each in dataclasses.fields(public)] if dataclasses.is_dataclass(public) else fields
        yield from (f"python {name}.{key}" for key in (*members, *fields))
        for key in members:
            if inspect.isfunction(function := getattr(public, key)) or inspect.ismethod(function):
                yield from (f"python {name}.{key}({each})" for each in _parameters(function))


def _parameters(function: Any) -> Iterator[str]:
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name != "self":
            place = position if each.kind == each.POSITIONAL_OR_KEYWORD else each.kind.description
            yield f"{place}: {each.name}" + "?" * (each.default is not each.empty)
