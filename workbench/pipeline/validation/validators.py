"""What decides whether a value is valid: a JSON Schema, or the user's own Python type."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

from workbench.core.values import Json
from workbench.errors import InputError, SchemaError
from workbench.pipeline.records import MAX_PROBLEMS, Change, CheckResult, Problem
from workbench.pipeline.validation.large_values import is_large, problems_by_part
from workbench.pipeline.validation.problems import first_problem, validator_problems
from workbench.schema.compiled import Schema, compile_schema
from workbench.schema.dialects import standardize
from workbench.schema.index import Outline
from workbench.schema.keywords import refuse_non_schema, unchecked_constraints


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
        if is_large(value):
            found = problems_by_part(value, self.outline.root)
        else:
            found = validator_problems(self._compiled.iter_errors(value), value)
        return first_distinct(found) or first_distinct(first_problem(self._compiled, value))


class RegisteredClass(NamedTuple):
    name: str  # As given on the command line.
    validator: Validator

    @property
    def schema(self) -> Schema | None:
        return self.validator.stored_schema

    def stands_for(self, schema: Any) -> bool:
        return bool(schema == self.schema)


_registered: list[RegisteredClass] = []


def register_class(name: str, kind: Any) -> None:
    """From now on, validate with this class wherever its JSON Schema is given. This is for the app only.

    The app holds recipes as data in its tabs, jobs and history. Data may not name code, so the schema is
    what ties a recipe to the class.
    """
    _registered[:] = [RegisteredClass(name, validator_for(kind))]


def registered_class() -> RegisteredClass | None:
    return _registered[0] if _registered else None


def validator_for(schema: Any, context: Any = None) -> Validator:
    if (given := registered_class()) and given.stands_for(schema):
        return given.validator
    if isinstance(schema, str | bytes | int | float | list | tuple):
        raise SchemaError(
            "A schema is a dict, a Python type such as a Pydantic class, or None, "
            f"not {type(schema).__name__}. Parse JSON text with json.loads first."
        )
    if schema is not None and not isinstance(schema, dict):
        from workbench.pipeline.validation.classes import ClassValidator  # Pydantic is slow to import.

        return ClassValidator(schema, context)
    if context is not None:
        raise InputError("`context` is passed to a class's validators, so give a class as the schema too.")
    if schema is not None:
        refuse_non_schema(schema := standardize(schema))
    return Validator(schema)


def first_distinct(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    distinct: dict[Problem, None] = {}
    for problem in problems:
        distinct[problem] = None
        if len(distinct) == MAX_PROBLEMS:
            break
    return tuple(distinct)
