"""Costs and context sizes from the list bundled with genai-prices, without network access."""

from workbench.providers.reply_builder import ReplyBuilder


def price(provider: str | None, model: str, reply: ReplyBuilder) -> float | None:
    """US dollars, at the tier and speed that the reply states. None if its usage or price is unknown."""
    from genai_prices import Usage, calc_price

    if reply.prompt_tokens is None or reply.completion_tokens is None:
        return None
    usage = Usage(
        input_tokens=reply.prompt_tokens,
        output_tokens=reply.completion_tokens,
        cache_read_tokens=reply.cached_tokens,
        cache_write_tokens=reply.cache_write_tokens,
        cache_write_1h_tokens=reply.cache_write_1h_tokens,
    )
    # Try the model name in the response first: the requested one may be an alias or a deployment.
    for name in dict.fromkeys((reply.model or model, model)):
        try:
            total = float(calc_price(usage, name, provider_id=provider, price_context=reply.tier).total_price)
        except (LookupError, ValueError):
            continue
        if total or name.endswith(":free"):  # Otherwise it is listed without prices, so the cost is unknown.
            return total
    return None
