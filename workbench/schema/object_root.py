"""Strict mode and tool calls take only objects, so any other answer travels as `{"value": …}`."""

import json
import re
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from workbench.core.values import walk

_OPENING = re.compile(r'\s*\{\s*"value"\s*:\s*')


def is_object(schema: Mapping[str, Any]) -> bool:
    return bool(schema.get("type", "object" if "properties" in schema else None) == "object")


def wrap(schema: Mapping[str, Any]) -> dict[str, Any]:
    inner = deepcopy({key: part for key, part in schema.items() if key not in ("$schema", "$id")})
    definitions = inner.pop("$defs", {})
    own_name = "answer"
    while own_name in definitions:
        own_name += "_"
    refers_to_root = False
    for _, node in walk([inner, definitions]):
        target = node.get("$ref") if isinstance(node, dict) else None
        if isinstance(target, str) and re.match(r"#(/(?!\$defs/)|$)", target):
            node["$ref"] = f"#/$defs/{own_name}{target[1:]}"
            refers_to_root = True
    if refers_to_root:
        definitions[own_name], inner = inner, {"$ref": f"#/$defs/{own_name}"}
    outer = {"type": "object", "properties": {"value": inner}, "required": ["value"]}
    return {**outer, "additionalProperties": False, **({"$defs": definitions} if definitions else {})}


def unwrap(text: str) -> str:
    """The model's own characters inside a sound wrapper. A broken one is left for the pipeline to judge."""
    if not (opening := _OPENING.match(text)):
        return text
    try:
        _, end = json.JSONDecoder().raw_decode(text, opening.end())
    except (ValueError, RecursionError):
        return text
    return text[opening.end() : end] if text[end:].strip() == "}" else text
