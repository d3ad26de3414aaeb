"""Decide whether results are good enough. Read `gate.py` first."""
