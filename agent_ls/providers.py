"""Loads the facts about each provider from `providers.toml`."""

import os
import tomllib
from dataclasses import dataclass, field
from importlib import resources
from typing import Literal

LOCAL = "local"
COMPATIBLE = "openai-compat"


@dataclass(frozen=True)
class Provider:
    name: str
    api: Literal["chat", "responses", "anthropic", "gemini", "ollama"]
    url: str = ""
    other_url: str = ""
    """This address is tried when nothing answers at the first."""
    keys: list[str] = field(default_factory=list)
    model: str = ""
    """If the provider has no usual model, the server's first is used."""
    model_prefixes: list[str] = field(default_factory=list)
    text_calls: bool = False

    @property
    def key_variable(self) -> str | None:
        """Names the first of its variables that holds a key."""
        return next((variable for variable in self.keys if os.environ.get(variable, "").strip()), None)


_TABLE = tomllib.loads(resources.files("agent_ls").joinpath("providers.toml").read_text("utf-8"))
PROVIDERS = {name: Provider(name, **facts) for name, facts in _TABLE.items()}
KEY_VARIABLES = [variable for provider in PROVIDERS.values() for variable in provider.keys]


def is_a_tag(name: str) -> bool:
    """To Ollama and other servers of the user's own, `mistral:7b` names a model and not a provider."""
    return name.startswith("mistral:")


def provider_named_by(model: object) -> str | None:
    """Returns the provider that a model's name alone points to."""
    if not isinstance(model, str):
        return None
    prefix, colon, _ = model.partition(":")
    if colon and prefix in (LOCAL, *PROVIDERS):
        return prefix
    if "/" in model or model.lower().endswith(".gguf"):
        return LOCAL
    return next((each.name for each in PROVIDERS.values() if model.startswith(tuple(each.model_prefixes))), None)
