"""Which settings of a weaker source a stronger one sets aside."""

from collections.abc import Mapping
from typing import Any

from agent_ls.providers import COMPATIBLE, LOCAL, provider_named_by
from agent_ls.settings.values import as_word, is_local_model

EXECUTION = ("exec_adapter", "exec_model", "exec_base_url", "exec_binary", "exec_arg")


def without_outranked(lower: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    """Some settings belong together: `--model x.gguf` must not be sent to the server in `config.toml`."""
    dropped: set[str] = set()
    if "system" in layer or "system_file" in layer:
        dropped |= {"system", "system_file"}
    old, new = provider_in(lower) or provider_named_by(lower.get("model")), provider_in(layer)
    # A server of the user's own may well serve a model of any name.
    adds_an_address = "provider" not in layer and new == COMPATIBLE and not provider_in(lower) and old != LOCAL
    if new and old and new != old and not adds_an_address:
        # One provider's model, address and key must never be used for another.
        dropped |= {"provider", "base_url", "api_key_env", "model"}
    elif old and not provider_in(lower) and provider_named_by(layer.get("model")) not in (None, old):
        dropped |= {"api_key_env"}
    if layer.get("offline") is True or as_word(layer.get("provider")) == LOCAL or _moves_execution(lower, layer):
        dropped |= set(EXECUTION)
    if layer.get("offline") is True:
        dropped |= {"allow_fetch"}
    return {field: value for field, value in lower.items() if field not in dropped}


def execution_in(values: Mapping[str, Any]) -> dict[str, Any]:
    """Under the names of the planning model's settings."""
    names = {"provider": "exec_adapter", "model": "exec_model", "base_url": "exec_base_url"}
    return {name: values[own] for name, own in names.items() if values.get(own)}


def _moves_execution(lower: dict[str, Any], layer: dict[str, Any]) -> bool:
    old, new = execution_in(lower), execution_in(layer)
    return bool(old and new) and without_outranked(old, new) != old


def provider_in(values: dict[str, Any]) -> object:
    if str(values.get("offline")).lower() in ("true", "1"):
        return LOCAL
    implied = COMPATIBLE if "base_url" in values else LOCAL if is_local_model(values.get("model")) else None
    return as_word(values.get("provider")) or implied
