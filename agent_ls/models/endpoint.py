"""Decides where a model runs, and which key goes there."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from agent_ls.errors import UsageError
from agent_ls.providers import COMPATIBLE, LOCAL, PROVIDERS, Provider, provider_named_by
from agent_ls.settings import Settings, is_local_model


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    url: str
    model: str
    key_variable: str
    key: str = field(repr=False)

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]


def endpoint_for(
    settings: Settings, name: str | None, current: Endpoint | None = None, *, is_local_now: bool = False
) -> Endpoint | None:
    """None for the embedded model. `PROVIDER:MODEL` names both; a bare name stays with the current provider."""
    prefix, colon, rest = (name or "").partition(":")
    if colon and prefix == LOCAL:
        return None
    if colon and prefix in PROVIDERS and not _is_a_tag(prefix, current.provider if current else _configured(settings)):
        if settings.is_local_only:
            raise UsageError(f"agent-ls was told to stay local, so it does not use {prefix}.")
        return _endpoint(settings, PROVIDERS[prefix], rest)
    if settings.is_local_only or is_local_now:
        return None
    is_file = is_local_model(name) and os.path.exists(os.path.expanduser(name or ""))
    if current and not is_file:
        return Endpoint(current.provider, current.url, name or "", current.key_variable, current.key)
    if (chosen := _configured(settings)) and (name == settings.model or not is_file):
        return _endpoint(settings, chosen, name)
    return _by_key(settings, name)


def _is_a_tag(prefix: str, provider: Provider | None) -> bool:
    """To Ollama and other servers of the user's own, `mistral:7b` is a model."""
    return prefix == "mistral" and provider is not None and not provider.model


def _configured(settings: Settings) -> Provider | None:
    return PROVIDERS.get(settings.provider or (COMPATIBLE if settings.base_url else ""))


def _by_key(settings: Settings, name: str | None) -> Endpoint | None:
    if name:
        provider = None if os.path.exists(name) else PROVIDERS.get(provider_named_by(name) or "")
    else:
        usual = (each for each in PROVIDERS.values() if each.chosen_by_key)
        provider = next((each for each in usual if any(os.environ.get(key, "").strip() for key in each.keys)), None)
    return _endpoint(settings, provider, name) if provider else None


def _endpoint(settings: Settings, provider: Provider, name: str | None) -> Endpoint:
    # The user's address and key variable belong to the provider that they chose, and to no other.
    is_theirs = provider == (_configured(settings) or PROVIDERS.get(provider_named_by(settings.model) or ""))
    variables = [settings.api_key_env] if is_theirs and settings.api_key_env else provider.keys
    variable = next((each for each in variables if os.environ.get(each, "").strip()), "".join(variables[-1:]))
    key, url = os.environ.get(variable, "").strip(), (settings.base_url if is_theirs else None) or provider.url
    if not url:
        raise UsageError(f"--provider {provider.name} needs --base-url.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds characters that cannot be part of a key.")
    if provider.model and url == provider.url and not key:
        raise UsageError(f"{provider.name} needs a key. Set {variable}.")
    if provider.api == "ollama":
        url = url.removesuffix("/v1").removesuffix("/api")
    elif url != provider.url and not urlsplit(url).path:
        url += urlsplit(provider.url).path or "/v1"
    return Endpoint(provider, url, name or provider.model, variable or "the variable that --api-key-env names", key)
