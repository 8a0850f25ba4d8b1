"""Decides where a model runs, and which key goes there."""

import os
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from agent_ls.errors import UsageError
from agent_ls.providers import COMPATIBLE, LOCAL, PROVIDERS, Provider, is_a_tag, provider_named_by
from agent_ls.settings import Settings, is_local_model


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    url: str
    model: str
    key_variable: str
    key: str = field(repr=False)
    query: str = field(default="", repr=False)
    """Every request carries this, such as Azure's `api-version`."""

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def is_providers_own(self) -> bool:
        """Says whether this is a hosted service at its usual address, and not a server of the user's."""
        return bool(self.provider.model) and self.url == self.provider.url


def endpoint_for(
    settings: Settings, name: str | None, current: Endpoint | None = None, *, is_local_now: bool = False
) -> Endpoint | None:
    """The embedded model has no endpoint. `PROVIDER:MODEL` names both; a bare name stays with the current provider."""
    name = name or ""
    prefix, colon, rest = name.partition(":")
    if colon and prefix == LOCAL:
        return None
    if colon and prefix in PROVIDERS and not _is_a_tag(name, current.provider if current else _configured(settings)):
        if settings.is_local_only:
            raise UsageError(f"agent-ls was told to stay local, so it does not use {prefix}.")
        return _endpoint(settings, PROVIDERS[prefix], rest)
    if settings.is_local_only or is_local_now:
        return None
    is_file = is_local_model(name) and os.path.exists(os.path.expanduser(name))
    if current and not is_file:
        return replace(current, model=name)
    if (chosen := _configured(settings)) and (name == (settings.model or "") or not is_file):
        return _endpoint(settings, chosen, name)
    named = PROVIDERS.get(provider_named_by(name) or "")
    return _endpoint(settings, named, name) if named and not os.path.exists(name) else None


def _is_a_tag(name: str, provider: Provider | None) -> bool:
    return is_a_tag(name) and provider is not None and not provider.model


def _configured(settings: Settings) -> Provider | None:
    return PROVIDERS.get(settings.provider or (COMPATIBLE if settings.base_url else ""))


def _endpoint(settings: Settings, provider: Provider, name: str | None) -> Endpoint:
    # The user's address and key variable belong to the provider that they chose, and to no other.
    is_theirs = provider == (_configured(settings) or PROVIDERS.get(provider_named_by(settings.model) or ""))
    variables = [settings.api_key_env] if is_theirs and settings.api_key_env else provider.keys
    variable = next((each for each in variables if os.environ.get(each, "").strip()), "".join(variables[-1:]))
    key = os.environ.get(variable, "").strip()
    url = settings.base_url if is_theirs and settings.base_url else provider.url
    if not url:
        raise UsageError(f"--provider {provider.name} needs --base-url.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds characters that cannot be part of a key.")
    if provider.model and url == provider.url and not key:
        raise UsageError(f"{provider.name} needs a key. Set {variable}.")
    url, _, query = url.partition("?")
    url = url.rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")
    if provider.api == "ollama":
        url = url.removesuffix("/v1").removesuffix("/api")
    elif url != provider.url and not urlsplit(url).path:
        url += urlsplit(provider.url).path or "/v1"
    variable = variable or "the variable that --api-key-env names"
    return Endpoint(provider, url, name or provider.model, variable, key, query)
