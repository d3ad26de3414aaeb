"""The five ways to start from what the user has. Read `ways.py` first."""
