"""Builds the details of a trace when they are first read. Read `explanation.py` first."""
