"""Rules: the user's own repairs, applied before validation. Read `model.py` first."""
