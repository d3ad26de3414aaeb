"""Internal. The SQLite store, and readers for logs and input tables."""
