"""Read, index and convert JSON Schema. Read `load.py` first."""
