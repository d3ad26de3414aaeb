"""Sends one request to a model and returns its reply. Read `connect.py` first, then `remote.py`."""
