"""Internal. A project's own repairs, run before validation."""
