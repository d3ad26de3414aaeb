"""Turn `Field(…)`, `Annotated` metadata and a class's configuration into JSON Schema keywords and names."""

import ast
import re
from collections.abc import Callable
from inspect import signature

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel, to_pascal, to_snake

from workbench.core.values import Json
from workbench.schema.compiled import UNICODE_WORD, Schema
from workbench.schema.source.module import (
    Module,
    assignment,
    base_name,
    called,
    error_at,
    name_of,
    refuse_misspelt,
    text_of,
)

FieldArguments = dict[str, ast.expr]  # As `Field` names them.

_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_BOUNDS |= {"multiple_of": "multipleOf", "pattern": "pattern", "regex": "pattern"}
_LENGTHS = ("min_length", "max_length", "min_items", "max_items")
_COUNTED = {"array": "Items", "object": "Properties"}
_OPTIONS = (
    *(*signature(Field).parameters, *_BOUNDS, *_LENGTHS),
    *("example", "strip_whitespace", "to_lower", "to_upper", "item_type"),
)
_OTHER_NAMES = {"gte": "ge", "lte": "le", "min": "ge", "max": "le", "minimum": "ge", "maximum": "le"}
# The calls that constrain a value, with the names of their positional arguments.
_CONSTRAINTS: dict[str, tuple[str, ...]] = {
    **{name: (name.lower(),) for name in ("Ge", "Gt", "Le", "Lt")},
    "MultipleOf": ("multiple_of",),
    "MinLen": ("min_length",),
    "MaxLen": ("max_length",),
    "Len": ("min_length", "max_length"),
    "Discriminator": ("discriminator",),
    "Interval": (),
    "StringConstraints": (),
    "field": (),
    "Field": ("default",),
}
_HARMLESS = ("Doc", "doc", "Strict", "Tag", "PlainSerializer", "WrapSerializer", "SerializeAsAny", "Examples")
_MAX_DIGITS = 40

_HOOKS = ("model_post_init", "__post_init__", "__init__", "_missing_", "__get_pydantic_core_schema__")
_SETTINGS = (*ConfigDict.__annotations__, "total", "closed", "allow_population_by_field_name")
_ALIAS_GENERATORS: dict[str, Callable[[str], str]] = {f.__name__: f for f in (to_camel, to_pascal, to_snake)}


def options_of_metadata(module: Module, metadata: list[ast.expr]) -> FieldArguments:
    """The options given in `Annotated[TYPE, *metadata]`."""
    options: FieldArguments = {}
    for node in map(module.follow, metadata):
        if called(node) in _CONSTRAINTS:
            options |= options_of_call(module, node)
        elif not isinstance(node, ast.Constant) and (called(node) or name_of(node)) not in _HARMLESS:
            refuse_misspelt(node, called(node), _CONSTRAINTS, "a known constraint")
            module.leave_out(node, text_of(node))
    return options


def options_of_default(module: Module, value: ast.expr) -> FieldArguments:
    """The options given after a field's `=`, which is a `Field(…)` or the default itself."""
    value = module.follow(value)
    if called(value) in ("Field", "field"):
        return options_of_call(module, value)
    if called(value) and called(value) not in module.classes:
        refuse_misspelt(value, called(value), ["Field"], "a known function")
        if not module.keywords(value).keys().isdisjoint(_OPTIONS):
            module.leave_out(value, text_of(value))
    return {"default": value}


def options_of_call(module: Module, call: ast.expr) -> FieldArguments:
    assert isinstance(call, ast.Call)
    options = dict(zip(_CONSTRAINTS.get(called(call), ()), call.args, strict=False)) | module.keywords(call)
    for name, node in options.items():
        if name in _OTHER_NAMES:
            raise error_at(
                node, f"{name} is not an argument of {called(call)}. Did you mean {_OTHER_NAMES[name]!r}?"
            )
        refuse_misspelt(node, name, _OPTIONS, f"an argument of {called(call)}")
    return options


def constrained(module: Module, schema: Schema, options: FieldArguments) -> Schema:
    """Add the options to the schema, and return it."""
    given = {name: node for name, node in options.items() if getattr(node, "value", "") is not None}
    for name in ("description", "title"):
        if name in given:
            schema[name] = module.constant(given[name])
    if (tag := given.get("discriminator")) is not None:
        tag = module.keywords(tag).get("discriminator") or next(iter(getattr(tag, "args", ())), tag)
        if isinstance(module.follow(tag), ast.Constant):
            schema["required"] = [module.constant(tag)]  # Even if each alternative has a default for it.
        else:
            module.leave_out(tag, f"the discriminator {text_of(tag)}")
    limits = {name: node for name, node in given.items() if name in _BOUNDS or name in _LENGTHS}
    for branch in schema.get("anyOf", [schema]):
        if (kind := branch.get("type")) == "null":
            continue
        for name, node in limits.items():
            keyword = _BOUNDS.get(name) or name[:3] + _COUNTED.get(str(kind), "Length")
            branch[keyword] = module.constant(node)
            if keyword == "pattern" and isinstance(branch[keyword], str):
                branch[keyword] = _with_unicode_words(branch[keyword])
            if kind == "string" and _is_true(module, given.get("strip_whitespace")):
                module.leave_out(node, f"that spaces are stripped before {name} applies")
        branch |= _digits(module, given)
    return schema


