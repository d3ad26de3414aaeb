"""Traces, runs and diffs as HTML, for the app, Jupyter and exports. Read `markup.py` first."""
