"""Right answers in the app: score a run, and accept or correct its value. Read `editor.py` first."""
