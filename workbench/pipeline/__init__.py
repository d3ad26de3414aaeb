"""Turns a reply's text into a validated value, with no I/O. Read `pipeline.py` first."""
