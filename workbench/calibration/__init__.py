"""Learn which answers can go through with no review, and bound their error. Read `api.py` first."""
