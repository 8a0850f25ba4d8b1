"""Lists the hosted models to offer a user who has not chosen one. A key in the environment is no choice."""

from urllib.parse import urlsplit

from agent_ls.models.local.catalog import Offer
from agent_ls.providers import PROVIDERS, Provider
from agent_ls.settings import Settings


def offers(settings: Settings) -> dict[str, Offer]:
    """Makes an offer for each provider whose key is set, under the provider's name."""
    if settings.is_local_only:
        return {}
    return {name: _offer_of(each) for name, each in PROVIDERS.items() if each.model and each.key_variable}


def _offer_of(provider: Provider) -> Offer:
    remark = f"{provider.key_variable} is set; your code goes to {urlsplit(provider.url).netloc}"
    return Offer(f"{provider.name}:{provider.model}", f"{provider.name}: {provider.model}", remark)
