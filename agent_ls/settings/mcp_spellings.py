"""Translates the ways in which other programs write their list of MCP servers into ours."""

import json
import os
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_snake

from agent_ls.settings.values import is_on

_LIST_KEYS = ("mcpServers", "mcp_servers", "servers", "context_servers", "mcp")
_OUR_KEYS = {
    "server_url": "url",
    "http_url": "url",
    "transport": "type",
    "transport_type": "type",
    "environment": "env",
    "http_headers": "headers",
    "working_directory": "cwd",
    "tool_timeout_sec": "timeout",
    "startup_timeout_sec": "start_timeout",
    "include_tools": "enabled_tools",
    "exclude_tools": "disabled_tools",
    "scope": "scopes",
}
_PROJECT_FILES = (".mcp.json", "opencode.json", "opencode.jsonc")
_PROJECT_FOLDERS = (".vscode", ".cursor", ".gemini", ".codex", ".roo", ".zed")


def list_in(document: dict[str, Any]) -> dict[str, Any]:
    """Finds the servers in a file that may hold other settings too."""
    for key in _LIST_KEYS:
        inner = document.get(key)
        if isinstance(inner, dict) and not _is_an_entry(inner):  # A server may be called "mcp".
            return list_in(inner)
    return document


def with_our_keys(given: dict[str, Any]) -> dict[str, Any]:
    keys = {key: to_snake(key.strip()).replace("-", "_") for key, value in given.items() if value is not None}
    return {_OUR_KEYS.get(snake, snake): given[key] for key, snake in keys.items()}


def as_our_entry(given: dict[str, Any]) -> dict[str, Any]:
    entry = with_our_keys(given)
    if isinstance(entry.get("type"), dict):  # It is a `transport` that holds the address or the command.
        entry |= with_our_keys(entry.pop("type"))
    match entry.get("command"):
        case [program, *arguments]:
            entry |= {"command": program, "args": [*arguments, *entry.get("args", ())]}
        case {"path": program}:
            entry |= with_our_keys(entry["command"]) | {"command": program}
    kind = str(entry.get("type")).strip().lower()
    entry["type"] = "sse" if kind == "sse" else "http" if "http" in kind else None
    if not is_on(entry.get("enabled", True)):
        entry["disabled"] = True
    if isinstance(entry.get("oauth"), bool):
        entry["oauth"] = {"enabled": entry["oauth"]}
    for key, passed_on in (("env", _variables_passed_on(entry)), ("headers", _headers_from_variables(entry))):
        if isinstance(values := entry.get(key, {}), dict):
            entry[key] = passed_on | {name: _as_text(value) for name, value in values.items() if value is not None}
    return entry


def as_listed_in(file: Path, given: object) -> object:
    """A relative `cwd` starts at the file. A project's own list expects to run in that project."""
    if not isinstance(given, dict):
        return given
    is_in_a_project_folder = file.parent.name in _PROJECT_FOLDERS
    base = file.parent.parent if is_in_a_project_folder else file.parent
    is_a_projects = is_in_a_project_folder or file.name in _PROJECT_FILES
    entry = with_our_keys(given)
    folder = entry.get("cwd", "." if is_a_projects else None)
    if isinstance(folder, str) and not folder.startswith(("$", "~", "{")):
        entry["cwd"] = os.path.normpath(base / folder)
    return entry


def _is_an_entry(given: dict[str, Any]) -> bool:
    entry = with_our_keys(given)
    return isinstance(entry.get("command"), str | list) or isinstance(entry.get("url"), str)


def _variables_passed_on(entry: dict[str, Any]) -> dict[str, str]:
    names = entry.get("env_vars")
    if not isinstance(names, list):
        return {}
    return {name: f"${{{name}}}" for name in names if isinstance(name, str) and name in os.environ}


def _headers_from_variables(entry: dict[str, Any]) -> dict[str, str]:
    variables = entry.get("env_http_headers")
    headers = {name: f"${{{each}}}" for name, each in variables.items()} if isinstance(variables, dict) else {}
    if variable := entry.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer ${{{variable}}}"
    return headers


def _as_text(value: object) -> object:
    return json.dumps(value) if isinstance(value, bool) else value
