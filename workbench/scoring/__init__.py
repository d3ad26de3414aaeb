"""How good a value is, as pure functions. Read `expected.py` first."""
