"""A recipe in production: over a whole table (read `many.py` first), or behind HTTP (`server.py`)."""
