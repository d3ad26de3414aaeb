"""Convert a schema, as OpenAPI, Gemini, a provider's request or an older draft writes it, to JSON Schema."""

import json
import re

from workbench.core.values import Json
from workbench.errors import SchemaError
from workbench.schema.compiled import TYPES, Schema, declared_types, is_pattern, looks_like_schema
from workbench.schema.references import reachable, referring

# The keys that hold the schema in a tool definition, a response format, or an OpenAPI media type.
_ENVELOPE_KEYS = (
    *("schema", "json_schema", "parameters", "input_schema", "inputSchema", "function", "response_format"),
    *("format", "responseSchema", "response_schema", "responseJsonSchema", "parametersJsonSchema"),
)
_OWN_KEYWORDS = ("properties", "items", "$ref", "anyOf", "oneOf", "allOf", "enum", "const", "required")
_DRAFT = re.compile(r"https?://json-schema\.org/draft[-/](04|06|07|2019-09|2020-12)/schema#?")
_UNKNOWN_DRAFT = re.compile(r"https?://(json-schema\.org/draft-0[0-35]/|spec\.openapis\.org/)")
_GEMINI_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_GEMINI_NAMES = {re.sub("([A-Z])", r"_\1", name).lower(): name for name in (*_GEMINI_COUNTS, "anyOf")}
_CLASS_ESCAPE = r"\\[dDwWsS]"


def standardize(schema: Schema) -> Schema:
    """A copy that the validator reads as its author meant it. A standard schema comes back equal."""
    try:
        root: Schema = _unwrapped(json.loads(json.dumps(schema, allow_nan=False)))
    except (TypeError, ValueError, RecursionError) as error:
        raise SchemaError(f"The schema is not JSON data: {error}. Use only JSON's types in it.") from None
    if _UNKNOWN_DRAFT.match(str(root.get("$schema"))):
        del root["$schema"]
    version = draft[1] if (draft := _DRAFT.fullmatch(str(root.get("$schema")))) else "2020-12"
    found, moved_tuples = reachable(root), False
    while [node for _, node in found if _from_gemini(node)]:  # Not `any`: every node must be converted.
        found = reachable(root)  # Renaming `any_of` uncovers more subschemas.
    for _, node in found:
        _from_openapi(node)
        _fix_patterns(node)
        if version != "04":
            _from_draft_4(node)
        if version == "2020-12":
            moved_tuples |= _from_draft_7(node)
    for node in referring(root) if moved_tuples else ():
        node["$ref"] = re.sub(r"/items/(?=\d)", "/prefixItems/", node["$ref"])
    return root


def in_latest_draft(schema: Schema) -> Schema:
    """A copy with draft 2020-12's spelling of bounds, tuples and anchors, whichever draft it names."""
    return standardize({key: item for key, item in _unwrapped(schema).items() if key != "$schema"})


def _unwrapped(schema: Schema) -> Schema:
    """The schema inside an envelope such as `{"name": …, "parameters": SCHEMA}`."""
    is_own_type = any(str(name).lower() in TYPES for name in declared_types(schema))
    if is_own_type or not schema.keys().isdisjoint(_OWN_KEYWORDS):
        return schema
    inner = next((schema[key] for key in _ENVELOPE_KEYS if isinstance(schema.get(key), dict)), None)
    # In `{"name": {"type": "string"}, "format": {"type": "string"}}`, the keys are the answer's fields.
    others = [item for item in schema.values() if item is not inner]
    return schema if inner is None or any(map(looks_like_schema, others)) else _unwrapped(inner)


def _from_gemini(node: Schema) -> bool:
    """Gemini writes types in capitals and counts as text, and its Python SDK uses snake_case and None."""
    named = node.get("type")
    is_gemini = isinstance(named, str) and named.isupper() and named.lower() in (*TYPES, "type_unspecified")
    if not (is_gemini or isinstance(node.get("any_of"), list)):
        return False
    items = [(_GEMINI_NAMES.get(key, key), item) for key, item in node.items() if item is not None]
    node.clear()
    node.update(
        (key, int(item) if key in _GEMINI_COUNTS and _is_count(item) else item) for key, item in items
    )
    if named == "TYPE_UNSPECIFIED":
        del node["type"]
    elif is_gemini:
        node["type"] = node["type"].lower()
    if node.get("type") == "integer" and isinstance(node.get("enum"), list):  # Its enums hold only text.
        node["enum"] = [int(member) if _is_count(member) else member for member in node["enum"]]
    return True


