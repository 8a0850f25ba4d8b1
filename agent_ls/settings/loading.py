"""Puts the sources of settings together."""

import difflib
import os
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError
from pydantic.alias_generators import to_snake

from agent_ls.errors import UsageError
from agent_ls.settings.config_file import read_config
from agent_ls.settings.fields import Settings, flag_name
from agent_ls.settings.hooks import load_hooks
from agent_ls.settings.mcp_servers import is_a_relative_path
from agent_ls.settings.outranking import without_outranked
from agent_ls.store.home import Home


def load_settings(flags: Mapping[str, Any], editor_options: Mapping[str, Any] | None = None) -> Settings:
    """From the strongest to the weakest, the sources are flags, the editor's options, variables and `config.toml`."""
    return load_with_origins(flags, editor_options)[0]


def load_with_origins(
    flags: Mapping[str, Any], editor_options: Mapping[str, Any] | None = None
) -> tuple[Settings, dict[str, str]]:
    """Also says, for each field that was given, where and under which name."""
    home = Home.locate()
    variables = {field: os.environ.get(f"AGENT_LS_{field.upper()}") or None for field in Settings.model_fields}
    config = read_config(home.settings_file)
    if config.pop("hooks", None):
        load_hooks(home)  # They are no setting, but a mistake in them is reported with those of the settings.
    layers = (
        (f"{{}} in {home.settings_file}", str, config),
        ("AGENT_LS_{}", str.upper, variables),
        ("{} in the editor's settings", str, editor_options or {}),
        ("{}", flag_name, flags),
    )
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for wording, spell, given in layers:
        layer = {}
        for key, value in given.items():
            field = to_snake(key.strip()).replace("-", "_")
            field = "provider" if field == "adapter" else field
            if value is not None:
                layer[field] = value
                origins[field] = wording.replace("{}", spell(key), 1)
        if given is not flags and is_a_relative_path(listed := layer.get("mcp_servers")):
            if given is not config:
                raise UsageError(f"{origins['mcp_servers']} must be an absolute path, or any project could supply it.")
            layer["mcp_servers"] = str(home.config / str(listed))
        values = without_outranked(values, layer) | layer
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        raise UsageError(" ".join(dict.fromkeys(_sentence(detail, origins) for detail in error.errors()))) from error
    _refuse_contradictions(settings, origins)
    return settings, origins


def _refuse_contradictions(settings: Settings, origins: dict[str, str]) -> None:
    """Only one source can contradict itself: between two, the stronger has won."""
    if settings.auto and settings.mode != "auto":
        raise UsageError(f"{origins['auto']} means auto mode, but {origins['mode']} is {settings.mode}. Give only one.")
    if settings.sandbox and settings.no_sandbox:
        raise UsageError(f"{origins['sandbox']} contradicts {origins['no_sandbox']}. Give only one.")


def _sentence(detail: Any, origins: dict[str, str]) -> str:
    message: str = detail["msg"].removeprefix("Value error, ")
    if not detail["loc"]:
        return message
    field = detail["loc"][0]
    if detail["type"] == "extra_forbidden":
        close = difflib.get_close_matches(field, Settings.model_fields)
        close.sort(key=lambda name: sorted(name) != sorted(field))  # Swapped letters are the likeliest slip.
        return f"{origins[field]} is not a setting." + (f" Did you mean {close[0]}?" if close else "")
    reason = message[0].lower() + message[1:]
    if field == "mcp_servers":  # Its value may hold a token.
        place = " ".join([origins[field], *map(str, detail["loc"][1:])])
        return f"{place} is wrong: {reason}."
    return f"{origins[field]} cannot be {detail['input']!r}: {reason}."
