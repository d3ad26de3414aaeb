"""Whether a value is right, as pure functions with no I/O. Read `score.py` first."""
