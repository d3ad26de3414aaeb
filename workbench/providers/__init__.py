"""Translates each API's JSON bodies to and from our records, with no I/O. Read `chat.py` first.

Each API has one module, which live calls, logs and pasted requests share. Requests are built in the
Chat Completions format, and the other modules convert from and to it with `from_chat` and `to_chat`.
"""
