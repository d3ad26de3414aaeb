"""What a reply cost, by the price list that ships with genai-prices. Nothing is fetched."""


def price(provider: str, model: str, *, prompt: int, completion: int, cached: int) -> float | None:
    """US dollars, or None for a model that the list does not price."""
    from genai_prices import Usage, calc_price

    try:
        usage = Usage(input_tokens=prompt, output_tokens=completion, cache_read_tokens=cached)
        calculation = calc_price(usage, model, provider_id=provider)
    except (LookupError, ValueError):
        return None
    # The list also holds models with no prices at all, which add up to zero.
    return float(calculation.total_price) or (0.0 if model.endswith(":free") else None)