def _is_count(item: Json) -> bool:
    return isinstance(item, str) and bool(re.fullmatch(r"-?[0-9]{1,18}", item))


def _from_openapi(node: Schema) -> None:
    """`nullable: true` in OpenAPI 3.0 and Gemini, and `x-nullable` in Swagger 2."""
    flags = [key for key in ("nullable", "x-nullable") if node.get(key) is True]
    if not flags:
        return
    for key in flags:
        del node[key]
    if "type" in node and "null" not in declared_types(node):
        node["type"] = [*declared_types(node), "null"]
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if isinstance(node.get("enum"), list) and None not in node["enum"]:
        node["enum"].append(None)
    combined = {key: node.pop(key) for key in ("$ref", "allOf", "oneOf", "anyOf") if key in node}
    if combined.keys() == {"anyOf"} and isinstance(combined["anyOf"], list):
        node["anyOf"] = [*combined["anyOf"], {"type": "null"}]
    elif combined:
        node["anyOf"] = [combined, {"type": "null"}]


def _from_draft_4(node: Schema) -> None:
    """`exclusiveMinimum: true` beside `minimum`, and draft 3's `required: true` on a property."""
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(flag), bool) and node.pop(flag) and bound in node:
            node[flag] = node.pop(bound)
    fields = node.get("properties")
    for key, field in fields.items() if isinstance(fields, dict) else ():
        if isinstance(field, dict) and isinstance(field.get("required"), bool) and field.pop("required"):
            listed = node.get("required")
            node["required"] = list(dict.fromkeys([*(listed if isinstance(listed, list) else ()), key]))


def _from_draft_7(node: Schema) -> bool:
    """Anchors written as ids, and tuples written as a list of `items`. True if there was a tuple."""
    for key in ("id", "$id"):
        if isinstance(node.get(key), str) and re.fullmatch(r"#[A-Za-z_][\w.-]*", node[key]):
            node["$anchor"] = node.pop(key)[1:]
    if isinstance(node.get("$id"), str) and node["$id"].startswith("#/"):
        del node["$id"]  # Schema generators wrote each subschema's own place here.
    if not isinstance(node.get("items"), list) or "prefixItems" in node:
        return False
    node["prefixItems"] = node.pop("items")
    if "additionalItems" in node:
        node["items"] = node.pop("additionalItems")
    return True


def _fix_patterns(node: Schema) -> None:
    if isinstance(node.get("pattern"), str):
        node["pattern"] = _standard_pattern(node["pattern"])
    if isinstance(patterns := node.get("patternProperties"), dict):
        node["patternProperties"] = {_standard_pattern(key): item for key, item in patterns.items()}


def _standard_pattern(pattern: str) -> str:
    """Respell what JavaScript or Python accepts and the validator does not. Other patterns are kept."""
    if is_pattern(pattern):
        return pattern

    def respell(match: re.Match[str]) -> str:
        part = match[0]
        if part.startswith("[") and part != "[^]":  # A dash beside \w or \d cannot mean a range.
            return re.sub(rf"({_CLASS_ESCAPE})-|-(?={_CLASS_ESCAPE})|\\.", _escape_dash, part)
        if part.startswith("{,"):
            return "{0" + part[1:]
        return {r"\Z": "$", "[^]": r"[\s\S]", "{": r"\{", "}": r"\}"}.get(part, part)

    fixed = re.sub(r"\\[pPu]\{\w*\}|\\.|\[\^?(?:\\.|[^\]\\])*+\]|\{\d*,?\d*(?<!\{)\}|[{}]", respell, pattern)
    return fixed if is_pattern(fixed) else pattern


def _escape_dash(match: re.Match[str]) -> str:
    return rf"{match[1] or ''}\-" if match[1] or match[0] == "-" else match[0]
