"""Each API's request and reply bodies, to and from our records, with no I/O. Read `chat.py` first."""
