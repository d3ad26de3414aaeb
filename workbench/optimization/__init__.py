"""Search for a better recipe, and test it on inputs that the search never saw. Read `search.py` first."""
