"""Reads answers that are not written in JSON, and turns them into JSON text. Read `readers.py` first."""
