"""Validate against a JSON Schema: a problem with a remedy for each error, and a list of every test."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import jsonschema_rs
from jsonschema_rs import ValidationError

from workbench.core.values import Json, Location, dump, json_path, shorten, walk
from workbench.pipeline.records import MAX_PROBLEMS, Cause, Change, CheckResult, Problem
from workbench.schema.compiled import (
    LIMITS,
    Schema,
    compile_schema,
    declared_types,
    keyword_validator,
    type_of,
)
from workbench.schema.index import Choice, Form, Outline
from workbench.schema.keywords import unchecked_constraints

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

_MAX_PARTS, _MAX_CHARACTERS, _MAX_READINGS = 300, 100_000, 1000
_UNEXPLAINED = Problem(
    cause="schema", message="$ does not fit the schema.", remedy="Make it fit the schema.", location=()
)
# The keywords that `problems_by_part` applies itself, and those that cannot be applied without them.
_PER_PART = frozenset({
    "properties", "patternProperties", "additionalProperties", "required", "propertyNames", "items",
    "prefixItems", "additionalItems", "unevaluatedProperties", "unevaluatedItems", "$defs", "definitions",
    "$id", "$anchor", "$schema", "if", "then", "else",
})  # fmt: skip
_HARMLESS = frozenset({"type", "title", "description"})  # These need no validator once the type is right.

MAX_LISTED_NODES = 2_000  # This shortens only the list. The whole value is always validated.

_CHECK_NAMES = {"missing": "required", "extra": "allowed"}


class Conversion(NamedTuple):
    """What a class did to a value that it accepted."""

    before: Json
    after: Json
    changes: tuple[Change, ...]


class Validation(NamedTuple):
    value: Json  # What was given, unless a class accepted it and converted it into its schema's form.
    problems: tuple[Problem, ...] = ()
    fits_schema: bool = True  # False for an accepted value means that only the class's leniency let it pass.
    parsed: Any = None  # The class's instance.
    checks: tuple[CheckResult, ...] = ()
    conversion: Conversion | None = None


class Validator:
    """Validates against a JSON Schema. `ClassValidator` has the same interface."""

    class_name: str | None = None

    def __init__(self, schema: Schema | None) -> None:
        self.schema, self.outline = schema, Outline(schema or {})
        # A class validates its own formats, which differ: Pydantic accepts a time without a zone.
        self._compiled = compile_schema(schema or {}, formats=not self.class_name)
        self.fits_schema = self._compiled.is_valid  # Shape repair is guided by this, for a class too.

    @property
    def stored_schema(self) -> Schema | None:
        """The schema for a recipe, which holds no code. A class lists its validators in it by name."""
        return self.schema

    @cached_property
    def unchecked(self) -> tuple[str, ...]:
        """A warning for each constraint that is written in the schema and not applied."""
        return () if self.class_name else unchecked_constraints(self.schema or {})

    def is_valid(self, value: Json) -> bool:
        return self.fits_schema(value)

    def validate(self, value: Json) -> Validation:
        if self.fits_schema(value):
            return Validation(value)
        return Validation(value, self._schema_problems(value), fits_schema=False)

    def _schema_problems(self, value: Json) -> tuple[Problem, ...]:
        if _is_slow_to_explain(value, self.outline):
            found = first_distinct(problems_by_part(value, self.outline.root))
        else:
            found = first_distinct(validator_problems(self._compiled.iter_errors(value), value))
        if not found and _has_many_readings(value, self.outline):
            return (_UNEXPLAINED,)
        return found or first_distinct(first_problem(self._compiled, value))


def first_distinct(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    distinct: dict[Problem, None] = {}
    for problem in problems:
        distinct[problem] = None
        if len(distinct) == MAX_PROBLEMS:
            break
    return tuple(distinct)


def bound(keyword: str, *argument: object) -> str:
    if keyword == "format" and argument[0] in _FORMAT_WORDS:
        return _FORMAT_WORDS[str(argument[0])]
    return BOUNDS[keyword][1].format(*argument, s="" if argument == (1,) else "s")


def validator_problems(
    errors: Iterable[ValidationError], value: Json, at: Location = ()
) -> Iterator[Problem]:
    """`at` is the location of `value`, if that is part of a larger one."""
    return (problem for error in errors for problem in _problems(error, value, at))


def first_problem(validator: jsonschema_rs.Validator, value: Json, at: Location = ()) -> Iterator[Problem]:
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
    elif name == "pattern":  # A bounded one has the pattern as its message.
        yield _mismatch("pattern", location, value, bound(name, facts.get("pattern", error.message)))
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
    listed = shorten(dump(options[:150])[1:-1], 300)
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


def _is_slow_to_explain(value: Json, outline: Outline) -> bool:
    if not isinstance(value, dict | list):
        return False
    text = json.dumps(value)
    return len(text) > _MAX_CHARACTERS or text.count(",") > _MAX_PARTS or _has_many_readings(value, outline)


def _has_many_readings(value: Json, outline: Outline) -> bool:
    """The validator explains a union by the errors of all its alternatives, and so again at every level."""
    if outline.widest_union == 1:
        return False
    depth = max(len(location) for location, _ in walk(value))
    return bool(outline.widest_union**depth > _MAX_READINGS)


def problems_by_part(value: Json, choice: Choice, location: Location = ()) -> Iterator[Problem]:
    """Find the problems of a large or deep value one part at a time, and only as many as are asked for.

    The validator builds all its errors at once, and copies the object in question into each: n wrong keys
    would take n² steps. This can miss a problem that only several parts cause, as with `unevaluatedItems`.
    """
    outline, validator = choice.outline, choice.validator
    if validator is None or validator.is_valid(value):
        return
    forms = [form for form in choice.forms if form.admits(value)]
    if not forms or not _is_slow_to_explain(value, outline):
        yield from validator_problems(validator.iter_errors(value), value, location)
        return
    form = min(forms, key=lambda form: _distance(value, form))
    own = {keyword: item for keyword, item in form.schema.items() if keyword not in _PER_PART}
    if own.keys() - _HARMLESS and (whole := outline.compile_part(own)):
        yield from first_problem(whole, value, location)
    for test, node in choice.conditions or outline.choice(form.schema).conditions:
        branch = node.get("then" if test(value) else "else", True)
        yield from problems_by_part(value, outline.choice(branch), location)
    if isinstance(value, dict):
        yield from (
            missing_key((*location, key)) for key in form.schema.get("required", ()) if key not in value
        )
    names = outline.choice(form.schema.get("propertyNames", True)).validator
    for part in value if isinstance(value, dict) else range(len(value)):
        if isinstance(part, str) and names and not names.is_valid(part):
            yield wrong_name(location, part, next(names.iter_errors(part)))
        if isinstance(part, str) and form.forbids(part):
            yield extra_key((*location, part))
        else:
            yield from problems_by_part(value[part], form.child(part), (*location, part))


def _distance(value: Json, form: Form) -> tuple[int, int]:
    """How badly the value's top level fits an alternative: its wrong tags, then its other mismatches."""
    if isinstance(value, list):
        return 0, sum(1 for index, item in enumerate(value) if not form.child(index).admits(item))
    wrong = [slot for key, item in value.items() if not (slot := form.child(key)).admits(item)]
    return sum(1 for slot in wrong if len(slot.members or ()) == 1), len(wrong) + len(
        form.required - value.keys()
    )


