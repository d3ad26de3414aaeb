"""Learn from saved replies without calling a model. Read `frames.py` first."""
