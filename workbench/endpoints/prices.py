"""Calculates a reply's cost from the price list bundled with genai-prices, without network access."""


def price(provider: str, model: str, *, prompt: int, completion: int, cached: int) -> float | None:
    """US dollars, or None for a model that the list does not price."""
    from genai_prices import Usage, calc_price

    try:
        usage = Usage(input_tokens=prompt, output_tokens=completion, cache_read_tokens=cached)
        calculation = calc_price(usage, model, provider_id=provider)
    except (LookupError, ValueError):
        return None
    # Some models are listed without prices. Their total is zero, but their cost is unknown.
    return float(calculation.total_price) or (0.0 if model.endswith(":free") else None)
