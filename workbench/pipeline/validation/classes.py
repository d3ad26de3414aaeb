"""Validate with the user's own type, exactly as their application does, and find what it changed."""

import dataclasses
import json
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

from pydantic import BaseModel, RootModel, TypeAdapter, ValidationError
from pydantic_core import to_json

from workbench.core.values import Json, Location, dump, json_path, same, shorten
from workbench.pipeline.records import MAX_PROBLEMS, Cause, Change, CheckResult, Fidelity, Problem
from workbench.pipeline.validation.json_schema import Conversion, Validation, Validator, first_distinct
from workbench.schema.compiled import Schema
from workbench.schema.keywords import VALIDATORS
from workbench.schema.python_types import adapter_for, schema_of_type, type_name, validator_names

_CAUSES: dict[str, tuple[Cause, str]] = {
    "missing": ("missing", "Add it."),
    "extra_forbidden": ("extra", "Leave it out."),
}
_MAX_ERRORS_READ = MAX_PROBLEMS * 20  # A union reports the errors of each of its alternatives.

_ABSENT: Json = object()
# "root" and "value" name the attribute that holds the one value inside.
_CONTAINERS: tuple[tuple[str, Any], ...] = (
    *(("root", RootModel), ("value", Enum), ("object", BaseModel), ("mapping", Mapping)),
    ("list", (list, tuple, deque)),
)
_SCALARS = frozenset({str, int, float, bool, type(None)})


class ClassValidator(Validator):
    """The class alone decides. Its JSON Schema only guides repairs and words the remedies."""

    class_name: str

    def __init__(self, kind: Any, context: Any) -> None:
        self._adapter = adapter = adapter_for(kind)
        self.class_name = type_name(kind)
        super().__init__(schema_of_type(kind))
        is_model = isinstance(kind, type) and issubclass(kind, BaseModel)  # It may override the method.
        parse: Callable[..., Any] = kind.model_validate_json if is_model else adapter.validate_json
        self._parse = parse if context is None else partial(parse, context=context)
        self._accepted = (self._row((), "accepted by the class", True),)

    @cached_property
    def stored_schema(self) -> Schema | None:
        names = validator_names(self._adapter)
        return {**(self.schema or {}), VALIDATORS: names} if names else self.schema

    def is_valid(self, value: Json) -> bool:
        return not self._try(value)[1]

    def validate(self, value: Json) -> Validation:
        (parsed, errors), fits = self._try(value), self.fits_schema(value)
        if errors:
            problems = self._problems(errors, () if fits else self._schema_problems(value))
            rows = [
                self._row(each.location, each.message, False) for each in problems if each.cause == "check"
            ]
            return Validation(value, problems, fits, checks=tuple(rows))
        conversion = conversion_of(value, parsed, self.class_name)
        # Callers expect a value in the form of the schema, so give them that if it means the same.
        if conversion and not fits and self._is_stable(conversion.after):
            value = conversion.after
        return Validation(value, (), fits, parsed, self._accepted, conversion)

    def _is_stable(self, value: Json) -> bool:
        """Whether the class accepts the value and changes nothing more, unlike one that converts units."""
        parsed, errors = self._try(value)
        return not errors and conversion_of(value, parsed, self.class_name) is None

    def _try(self, value: Json) -> tuple[Any, list["_Error"]]:
        try:
            return self._parse(json.dumps(value)), []
        except ValidationError as error:
            found = error.errors(include_url=False, include_context=False, include_input=False)
            return None, [
                _locate(value, each["type"], each["msg"], each["loc"]) for each in found[:_MAX_ERRORS_READ]
            ]
        except Exception as error:  # noqa: BLE001
            # A `before` validator sees whatever the model sent. The application would fail on it too.
            message = f"A validator of {self.class_name} raised {type(error).__name__}: {error}"
            return None, [_Error("exception", message, (), ())]

    def _problems(self, errors: list["_Error"], of_schema: Sequence[Problem]) -> tuple[Problem, ...]:
        """Each has the class's message. Where the schema objects at the same place, it gives the cause."""
        at = {problem.location: problem for problem in reversed(of_schema)}
        problems = []
        for error in _of_closest_alternatives(errors):
            known = at.get(error.location) if error.kind != "exception" else None
            cause, remedy = (
                (known.cause, known.remedy) if known else _CAUSES.get(error.kind, ("check", "Correct it."))
            )
            words = shorten(error.message.removeprefix("Value error, "), 2000).rstrip(".")
            message = f"{json_path(error.location)}: {words}."
            problems.append(Problem(cause=cause, message=message, remedy=remedy, location=error.location))
        order = {problem.location: index for index, problem in enumerate(of_schema)}
        return first_distinct(sorted(problems, key=lambda problem: order.get(problem.location, len(order))))

    def _row(self, location: Location, expected: str, passed: bool) -> CheckResult:
        return CheckResult(location=location, check=self.class_name, expected=expected, passed=passed)


