"""Decides which settings of a weaker source a stronger one sets aside."""

from collections.abc import Mapping
from typing import Any

from agent_ls.providers import COMPATIBLE, LOCAL, is_a_tag, provider_named_by
from agent_ls.settings.values import as_word, is_local_model, is_on

EXECUTION = ("exec_adapter", "exec_model", "exec_base_url", "exec_binary", "exec_arg")


def without_outranked(lower: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    """Some settings belong together: `--model x.gguf` must not be sent to the server in `config.toml`."""
    dropped = _outranked_permissions(lower, layer)
    if "system" in layer or "system_file" in layer:
        dropped |= {"system", "system_file"}
    old = provider_in(lower) or provider_named_by(lower.get("model"))
    new = provider_in(layer)
    # A server of the user's own may well serve a model of any name.
    is_a_bare_name = not (provider_in(lower) or old == LOCAL or _is_prefixed(lower.get("model"), old))
    adds_an_address = "provider" not in layer and new == COMPATIBLE and is_a_bare_name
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


def _is_prefixed(model: object, provider: object) -> bool:
    return isinstance(model, str) and model.startswith(f"{provider}:") and not is_a_tag(model)


def _outranked_permissions(lower: dict[str, Any], layer: dict[str, Any]) -> set[str]:
    """A switch that is off rules out only its own meaning, because an editor may send every default."""
    dropped: set[str] = set()
    if "mode" in layer or is_on(layer.get("auto")):
        dropped |= {"mode", "auto"}
    elif "auto" in layer and as_word(lower.get("mode")) == "auto":
        dropped |= {"mode"}
    if is_on(layer.get("sandbox")) or is_on(layer.get("no_sandbox")):
        dropped |= {"sandbox", "no_sandbox"}
    return dropped


def execution_in(values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings of the model that carries out a plan, under the names of the planning model's."""
    names = {"provider": "exec_adapter", "model": "exec_model", "base_url": "exec_base_url"}
    return {name: values[own] for name, own in names.items() if values.get(own)}


def _moves_execution(lower: dict[str, Any], layer: dict[str, Any]) -> bool:
    old, new = execution_in(lower), execution_in(layer)
    return bool(old and new) and without_outranked(old, new) != old


def provider_in(values: dict[str, Any]) -> object:
    if is_on(values.get("offline")):
        return LOCAL
    if provider := as_word(values.get("provider")):
        return provider
    if "base_url" in values:
        return COMPATIBLE
    return LOCAL if is_local_model(values.get("model")) else None
