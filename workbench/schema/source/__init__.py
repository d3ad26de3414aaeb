"""Build a JSON Schema from pasted Pydantic source, which is parsed and never run. Read `classes.py` first."""