class _Error(NamedTuple):
    kind: str
    message: str
    location: Location
    # For each union on the way: where, and which member.
    alternatives: tuple[tuple[Location, str | int], ...]


def _locate(value: Json, kind: str, message: str, path: Location) -> _Error:
    """Pydantic's path mixes keys and indexes with the names of a union's members."""
    location: Location = ()
    alternatives: list[tuple[Location, str | int]] = []
    for position, part in enumerate(path, 1):
        is_last, is_in_member = position == len(path), bool(alternatives) and alternatives[-1][0] == location
        if isinstance(value, dict):
            # In {"type": "text", "text": …}, the first "text" of the path is the member's tag.
            is_step = part in value and (is_last or is_in_member or part not in value.values())
        else:
            is_step = isinstance(value, list) and isinstance(part, int) and part < len(value)
        if is_step:
            location, value = (*location, part), value[part]
        elif is_last and kind == "missing" and isinstance(value, dict):
            location += (part,)
        elif isinstance(part, str):
            alternatives.append((location, part))
    return _Error(kind, message, location, tuple(alternatives))


def _of_closest_alternatives(errors: list[_Error]) -> Iterator[_Error]:
    """Keep, for each union, the errors of the member that the value matches best."""
    unions: dict[Location, dict[str | int, list[_Error]]] = {}
    for error in errors:
        if error.alternatives:
            (place, member), *rest = error.alternatives
            unions.setdefault(place, {}).setdefault(member, []).append(
                error._replace(alternatives=tuple(rest))
            )
        else:
            yield error
    for place, members in unions.items():
        options = [list(_of_closest_alternatives(own)) for own in members.values()]
        yield from min(options, key=partial(_distance, place))


def _distance(place: Location, errors: list[_Error]) -> tuple[bool, int, int]:
    """A sort key: whether the type is wrong, then the wrong literals, then all errors."""
    is_wrong_type = any(error.location == place and error.kind.endswith("_type") for error in errors)
    return is_wrong_type, sum(1 for error in errors if error.kind == "literal_error"), len(errors)


def conversion_of(value: Json, parsed: Any, class_name: str) -> Conversion | None:
    """What the class's validators changed. None if the instance holds just what the value says.

    `model_dump` would not do. It runs serializers, adds defaults and respells dates, which are no changes.
    """
    comparer = _Comparer(class_name)
    try:
        after = comparer.held(value, parsed, ())
    except (ValueError, RecursionError):  # The instance has a cycle, or bytes that are not text.
        return None
    return Conversion(value, after, tuple(comparer.changes)) if comparer.changes else None


def received_value(value: Json, parsed: Any) -> Json:
    """What the application gets, as JSON data: the value after the class's defaults and validators."""
    if parsed is None:
        return value
    try:
        return _Comparer("", with_defaults=True).held(value, parsed, ())
    except (ValueError, RecursionError):
        return value


