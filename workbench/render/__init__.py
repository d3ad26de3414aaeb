"""Markup, diffs and styles, from which each package draws its own things. Read `markup.py` first."""
