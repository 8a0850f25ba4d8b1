"""The hosted models to offer a user who has not chosen one. A key in the environment is no choice."""

from urllib.parse import urlsplit

from agent_ls.models.local.catalog import Offer
from agent_ls.providers import PROVIDERS, Provider
from agent_ls.settings import Settings


def providers_with_keys(settings: Settings) -> list[Provider]:
    if settings.is_local_only:
        return []
    return [provider for provider in PROVIDERS.values() if provider.model and provider.key_variable]


def offer_of(provider: Provider) -> Offer:
    remark = f"{provider.key_variable} is set; your code goes to {urlsplit(provider.url).netloc}"
    return Offer(f"{provider.name}:{provider.model}", f"{provider.name}: {provider.model}", remark)
