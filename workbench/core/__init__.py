"""Plain data that all layers share. Read `values.py` first."""
