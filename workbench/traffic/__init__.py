"""The proxy that relays an application's calls to its provider and records them. Start with `proxy`.

`proxy` relays bytes and keeps a `Capture` of each call. `recorder` then works on another thread: `checking`
runs the reply through the pipeline, and `recorded_run` makes a run of it for the history.
"""
