"""Works out what a reply has cost, by the table that the genai-prices package keeps."""

from agent_ls.models.endpoint import Endpoint
from agent_ls.protocol.events import Usage
from agent_ls.providers import COMPATIBLE, provider_named_by


def biller(endpoint: Endpoint, model: str) -> str | None:
    """Names the provider whose prices hold. A gateway passes them on, and the user's own server has none."""
    if endpoint.provider.name == COMPATIBLE:
        named = None if "gpt-oss" in model else provider_named_by(model)
        return named if named in ("anthropic", "openai", "google", "xai") else None
    return endpoint.provider.name if endpoint.provider.model else None


def priced(usage: Usage, provider: str, model: str) -> Usage:
    """It blocks, the first time. A model that the table lacks gets no price."""
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens or 0,
        output_tokens=usage.output_tokens,
    )
    try:
        price = genai_prices.calc_price(counts, model, provider_id=provider)
    except (LookupError, ValueError):
        return usage
    return usage.model_copy(update={"cost": float(price.total_price)})
