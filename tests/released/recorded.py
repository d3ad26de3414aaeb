"""Compare today's results with recorded ones. A later release may add keys, but not remove any."""

import json
from pathlib import Path


def read_json(name):
    return json.loads(Path(name).read_text(encoding="utf-8"))


def without_new_keys(actual, recorded):
    """`actual` as JSON data, with only the keys that `recorded` has at the same place."""
    if isinstance(actual, dict) and isinstance(recorded, dict):
        return {key: without_new_keys(actual[key], recorded[key]) for key in recorded if key in actual}
    if isinstance(actual, list | tuple) and isinstance(recorded, list) and len(actual) == len(recorded):
        return [without_new_keys(*pair) for pair in zip(actual, recorded, strict=True)]
    return json.loads(json.dumps(actual, default=str))


def key_paths(data, path="$"):
    """The path of every key, with `[*]` for any list index."""
    if isinstance(data, list):
        return {found for item in data for found in key_paths(item, f"{path}[*]")}
    if isinstance(data, dict):
        children = {f"{path}.{key}": item for key, item in data.items()}
        return set(children).union(*(key_paths(item, child) for child, item in children.items()))
    return set()