def _with_unicode_words(pattern: str) -> str:
    r"""Pydantic's `\w` matches any letter, and JSON Schema's only ASCII."""

    def widen(part: re.Match[str]) -> str:
        if part[0] == r"\w":
            return f"[{UNICODE_WORD}]"
        # In a class, a dash after it must not start a range.
        inside = {r"\w": UNICODE_WORD, r"\w-": UNICODE_WORD + r"\-"}
        return re.sub(r"\\w-|\\.", lambda escape: inside.get(escape[0], escape[0]), part[0])

    return re.sub(r"\\.|\[(?:\\.|[^\]\\])*+\]", widen, pattern)


def _is_true(module: Module, node: ast.expr | None) -> bool:
    return node is not None and module.constant(node) is True


def _digits(module: Module, options: FieldArguments) -> Schema:
    """The keywords for a Decimal's `max_digits` and `decimal_places`."""
    counts: dict[str, Json] = {}
    for name in options.keys() & {"max_digits", "decimal_places"}:
        counts[name] = module.constant(options[name])
        if type(counts[name]) is not int or not 0 <= counts[name] <= _MAX_DIGITS:
            raise error_at(options[name], f"{name} must be a whole number from 0 to {_MAX_DIGITS}")
    digits, places = counts.get("max_digits"), counts.get("decimal_places")

    def with_places(places: int) -> Schema:
        limit = 10 ** max(digits - places, 0) if digits is not None else None
        bounds = {"exclusiveMinimum": -limit, "exclusiveMaximum": limit} if limit else {}
        return {"multipleOf": float(f"1e-{places}")} | bounds

    if digits is None:
        return {} if places is None else with_places(places)
    # Under `then`, these neither replace the field's own bounds nor turn it into a union.
    splits = range(digits + 1) if places is None else [places]
    return {"if": {"type": "number"}, "then": {"anyOf": [with_places(each) for each in splits]}}


def settings_of(module: Module, node: ast.ClassDef) -> FieldArguments:
    settings = {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
    for decorator in node.decorator_list:
        configs = decorator.args if isinstance(decorator, ast.Call) else []
        for config in (*configs, module.keywords(decorator).get("config")):
            settings |= module.keywords(config)
        settings |= module.keywords(decorator) if called(decorator) == "with_config" else {}
    for statement in node.body:
        name, value = assignment(statement)
        if name in ("model_config", "__pydantic_config__") and value:
            if not isinstance(module.follow(value), ast.Call | ast.Dict):
                module.leave_out(value, f"the configuration {text_of(value)}")
            settings |= module.keywords(value)
        elif isinstance(statement, ast.ClassDef) and statement.name == "Config":
            settings |= {key: item for key, item in map(assignment, statement.body) if item}
    for name, value in settings.items():
        refuse_misspelt(value, name, (*_SETTINGS, "schema_extra"), "a setting of a model")
    return settings


def is_set(module: Module, settings: FieldArguments, name: str, *, default: bool = False) -> bool:
    return bool(module.constant(settings[name])) if name in settings else default


def note_validators(module: Module, node: ast.ClassDef) -> None:
    for statement in node.body:
        if isinstance(statement, ast.FunctionDef):
            name, calls = statement.name, statement.decorator_list
        else:  # Such as `_check = field_validator("a")(check)`.
            name, value = assignment(statement)
            calls = [value] if isinstance(value, ast.Call) else []
        if name in _HOOKS or any(base_name(call).endswith("validator") for call in calls):
            module.leave_out(statement, f"the validator {node.name}.{name}")


def keys_of(
    module: Module, name: str, options: FieldArguments, settings: FieldArguments
) -> tuple[list[str], bool]:
    """The keys under which a field may be sent, and whether it may also be found at a nested path."""
    keys, has_path = [], False
    if alias := options.get("validation_alias", options.get("alias")):
        alias = module.follow(alias)
        is_choice = isinstance(alias, ast.Call) and called(alias) == "AliasChoices"
        for choice in getattr(alias, "args", ()) if is_choice else [alias]:
            if called(choice) == "AliasPath":
                module.leave_out(choice, f"the field {name} at {text_of(choice)}")
                has_path = True
            else:
                keys.append(str(module.constant(choice)))
    elif generator := settings.get("alias_generator"):
        if name_of(generator) not in _ALIAS_GENERATORS:
            raise error_at(generator, "this alias generator would have to be run. Give each field an alias")
        keys.append(_ALIAS_GENERATORS[name_of(generator)](name))
    if not is_set(module, settings, "validate_by_alias", default=True):
        keys = []
    by_name = is_set(module, settings, "populate_by_name") or is_set(module, settings, "validate_by_name")
    return list(dict.fromkeys([*keys, *([name] if by_name or not keys else [])])), has_path
