"""Validate a value and report each problem. Read `validators.py` first."""
