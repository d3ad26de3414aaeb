"""Read what a class declares besides its fields: its configuration, aliases and validators."""

import ast
from collections.abc import Callable

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel, to_pascal, to_snake

from workbench.schema.source.constraints import (
    Options,
)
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

_HOOKS = ("model_post_init", "__post_init__", "__init__", "_missing_", "__get_pydantic_core_schema__")
_SETTINGS = (*ConfigDict.__annotations__, "total", "closed", "allow_population_by_field_name")
_ALIAS_GENERATORS: dict[str, Callable[[str], str]] = {f.__name__: f for f in (to_camel, to_pascal, to_snake)}


def settings_of(module: Module, node: ast.ClassDef) -> Options:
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


def is_set(module: Module, settings: Options, name: str, *, default: bool = False) -> bool:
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


def keys_of(module: Module, name: str, options: Options, settings: Options) -> tuple[list[str], bool]:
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
