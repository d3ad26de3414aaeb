"""Find what a valid schema fails to check. JSON Schema silently ignores unknown keywords."""

from collections.abc import Iterator
from difflib import get_close_matches

from workbench.core.values import Json, Location, json_path, shorten
from workbench.errors import SchemaError
from workbench.schema.compiled import FORMATS, Schema, compile_schema, looks_like_schema
from workbench.schema.references import DEFINITIONS, NAMED, NESTED, reachable, resolve

NOT_CHECKED = "x-not-checked"  # At the root: the parts of pasted source that the schema could not express.
VALIDATORS = "x-validators"  # At the root: the validators of the class that the schema was made from.
NEVER_RUN = "Not checked, because pasted source is never run"
NO_CONSTRAINT = "The schema constrains nothing, so any JSON value fits it.", "Add a type or properties."

_ASSERTING = (
    *(keyword for keyword in (*NAMED, *NESTED) if keyword not in DEFINITIONS),
    *("$ref", "type", "enum", "const", "required", "dependentRequired", "format", "pattern"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"),
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties", "minContains", "maxContains"),
    *("dependencies", "$dynamicRef", "$recursiveRef"),
)
_ANNOTATING = (
    *("$schema", "$id", "id", "$anchor", "$comment", "title", "description", "default", "examples"),
    *(
        "example",
        "deprecated",
        "readOnly",
        "writeOnly",
        "contentSchema",
        "contentMediaType",
        "contentEncoding",
    ),
)
_SPELLINGS = {keyword.lower(): keyword for keyword in (*_ASSERTING, *DEFINITIONS)}
_SPELLINGS |= {"min": "minimum", "max": "maximum"}
_FORMAT_SPELLINGS = {name: name for name in FORMATS} | {"url": "uri"}

Findings = Iterator[tuple[Location, str]]


def refuse_non_schema(schema: Schema) -> None:
    """Refuse data that has keys but no keyword, such as an example answer or a bare list of properties."""
    others = [key for key in schema if key not in _ANNOTATING and not key.startswith("x-")]
    if not others or not schema.keys().isdisjoint(_ASSERTING):
        return
    if not set(others).isdisjoint((*DEFINITIONS, "components")):
        remedy = 'It has only definitions. Add a $ref to the answer\'s, such as "$ref": "#/$defs/NAME".'
    elif any(looks_like_schema(schema[key]) for key in others):
        remedy = 'If these are the answer\'s fields, put them in {"type": "object", "properties": {…}}.'
    else:
        hints = [message for _, message in misspelt_keywords(schema)]
        remedy = hints[0] if hints else "If it is an example of the answer, infer a schema from it."
    raise SchemaError(
        f"The schema has no keyword such as type or properties, so it would accept anything. {remedy}"
    )


def unchecked_constraints(schema: Schema) -> tuple[str, ...]:
    """A warning for each constraint that the author wrote, and that validation will not apply."""
    ignored = [
        f"Not checked, at {json_path(at)} in the schema: {why}" for at, why in ignored_keywords(schema)
    ]
    lost = filter(None, (lost_from_source(schema), _lost_from_class(schema)))
    return *map(" ".join, lost), *ignored


def lost_from_source(schema: Schema) -> tuple[str, str] | None:
    """What pasted source had that the schema lacks, and the remedy."""
    listed = schema.get(NOT_CHECKED)
    if not (listed and isinstance(listed, list)):
        return None
    return (
        f"{NEVER_RUN}: {shorten('; '.join(map(str, listed)), 2000)}.",
        "To check these too, give the class itself, as with --schema MODULE:CLASS.",
    )


def _lost_from_class(schema: Schema) -> tuple[str, str] | None:
    listed = schema.get(VALIDATORS)
    if not (listed and isinstance(listed, list)):
        return None
    names = shorten(", ".join(map(str, listed)), 2000)
    return (
        f"Not checked, because a class's JSON Schema is stored without its validators: {names}.",
        "To check these too, give the class again, as with --schema MODULE:CLASS.",
    )


def constrains(schema: Schema) -> bool:
    """Whether it has any keyword that could reject a value."""
    seen: set[int] = set()

    def rejects(node: Json) -> bool:
        if isinstance(node, list):
            return any(map(rejects, node))
        if not isinstance(node, dict) or id(node) in seen:
            return node is False or isinstance(node, dict)
        seen.add(id(node))
        return any(keyword_rejects(key, item) for key, item in node.items() if key in _ASSERTING)

    def keyword_rejects(keyword: str, item: Json) -> bool:
        if keyword == "$ref":
            return rejects(resolve(schema, item))
        if keyword == "anyOf":
            return all(map(rejects, item))
        if keyword in NAMED:
            return rejects(list(item.values()))
        if keyword in NESTED and keyword not in ("not", "oneOf", "contains"):
            return rejects(item)
        return item != [] or keyword == "enum"

    return rejects(schema)


def ignored_keywords(schema: Schema) -> Findings:
    """Keys that look as if they were meant to check something, and do not."""
    yield from misspelt_keywords(schema)
    found = reachable(schema)
    places = {location for location, _ in found}
    for location, node in found:
        for key in _unknown_keys(node):
            if looks_like_schema(node[key]) and (*location, key) not in places and not _meant(key, node):
                message = f"{key!r} is not a keyword. If it is a field, put it under `properties`."
                yield (*location, key), message
        name = node.get("format")
        is_unknown = isinstance(name, str) and name not in FORMATS
        if is_unknown and (close := _closest(str(name), _FORMAT_SPELLINGS, 0.85)):
            yield (*location, "format"), f"{name!r} is not a known format. Did you mean {close!r}?"


def misspelt_keywords(schema: Schema) -> Findings:
    for location, node in reachable(schema):
        for key in _unknown_keys(node):
            if keyword := _meant(key, node):
                yield (*location, key), f"{key!r} is not a keyword. Did you mean {keyword!r}?"


def _unknown_keys(node: Schema) -> list[str]:
    return [key for key in node if key not in (*_ASSERTING, *_ANNOTATING, *DEFINITIONS) and key[:2] != "x-"]


def _meant(key: str, node: Schema) -> str | None:
    """The keyword that a key misspells. None for an annotation that only resembles one, like `note`."""
    keyword = _closest(key, _SPELLINGS, 0.75 if len(key) < 6 else 0.85)
    if keyword is None or len(key) > 6:
        return keyword
    if keyword in node:
        return None
    if keyword == "const":  # It takes any value, so `cost: 3` proves nothing beside a real keyword.
        return keyword if node.keys().isdisjoint(_ASSERTING) else None
    try:  # Short words resemble each other by chance, so the value must suit the keyword too.
        compile_schema({keyword: {} if looks_like_schema(node[key]) else node[key]})
    except SchemaError:
        return None
    return keyword


def _closest(word: str, spellings: dict[str, str], cutoff: float) -> str | None:
    close = get_close_matches(word[:50].lower(), spellings, n=1, cutoff=cutoff)
    return spellings[close[0]] if close else None
