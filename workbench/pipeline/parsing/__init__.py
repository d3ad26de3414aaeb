"""Internal. Finding and reading the values in a reply, with no knowledge of the schema."""
