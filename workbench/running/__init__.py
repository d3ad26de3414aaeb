"""Internal. The attempt loop: retry, fallback and experiments."""
