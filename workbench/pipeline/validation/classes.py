"""Validate with the user's own type, exactly as their application does with `validate_json`."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from workbench.core.values import Json, Location, json_path, shorten
from workbench.pipeline.records import MAX_PROBLEMS, Cause, CheckResult, Problem
from workbench.pipeline.validation.conversion import conversion_of
from workbench.pipeline.validation.validators import Validation, Validator, first_distinct
from workbench.schema.compiled import Schema
from workbench.schema.keywords import VALIDATORS
from workbench.schema.python_types import adapter_for, schema_of_type, type_name, validator_names

_CAUSES: dict[str, tuple[Cause, str]] = {
    "missing": ("missing", "Add it."),
    "extra_forbidden": ("extra", "Leave it out."),
}
_MAX_ERRORS_READ = MAX_PROBLEMS * 20  # A union reports the errors of each of its alternatives.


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
    alternatives: tuple[
        tuple[Location, str | int], ...
    ]  # For each union on the way: where, and which member.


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
    is_wrong_type = any(error.location == place and error.kind.endswith("_type") for error in errors)
    return is_wrong_type, sum(error.kind == "literal_error" for error in errors), len(errors)
