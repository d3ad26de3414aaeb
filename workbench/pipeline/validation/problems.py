"""Turn the validator's errors into problems that a person or a model can act on."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from jsonschema_rs import ValidationError, Validator

from workbench.core.values import Json, Location, dump, json_path, shorten
from workbench.pipeline.records import Cause, Problem
from workbench.schema.compiled import LIMITS, type_of

MAX_PROBLEMS = 50
# The validator builds all its errors at once, at 2 KB each. For a longer value, only the first is reported.
_MAX_FULLY_REPORTED = 100_000

# For each keyword that bounds a value: its cause, and what it asks for.
BOUNDS: dict[str, tuple[Cause, str]] = {
    **{name: ("length" if "{s}" in words else "range", words) for name, words in LIMITS.items()},
    "minProperties": ("length", "at least {} key{s}"),
    "maxProperties": ("length", "at most {} key{s}"),
    "pattern": ("pattern", "text that matches {}"),
    "format": ("format", "a valid {}"),
    "uniqueItems": ("schema", "no item twice"),
}
_UNIONS = ("anyOf", "oneOf", "oneOfNotValid")
_EXTRAS = ("additionalProperties", "unevaluatedProperties")


def bound(keyword: str, *argument: object) -> str:
    return BOUNDS[keyword][1].format(*argument, s="" if argument == (1,) else "s")


def schema_problems(validator: Validator, value: Json) -> tuple[Problem, ...]:
    found = (problem for error in _errors(validator, value) for problem in _problems(error, value))
    return tuple(dict.fromkeys(islice(found, MAX_PROBLEMS)))


def _errors(validator: Validator, value: Json) -> Iterable[ValidationError]:
    if len(json.dumps(value)) <= _MAX_FULLY_REPORTED:
        return validator.iter_errors(value)
    try:
        validator.validate(value)
    except ValidationError as first:
        return [first]
    return []


def _problems(error: ValidationError, root: Json) -> Iterator[Problem]:
    name, facts = error.kind.name, error.kind.as_dict()
    location, value = _find(root, error.instance_path)
    while isinstance(value, dict) and "" in value and value != error.instance:
        location, value = (*location, ""), value[""]
    if name in _UNIONS and (failures := facts.get("context")) and all(failures):
        yield from _union_problems(failures, root, location, value)
    elif name == "required":
        place = (*location, str(facts["property"]))
        yield Problem(
            cause="missing", message=f"{json_path(place)} is missing.", remedy="Add it.", location=place
        )
    elif name in _EXTRAS:
        yield from (_extra((*location, key)) for key in facts["unexpected"])
    elif (
        name == "falseSchema"
        and error.schema_path[-1:] == ["additionalProperties"]
        and isinstance(value, dict)
    ):
        yield from (_extra((*location, key)) for key in value)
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
    failures: list[list[ValidationError]], root: Json, location: Location, value: Json
) -> Iterator[Problem]:
    """For `anyOf` and `oneOf`: the problems of the alternative that the value matches best."""
    depth = len(location)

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
        yield from _problems(error, root)


def _options(facts: dict[str, Any]) -> list[Json]:
    return list(facts["options"]) if "options" in facts else list(facts.values())


def one_of(options: list[Json]) -> str:
    listed = shorten(", ".join(map(dump, options)), 300)
    return listed if len(options) == 1 else f"one of {listed}"


def _with_articles(types: Iterable[str]) -> str:
    articles = {"null": "", "object": "an ", "array": "an ", "integer": "an "}
    return " or ".join(articles.get(name, "a ") + name for name in dict.fromkeys(types))


def _extra(place: Location) -> Problem:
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


def model_problems(errors: Iterable[Any], value: Json) -> tuple[Problem, ...]:
    """The problems for a Pydantic class's validation errors."""
    places = ((_find(value, error["loc"])[0], error["msg"]) for error in islice(errors, MAX_PROBLEMS))
    return tuple(
        Problem(
            cause="check",
            message=f"{json_path(place)}: {message.removeprefix('Value error, ').rstrip('.')}.",
            remedy="Correct it.",
            location=place,
        )
        for place, message in places
    )
