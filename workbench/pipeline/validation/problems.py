"""Turn the validator's errors into problems that a person or a model can act on."""

from collections.abc import Iterable, Iterator
from typing import Any

from jsonschema_rs import ValidationError, Validator

from workbench.core.values import Json, Location, dump, json_path, shorten
from workbench.pipeline.records import Cause, Problem
from workbench.schema.compiled import LIMITS, type_of

# For each keyword that bounds a value: its cause, and what it asks for.
BOUNDS: dict[str, tuple[Cause, str]] = {
    **{name: ("length" if "{s}" in words else "range", words) for name, words in LIMITS.items()},
    "minProperties": ("length", "at least {} key{s}"),
    "maxProperties": ("length", "at most {} key{s}"),
    "pattern": ("pattern", "text that matches {}"),
    "format": ("format", "a valid {}"),
    "uniqueItems": ("schema", "no item twice"),
}
_FORMAT_WORDS = {
    "date-time": "a date-time with a time zone, such as 2026-01-31T09:30:00Z",
    "time": "a time with a time zone, such as 09:30:00Z",
    "iso-date-time": "a date-time, such as 2026-01-31T09:30:00",
    "iso-time": "a time, such as 09:30:00",
}
_NOT_ANYTHING: tuple[Json, ...] = ({"schema": {}}, {"schema": True})  # The facts of an error from `not: {}`.
_UNIONS = ("anyOf", "oneOf", "oneOfNotValid")
_EXTRAS = ("additionalProperties", "unevaluatedProperties")


def bound(keyword: str, *argument: object) -> str:
    if keyword == "format" and argument[0] in _FORMAT_WORDS:
        return _FORMAT_WORDS[str(argument[0])]
    return BOUNDS[keyword][1].format(*argument, s="" if argument == (1,) else "s")


def validator_problems(
    errors: Iterable[ValidationError], value: Json, at: Location = ()
) -> Iterator[Problem]:
    """`at` is the location of `value`, if that is part of a larger one."""
    return (problem for error in errors for problem in _problems(error, value, at))


def first_problem(validator: Validator, value: Json, at: Location = ()) -> Iterator[Problem]:
    try:
        validator.validate(value)
    except ValidationError as error:
        yield from _problems(error, value, at)


def _problems(error: ValidationError, root: Json, at: Location) -> Iterator[Problem]:
    name, facts = error.kind.name, error.kind.as_dict()
    location, value = _find(root, error.instance_path)
    while isinstance(value, dict) and "" in value and value != error.instance:
        location, value = (*location, ""), value[""]
    location = (*at, *location)
    if name in _UNIONS and (failures := facts.get("context")) and all(failures):
        # Zod marks an optional field with an alternative that nothing fits. It was never the one meant.
        possible = [errors for errors in failures if errors[0].kind.as_dict() not in _NOT_ANYTHING]
        yield from _union_problems(possible or failures, root, at, location, value)
    elif name == "required":
        yield missing_key((*location, str(facts["property"])))
    elif name == "propertyNames":
        yield wrong_name(location, str(facts["error"].instance), facts["error"])
    elif name in _EXTRAS:
        yield from (extra_key((*location, key)) for key in facts["unexpected"])
    elif (
        name == "falseSchema"
        and error.schema_path[-1:] == ["additionalProperties"]
        and isinstance(value, dict)
    ):
        yield from (extra_key((*location, key)) for key in value)
    elif name == "type":
        yield _mismatch("type", location, value, _with_articles(facts["types"]))
    elif name in ("enum", "const"):
        yield _mismatch("enum", location, value, one_of(_options(facts)))
    elif name in BOUNDS:
        yield _mismatch(BOUNDS[name][0], location, value, bound(name, *facts.values()))
    else:
        message = f"{json_path(location)} breaks the schema's {name}: {shorten(error.message, 200)}."
        yield Problem(cause="schema", message=message, remedy="Make it fit the schema.", location=location)


def _union_problems(
    failures: list[list[ValidationError]], root: Json, at: Location, location: Location, value: Json
) -> Iterator[Problem]:
    """For `anyOf` and `oneOf`: the problems of the alternative that the value matches best."""
    depth = len(location) - len(at)

    def own(errors: list[ValidationError], *names: str, below: int = 0) -> list[ValidationError]:
        return [
            error
            for error in errors
            if error.kind.name in names and len(error.instance_path) == depth + below
        ]

    if all(own(errors, "type") for errors in failures):
        wanted = [name for errors in failures for name in own(errors, "type")[0].kind.as_dict()["types"]]
        yield _mismatch("type", location, value, _with_articles(wanted))
        return
    right_type = [errors for errors in failures if not own(errors, "type")]
    if all(own(errors, "enum", "const") for errors in right_type):
        options = [
            option
            for errors in right_type
            for option in _options(own(errors, "enum", "const")[0].kind.as_dict())
        ]
        yield _mismatch("enum", location, value, one_of(options))
        return

    def distance(errors: list[ValidationError]) -> tuple[int, int]:
        tags = [
            error
            for error in own(errors, "enum", "const", below=1)
            if len(_options(error.kind.as_dict())) == 1
        ]
        return len(tags), len(own(errors, "required", *_EXTRAS)) * 2 + len(errors)

    for error in min(right_type, key=distance):
        yield from _problems(error, root, at)


def _options(facts: dict[str, Any]) -> list[Json]:
    return list(facts["options"]) if "options" in facts else list(facts.values())


def one_of(options: list[Json]) -> str:
    listed = shorten(", ".join(map(dump, options)), 300)
    return listed if len(options) == 1 else f"one of {listed}"


def _with_articles(types: Iterable[str]) -> str:
    articles = {"null": "", "object": "an ", "array": "an ", "integer": "an "}
    return " or ".join(articles.get(name, "a ") + name for name in dict.fromkeys(types))


def missing_key(place: Location) -> Problem:
    return Problem(
        cause="missing", message=f"{json_path(place)} is missing.", remedy="Add it.", location=place
    )


def wrong_name(location: Location, key: str, error: ValidationError) -> Problem:
    message = (
        f"{json_path(location)} has a key that the schema does not allow: {shorten(error.message, 200)}."
    )
    return Problem(
        cause="schema", message=message, remedy=f"Rename or remove {shorten(dump(key))}.", location=location
    )


def extra_key(place: Location) -> Problem:
    return Problem(
        cause="extra", message=f"{json_path(place)} is not allowed.", remedy="Leave it out.", location=place
    )


def _mismatch(cause: Cause, location: Location, value: Json, wanted: str) -> Problem:
    if cause == "length":
        found = f"has {len(value):,}"
    else:
        found = f"is {'an ' + type_of(value) if isinstance(value, dict | list) else shorten(dump(value))}"
    message = f"{json_path(location)} {found}, but the schema wants {wanted}."
    return Problem(cause=cause, message=message, remedy=f"Give {wanted}.", location=location)


def _find(value: Json, path: Iterable[str | int]) -> tuple[Location, Json]:
    """The location and node of an error. The validator's path turns the key "0" into 0 and omits ""."""
    location: list[str | int] = []
    for part in path:
        while isinstance(value, dict) and str(part) not in value and "" in value:
            location.append("")
            value = value[""]
        key = str(part) if isinstance(value, dict) else part
        try:
            value = value[key]
        except (LookupError, TypeError):
            break
        location.append(key)
    return tuple(location), value