def checklist(
    value: Json, outline: Outline, problems: Sequence[Problem], *, formats: bool
) -> list[CheckResult]:
    """The validator's `problems` decide which rows fail, so the list never contradicts the verdict."""
    rows = _Lister(formats).at(value, outline.root, ())
    failed = {
        (problem.location, _CHECK_NAMES.get(problem.cause, problem.cause)): problem for problem in problems
    }
    places = {location for location, _ in failed}
    rows = [row for row in rows if row.passed or row.location in places]
    listed = {(row.location, row.check) for row in rows if not row.passed}
    return rows + [
        _row(location, check, problem.message, False)
        for (location, check), problem in failed.items()
        if (location, check) not in listed
    ]


class _Lister:
    def __init__(self, formats: bool) -> None:
        self.formats = formats
        self.known: dict[tuple[Choice, Location], list[CheckResult]] = {}

    def at(self, value: Json, choice: Choice, place: Location) -> list[CheckResult]:
        if not choice.forms:
            return [_row(place, "allowed", "absent", False)]
        if (choice, place) not in self.known:
            declared = [declared_types(form.schema) for form in choice.forms]
            options = []
            for form in choice.forms:
                if _has_type(value, form):
                    options.append(self._rows(value, form, place))
            rows = min(options, key=lambda rows: sum(1 for row in rows if not row.passed), default=[])
            if all(declared):
                wanted = " or ".join(dict.fromkeys(name for names in declared for name in names))
                rows = [_row(place, "type", wanted, bool(options)), *rows]
            self.known[choice, place] = rows
        return self.known[choice, place]

    def _rows(self, value: Json, form: Form, place: Location) -> list[CheckResult]:
        rows = []
        if form.members is not None:
            rows.append(_row(place, "enum", one_of(form.members), form.admits(value)))
        for keyword, (check, _) in BOUNDS.items():
            argument = form.schema.get(keyword, False)
            # Draft 4 writes `exclusiveMinimum: true`, which cannot be validated on its own.
            skipped = (
                argument is False
                or (argument is True and check == "range")
                or (check == "format" and not self.formats)
            )
            if not skipped:
                passed = keyword_validator(keyword, argument).is_valid(value)
                rows.append(_row(place, check, bound(keyword, argument), passed))
        parts: Sequence[str | int] = ()
        if isinstance(value, dict):
            parts = [*value, *(key for key in form.properties if key in form.required and key not in value)]
            closed = form.schema.get("additionalProperties") is False
            if closed and all(form.child(key).forms for key in value):
                rows.append(_row(place, "allowed", "only declared keys", True))
        elif isinstance(value, list):
            parts = range(len(value))
        for part in parts:
            if len(self.known) > MAX_LISTED_NODES:
                break
            present = isinstance(part, int) or part in value
            if part in form.required:
                rows.append(_row((*place, part), "required", "present", present))
            if present and not (choice := form.child(part)).anything:
                rows += self.at(value[part], choice, (*place, part))
        return rows


def _row(location: Location, check: str, expected: str, passed: bool) -> CheckResult:
    return CheckResult(location=location, check=check, expected=expected, passed=passed)


def _has_type(value: Json, form: Form) -> bool:
    whole = isinstance(value, float) and value.is_integer()
    return (
        not declared_types(form.schema) or type_of(value) in form.types or (whole and "integer" in form.types)
    )
