"""Review in the app: check a value against its document, and accept or correct it. Read `editor.py` first."""
