"""Compile a JSON Schema into a validator, and name JSON's types."""

import re
from collections.abc import Callable
from copy import deepcopy
from difflib import get_close_matches
from functools import cache, lru_cache, partial
from typing import Any, TypeAlias, cast

import jsonschema_rs

from workbench.core.values import Json, Location, dump, json_path, shorten
from workbench.errors import SchemaError
from workbench.schema.references import locate, reachable, refuse_runaway_references, subschemas

Schema: TypeAlias = dict[str, Any]

TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_TYPE_NAMES: dict[type, str] = {dict: "object", list: "array", str: "string", int: "integer", bool: "boolean"}
_OTHER_TYPES = {"str": "string", "text": "string", "float": "number", "dict": "object", "list": "array"}
# Formats in which the time zone is optional, named as in the Ajv validator, with the standard one for each.
ZONELESS_FORMATS = {"iso-date-time": "date-time", "iso-time": "time"}
UNICODE_WORD = r"\p{L}\p{M}\p{Nd}_"  # Written for the `\w` of a pasted pattern. Requests get `\w` back.
FORMATS = frozenset({*jsonschema_rs.known_formats(jsonschema_rs.Draft202012), *ZONELESS_FORMATS})
# What each keyword that sets a limit asks for, in words.
LIMITS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "minLength": "at least {} character{s}",
    "maxLength": "at most {} character{s}",
    "minItems": "at least {} item{s}",
    "maxItems": "at most {} item{s}",
}
# Any other pattern is matched in linear time. These may not be: look-around, back-references and the like.
_BACKTRACKING = re.compile(r"\(\?(?:<?[=!]|>|P=)|\\[1-9kbB]|[*+?}]\+")
_STEPS_PER_CHARACTER, _MIN_PATTERN_STEPS = 50, 5000


class InvalidSchemaError(SchemaError):
    def __init__(self, location: Location, reason: str) -> None:
        super().__init__(location, reason)
        self.location, self.reason = location, reason

    def __str__(self) -> str:
        return f"The schema is not valid at {json_path(self.location)}: {self.reason}"


def compile_schema(schema: Schema, *, formats: bool = True) -> jsonschema_rs.Validator:
    """A validator that never follows a `$ref` to the network or the disk."""
    refuse_runaway_references(schema)  # Such a schema would crash or hang the validator's native code.
    try:
        validator = _compile(schema, validate_formats=formats)  # Only this refuses an invalid pattern.
        keywords = _own_keywords(schema)
        return _compile(schema, validate_formats=formats, keywords=keywords) if keywords else validator
    except jsonschema_rs.ValidationError as error:
        raise InvalidSchemaError(*_explain(error, schema)) from None
    except (ValueError, TypeError) as error:
        raise SchemaError(f"The schema cannot be used: {error}. Give JSON data only.") from None


def part_compiler(root: Schema) -> Callable[[Json], jsonschema_rs.Validator | None]:
    """Compiles subschemas, whose `$ref`s still point into `root`. It gives None for one that is invalid."""
    dialect = {key: root[key] for key in ("$schema",) if key in root}
    registry = cache(lambda: jsonschema_rs.Registry([("urn:root", root)]))
    keywords = cache(lambda: _own_keywords(root))

    def compile_part(node: Json) -> jsonschema_rs.Validator | None:
        part = dialect | {"allOf": [{"$ref": "#"} if node is root else deepcopy(node)]}
        referring = [each for _, each in subschemas(part) if "$ref" in each]
        for each in referring:
            each["$ref"] = re.sub("^#", "urn:root#", each["$ref"])
        try:
            return _compile(
                part, validate_formats=True, keywords=keywords(), registry=registry() if referring else None
            )
        except (ValueError, jsonschema_rs.ReferencingError):
            return None

    return compile_part


def _compile(schema: Schema, **options: Any) -> jsonschema_rs.Validator:
    for_keys = jsonschema_rs.FancyRegexOptions(backtrack_limit=_MIN_PATTERN_STEPS)
    return jsonschema_rs.validator_for(
        schema, offline=True, formats=_FORMAT_TESTS, pattern_options=for_keys, **options
    )


