"""Finds and reads the JSON values in a reply, without using the schema. Read `scan.py` first."""
