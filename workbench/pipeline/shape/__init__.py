"""Repairs a value's types, keys and nesting to fit the schema. Read `reshape.py` first."""