def _own_keywords(schema: Schema) -> dict[str, type] | None:
    """None for most schemas, which are then validated with no call back into Python."""
    patterns = (node["pattern"] for _, node in reachable(schema) if isinstance(node.get("pattern"), str))
    return {"pattern": _BoundedPattern} if any(map(_BACKTRACKING.search, patterns)) else None


class _BoundedPattern:
    """The keyword `pattern`, with a limit on its steps that grows with the text. Its error is the pattern.

    One limit for all texts would either fail a long one, or let many short ones take minutes.
    """

    def __init__(self, parent_schema: Schema, value: str, schema_path: list[str | int]) -> None:
        self._pattern = value

    def validate(self, instance: Json) -> None:
        if isinstance(instance, str):
            steps = _STEPS_PER_CHARACTER * 2 ** len(instance).bit_length()  # Rounded up, to compile seldom.
            if not _pattern_validator(self._pattern, max(steps, _MIN_PATTERN_STEPS)).is_valid(instance):
                raise ValueError(self._pattern)


@lru_cache(maxsize=1024)
def _pattern_validator(pattern: str, steps: int) -> jsonschema_rs.Validator:
    options = jsonschema_rs.FancyRegexOptions(backtrack_limit=steps)
    return jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=options)


def _explain(error: jsonschema_rs.ValidationError, schema: Schema) -> tuple[Location, str]:
    """The place and the reason. The validator gives no place for a `$ref`, and no advice."""
    location, found = tuple(error.instance_path), error.instance
    if location[-1:] == ("type",):
        wrong = next((name for name in declared_types({"type": found}) if name not in TYPES), found)
        if wrong is None:
            return location, 'YAML reads a bare null as no value. Write the type in quotes: "null".'
        close = get_close_matches(_OTHER_TYPES.get(str(wrong), str(wrong)[:50].lower()), TYPES, n=1)
        advice = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(TYPES)}."
        return location, f"{shorten(repr(wrong))} is not a type. {advice}"
    if error.message.endswith('is not a "regex"'):
        return location, f"{shorten(dump(found))} is not a regular expression: {_regex_error(str(found))}."
    for place, node in () if location else reachable(schema):
        if isinstance(reference := node.get("$ref"), str) and locate(schema, reference) is None:
            return (*place, "$ref"), (
                f"{shorten(dump(reference))} names nothing in this schema, and nothing is ever fetched. "
                "Put the definition under $defs, and refer to it as #/$defs/NAME."
            )
    return location, f"{shorten(error.message, 300)}."


def _regex_error(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        return str(error)
    return "it uses syntax that JavaScript lacks, and JSON Schema follows JavaScript"


@lru_cache(maxsize=1024)
def is_pattern(text: str) -> bool:
    try:
        _pattern_validator(text, _MIN_PATTERN_STEPS)
    except ValueError:
        return False
    return True


def _is_zoneless(kind: str, text: str) -> bool:
    """Whether Pydantic reads the text as a `datetime` or a `time`, for which a time zone is optional."""
    return bool(_pydantic_validator(kind).isinstance_python(text))


@cache
def _pydantic_validator(kind: str) -> Any:
    from pydantic_core import SchemaValidator  # Only these two formats need it, and it is slow to import.

    return SchemaValidator(cast(Any, {"type": kind}))


_FORMAT_TESTS: dict[str, Callable[[str], bool]] = {
    name: partial(_is_zoneless, standard.replace("-", "")) for name, standard in ZONELESS_FORMATS.items()
}


@lru_cache(maxsize=1024)
def keyword_validator(keyword: str, argument: str | float | bool) -> jsonschema_rs.Validator:
    """A validator for one keyword, such as `minimum: 3`."""
    return compile_schema({keyword: argument})


def declared_types(node: Schema) -> list[Json]:
    """The `type` keyword as a list, which is empty if there is none."""
    named = node.get("type", [])
    return named if isinstance(named, list) else [named]


def looks_like_schema(node: Json) -> bool:
    if not isinstance(node, dict):
        return False
    has_type = any(str(name).lower() in TYPES for name in declared_types(node))
    return has_type or not node.keys().isdisjoint(("properties", "$ref", "anyOf", "oneOf", "allOf", "enum"))


def allows_nothing(node: Json) -> bool:
    return node is False or (isinstance(node, dict) and node.get("not") in ({}, True))


def type_of(value: Json) -> str:
    return "null" if value is None else _TYPE_NAMES.get(type(value), "number")
