"""Strict mode and tool calls take only objects, so any other answer is wrapped in `{"value": …}`."""

import json
import re
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from workbench.schema.references import referring

_OPENING = re.compile(r'\s*\{\s*"value"\s*:\s*')


def is_object(schema: Mapping[str, Any]) -> bool:
    return bool(schema.get("type", "object" if "properties" in schema else None) == "object")


def wrap(schema: Mapping[str, Any]) -> dict[str, Any]:
    inner = deepcopy({key: part for key, part in schema.items() if key not in ("$schema", "$id")})
    references = referring(inner)
    definitions = inner.pop("$defs", {})
    own_name = "answer"
    while own_name in definitions:
        own_name += "_"
    refers_to_root = False
    for node in references:
        if re.match(r"#(/(?!\$defs/)|$)", node["$ref"]):
            node["$ref"] = f"#/$defs/{own_name}{node['$ref'][1:]}"
            refers_to_root = True
    if refers_to_root:
        definitions[own_name], inner = inner, {"$ref": f"#/$defs/{own_name}"}
    outer = {"type": "object", "properties": {"value": inner}, "required": ["value"]}
    return {**outer, "additionalProperties": False, **({"$defs": definitions} if definitions else {})}


def unwrap(text: str) -> str:
    """The text inside a well-formed wrapper, unchanged. Anything else is returned whole, for repair."""
    if not (opening := _OPENING.match(text)):
        return text
    try:
        _, end = json.JSONDecoder().raw_decode(text, opening.end())
    except (ValueError, RecursionError):
        return text
    return text[opening.end() : end] if text[end:].strip() == "}" else text
