"""Check and count saved replies, with no model call. Read `replay.py` first."""
