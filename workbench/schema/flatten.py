"""For `index.py`: resolve `$ref`, `allOf`, `anyOf` and `oneOf` into a list of plain alternatives."""

from collections.abc import Iterator

from workbench.core.values import Json
from workbench.schema.compiled import TYPES, Schema, allows_nothing, keyword_validator, type_of
from workbench.schema.references import resolve

_COMBINERS = ("$ref", "allOf", "anyOf", "oneOf")
_MAX_FORMS = 256  # At one place. Unions inside an allOf multiply.


def applied_together(root: Schema, node: Json, seen: set[int]) -> Iterator[Schema]:
    """The subschema, and those that it pulls in through `allOf` and `$ref`."""
    if isinstance(node, dict) and id(node) not in seen:
        seen.add(id(node))
        yield node
        for part in (*node.get("allOf", ()), *([resolve(root, node["$ref"])] if "$ref" in node else [])):
            yield from applied_together(root, part, seen)


def branches(
    root: Schema, node: Json, trail: tuple[int, ...], known: dict[int, list[Schema]]
) -> list[Schema]:
    """The alternatives that `node` allows. `trail` holds the nodes being resolved, to stop at a cycle."""
    if allows_nothing(node):
        return []
    if not isinstance(node, dict):
        return [{}]
    if not any(keyword in node for keyword in _COMBINERS):
        return [node]
    if id(node) in trail:
        return []
    if id(node) not in known:
        trail = (*trail, id(node))
        factors = [[part] for part in node.get("allOf", ())]
        factors += [node[keyword] for keyword in ("anyOf", "oneOf") if keyword in node]
        if isinstance(node.get("$ref"), str):
            factors.append([resolve(root, node["$ref"])])
        flat = [{keyword: item for keyword, item in node.items() if keyword not in _COMBINERS}]
        for factor in factors:
            options = [branch for option in factor for branch in branches(root, option, trail, known)]
            flat = [_merge(left, right) for left in flat for right in options][:_MAX_FORMS]
        known[id(node)] = flat
    return known[id(node)]


def _merge(left: Schema, right: Schema) -> Schema:
    merged = right | left
    for keyword in left.keys() & right.keys():
        ours, theirs = left[keyword], right[keyword]
        if keyword == "properties":
            merged[keyword] = (
                theirs | ours | {key: {"allOf": [ours[key], theirs[key]]} for key in ours if key in theirs}
            )
        elif keyword == "required":
            merged[keyword] = list(dict.fromkeys([*ours, *theirs]))
        elif keyword == "type":
            merged[keyword] = [name for name in TYPES if name in types_of(left) & types_of(right)]
        elif keyword == "enum":
            merged[keyword] = [member for member in ours if member in theirs]
        elif keyword in ("items", "additionalProperties"):
            merged[keyword] = False if False in (ours, theirs) else {"allOf": [ours, theirs]}
    return merged


def members_of(branch: Schema) -> list[Json] | None:
    return [branch["const"]] if "const" in branch else branch.get("enum")


def types_of(branch: Schema) -> frozenset[str]:
    """The types that an alternative allows. `number` includes `integer`."""
    declared = branch.get("type")
    if declared is None:
        listed = members_of(branch)
        declared = TYPES if listed is None else [type_of(member) for member in listed]
    names = frozenset([declared] if isinstance(declared, str) else declared)
    return names | {"integer"} if "number" in names else names


def child_of(branch: Schema, part: str | int) -> Json:
    """The schema of one key or item: False where it is forbidden, True where anything is allowed."""
    if isinstance(part, int):
        items = branch.get("items", True)
        prefix = items if isinstance(items, list) else branch.get("prefixItems", ())
        if part < len(prefix):
            return prefix[part]
        return branch.get("additionalItems", True) if isinstance(items, list) else items
    if part in branch.get("properties", ()):
        return branch["properties"][part]
    for pattern, schema in branch.get("patternProperties", {}).items():
        # The validator's regex engine is used, not `re`: it knows \p{L} and limits its backtracking.
        if keyword_validator("pattern", pattern).is_valid(part):
            return schema
    return branch.get("additionalProperties", branch.get("unevaluatedProperties", True))
