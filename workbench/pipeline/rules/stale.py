"""Whether a schema still agrees with a rule. A stale rule raises no error: it corrupts quietly."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jsonpath_rfc9535.segments import JSONPathSegment
from jsonpath_rfc9535.selectors import FilterSelector, NameSelector

from workbench.core.values import Json, dump, same, shorten
from workbench.errors import SchemaError
from workbench.pipeline.jsonpath import descends, read_path, sole_name
from workbench.schema.compiled import Schema, branches, compile_schema, members, types

if TYPE_CHECKING:
    from workbench.pipeline.rules.rule import Rule

_MAX_SCHEMAS = 5000


def stale_rules(rules: Sequence["Rule"], schema: Schema | None) -> dict[int, str]:
    """A warning for each rule in doubt, by its position."""
    return {
        index: f'The rule "{rule.label}" may be stale: {reason}.'
        for index, rule in enumerate(rules)
        if schema is not None and (reason := _disagreement(rule, schema, rules[index + 1 :]))
    }


def _disagreement(rule: "Rule", root: Schema, later: Sequence["Rule"]) -> str | None:
    """The reason for doubt, or None. It speaks only where the schema declares its fields."""
    segments = read_path(rule.path).segments
    key = sole_name(segments[-1])
    renamed = {sole_name(read_path(r.path).segments[-1]) for r in later if r.action in ("rename", "drop")}
    if renamed.intersection(map(sole_name, segments)) - {None} or rule.to in renamed - {None}:
        return None  # It works on a name that a later rule takes away.
    holders = _reach(root, segments[:-1])
    if holders is None:
        return None
    if not holders:
        return "the schema has no such place"
    holders = _descendants(root, holders) if descends(segments[-1]) else holders
    fields = _children(root, holders, key)
    # A filter or a `..` may leave alone exactly the places where the schema wants the key.
    narrowed = any(isinstance(s, FilterSelector) for segment in segments for s in segment.selectors)
    declaring = [node for node in holders if key in node.get("properties", ())]
    if rule.action == "drop":
        required = any(key in node.get("required", ()) for node in holders)
        return f"the schema requires {key}" if required and not narrowed else None
    if rule.action == "rename":
        if not narrowed and any(rule.to in node["properties"] for node in declaring):
            return f"the schema has a field {key} of its own there"
        unknown = not _children(root, holders, rule.to) and not any(map(_is_free, holders))
        return f"the schema has no field {rule.to} there" if unknown else None
    if not fields:
        return (
            None
            if any(map(_is_free, holders))
            else f"the schema has no {f'field {key}' if key else 'such place'}"
        )
    return _against_fields(rule, root, fields, [node["properties"][key] for node in declaring], narrowed)


def _against_fields(
    rule: "Rule", root: Schema, fields: list[Schema], declared: list[Json], narrowed: bool
) -> str | None:
    written = [rule.value] if rule.action in ("default", "set") else list((rule.values or {}).values())
    for value in written:
        if not _accepts(root, fields, value):
            return f"the schema does not accept {shorten(dump(value))} there"
    listed = [member for node in fields for member in members(node) or ()]
    if rule.action == "default":
        defaults = [
            node["default"] for node in (*declared, *fields) if isinstance(node, dict) and "default" in node
        ]
        if defaults and not narrowed and not any(same(default, rule.value) for default in defaults):
            return f"the schema's default is {shorten(dump(defaults[0]))}"
    elif rule.action == "set" and not narrowed:
        if others := [member for member in listed if not same(member, rule.value)]:
            return f"the schema also allows {shorten(dump(others[0]))}, which it would overwrite"
    elif rule.action == "map" and not narrowed:
        if valid := [old for old, new in (rule.values or {}).items() if old in listed and old != new]:
            return f"the schema allows {shorten(dump(valid[0]))}, which it would replace"
    elif rule.action == "clamp":
        return _against_bounds(rule, fields)
    elif rule.action == "copy" and rule.source:
        source = _reach(
            root, read_path(rule.source if rule.source[0] == "$" else f"$..[{dump(rule.source)}]").segments
        )
        return f"the schema has no {rule.source} to copy from" if source == [] else None
    return None


def _against_bounds(rule: "Rule", fields: list[Schema]) -> str | None:
    numeric = [node for node in fields if "integer" in types(node)]
    if not numeric:
        return "the schema has no number there"
    for name, widest, unbounded in (("minimum", min, -math.inf), ("maximum", max, math.inf)):
        bound = widest(node.get(name, unbounded) for node in numeric)
        if bound != unbounded and getattr(rule, name) not in (None, bound):
            return f"the schema's {name} is {bound}"
    return None


def _reach(root: Schema, segments: Sequence[JSONPathSegment]) -> list[Schema] | None:
    """The schemas of the places that a path can select; None where it enters a free-form part."""
    nodes = branches(root, root)
    for segment in segments:
        nodes = _descendants(root, nodes) if descends(segment) else nodes
        names = [
            selector.name if isinstance(selector, NameSelector) else None for selector in segment.selectors
        ]
        found = _distinct([child for name in names for child in _children(root, nodes, name)])
        if not found and any(map(_is_free, nodes)):
            return None
        nodes = found
    return nodes


def _children(root: Schema, nodes: list[Schema], name: str | None) -> list[Schema]:
    found = []
    for node in nodes:
        fields = node.get("properties", {})
        if name in fields:
            found.append(fields[name])
            continue
        found += [node.get("additionalProperties"), *node.get("patternProperties", {}).values()]
        if name is None:
            found += [*fields.values(), node.get("items"), *node.get("prefixItems", ())]
    inner: list[Json] = [{} if child is True else child for child in found]
    return [branch for child in inner if isinstance(child, dict) for branch in branches(root, child)]


def _descendants(root: Schema, nodes: list[Schema]) -> list[Schema]:
    seen: dict[str, Schema] = {}
    while nodes and len(seen) < _MAX_SCHEMAS:
        fresh = {text: node for node in nodes if (text := repr(node)) not in seen}
        seen |= fresh
        nodes = _children(root, list(fresh.values()), None)
    return list(seen.values())


def _distinct(nodes: list[Schema]) -> list[Schema]:
    return list({repr(node): node for node in nodes}.values())


def _is_free(node: Schema) -> bool:
    described = not node.keys().isdisjoint(("properties", "items", "prefixItems", "enum", "const"))
    return not described and not types(node).isdisjoint(("object", "array"))


def _accepts(root: Schema, fields: list[Schema], value: Json) -> bool:
    shared = {key: root[key] for key in ("$schema", "$defs", "definitions") if key in root}
    try:
        return compile_schema(shared | {"anyOf": fields}).is_valid(value)
    except SchemaError:
        return True  # It refers to a part of the schema that cannot be judged on its own.
