"""Translates each API's JSON bodies to and from our records, with no I/O. Read `chat.py` first.

Each API has one module, which live calls, logs, the proxy and pasted requests share. Requests are built in
the Chat Completions format, and each module converts them with `from_chat` and `to_chat`. To add an API,
write such a module and list it in `bodies.APIS` and `core.messages.Api`.
"""
