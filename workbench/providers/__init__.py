"""Translates each API's JSON bodies to and from our records, with no I/O. Read `chat.py` first.

Each API has one module, which live calls and logs share. `bodies.py` chooses the module for a whole body.
"""
