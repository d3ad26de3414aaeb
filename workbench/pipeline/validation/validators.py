"""What decides whether a value is valid: a JSON Schema, or the user's own Python type."""

from typing import Any, NamedTuple

from workbench.errors import InputError, SchemaError
from workbench.pipeline.validation.json_schema import Validator
from workbench.schema.compiled import Schema
from workbench.schema.dialects import standardize
from workbench.schema.keywords import refuse_non_schema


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