class _Comparer:
    def __init__(self, class_name: str, *, with_defaults: bool = False) -> None:
        self._name, self._with_defaults = class_name, with_defaults
        self.changes: list[Change] = []

    def held(self, sent: Json, parsed: Any, place: Location) -> Json:
        """What `parsed` holds, as JSON data. What has not changed keeps the spelling it was sent in."""
        if type(sent) in _SCALARS and type(parsed) is type(sent) and parsed == sent:
            return sent
        match _kind_of(parsed.__class__), sent:
            case "root" | "value" as attribute, _:
                return self.held(sent, getattr(parsed, attribute), place)
            case "object", dict():
                return self._object(sent, parsed, place)
            case "mapping", dict():
                return self._mapping(sent, parsed, place)
            case "list", list() if len(sent) == len(parsed):
                return [
                    self.held(*pair, (*place, n)) for n, pair in enumerate(zip(sent, parsed, strict=True))
                ]
        # Reading an iterator would use it up.
        if isinstance(parsed, Iterator) or _is_spelling_of(sent, parsed):
            return sent
        after = json.loads(to_json(parsed, by_alias=True, inf_nan_mode="strings", fallback=str))
        if isinstance(parsed, set | frozenset):
            items = sent if isinstance(sent, list) else []
            order = {dump(item): n for n, item in reversed(list(enumerate(items)))}
            after.sort(key=lambda item: (order.get(dump(item), len(order)), dump(item)))
        if same(sent, after):
            return sent
        self._record("changed" if sent is not _ABSENT else "filled in", sent, after, place)
        return after

    def _object(self, sent: dict[str, Json], parsed: Any, place: Location) -> Json:
        result, renamed = dict(sent), {}  # Keys that the class does not know stay as they are.
        for name, keys in _fields(parsed.__class__):
            if (key := keys[0]) in sent:
                item, held = sent[key], getattr(parsed, name, _ABSENT)
                # The usual case is tested here too, as a call for each field would double the time.
                is_same = type(item) is type(held) and type(item) in _SCALARS and item == held
                if not is_same and held is not _ABSENT:
                    result[key] = self.held(item, held, (*place, key))
            elif (given := next(filter(sent.__contains__, keys), None)) is None:
                is_default = self._with_defaults and hasattr(parsed, name)
                if is_default or name in getattr(parsed, "model_fields_set", ()):
                    result[key] = self.held(_ABSENT, getattr(parsed, name), (*place, key))
            elif hasattr(parsed, name):
                result[given] = self.held(sent[given], getattr(parsed, name), (*place, key))
                renamed[given] = key
                self._record("renamed", given, key, (*place, key))
        return {renamed.get(key, key): item for key, item in result.items()} if renamed else result

    def _mapping(self, sent: dict[str, Json], parsed: Mapping[Any, Any], place: Location) -> Json:
        if len(sent) == len(parsed) and not all(type(key) is str for key in parsed):
            parsed = dict(zip(sent, parsed.values(), strict=True))  # The keys were read as numbers.
        items = {str(key): item for key, item in parsed.items()}
        for key in sent:
            if key not in items:
                self._record("dropped", sent[key], _ABSENT, (*place, key))
        return {key: self.held(sent.get(key, _ABSENT), item, (*place, key)) for key, item in items.items()}

    def _record(self, verb: str, before: Json, after: Json, place: Location) -> None:
        old, new = ("" if side is _ABSENT else dump(side) for side in (before, after))
        fidelity: Fidelity = "reinterpreted" if new else "dropped"
        self.changes.append(
            Change("validate", "class", f"{self._name} {verb} it", fidelity, old, new, None, place)
        )


@lru_cache(maxsize=1024)
def _kind_of(kind: Any) -> str | None:
    """How an instance of the type holds other values. Cached, as `isinstance` is slow for models."""
    if dataclasses.is_dataclass(kind):
        return "object"
    return next((name for name, bases in _CONTAINERS if issubclass(kind, bases)), None)


def _is_spelling_of(sent: Json, parsed: Any) -> bool:
    """Whether `parsed` is simply `sent`, or the date, URL, Decimal or the like that `sent` spells."""
    if parsed is None or isinstance(parsed, str | int | float):
        return same(sent, parsed)
    if isinstance(sent, str) or isinstance(parsed, Decimal):
        kind = parsed.__class__
        with suppress(Exception):  # The type may be the user's own, and raise anything.
            return _kind_of(kind) is None and bool(_adapter(kind).validate_python(sent) == parsed)
    return False


@lru_cache(maxsize=256)
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@lru_cache(maxsize=1024)
def _fields(kind: Any) -> list[tuple[str, list[str]]]:
    """Each field's name, and the keys that it is read from. The first is the one in the JSON Schema."""
    if not hasattr(kind, "__pydantic_fields__"):
        return [(field.name, [field.name]) for field in dataclasses.fields(kind)]
    config = getattr(kind, "model_config", None) or getattr(kind, "__pydantic_config__", {})
    by_name = config.get("populate_by_name") or config.get("validate_by_name")
    fields = []
    for name, field in kind.__pydantic_fields__.items():
        alias = field.validation_alias if config.get("validate_by_alias", True) else None
        keys = [key for key in getattr(alias, "choices", [alias]) if isinstance(key, str)]
        fields.append((name, [*keys, name] if by_name or not keys else keys))
    return fields
