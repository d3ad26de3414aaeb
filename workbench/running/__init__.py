"""Send inputs through a recipe, with retries and fallback, singly or as experiments. Start with `loop`."""
