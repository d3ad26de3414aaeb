"""An application's own calls: the proxy that records them, and the recipes and test sets made from them.

Start with `proxy`, which relays bytes and keeps a `Capture` of each call. `recorder` then works on another
thread: `checking` runs the reply through the pipeline, and the run goes into the history.
"""
