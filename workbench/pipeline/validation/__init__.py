"""Validate a value and report each problem. Read `problems.py` first."""
