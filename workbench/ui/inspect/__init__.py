"""The parts of the Inspect page. Read `pages/inspect.py` first, which lays them out."""
