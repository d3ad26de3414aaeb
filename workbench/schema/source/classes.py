"""Convert the classes and type annotations of pasted source.

What affects validation and cannot be converted, such as a validator, is listed in the schema under
`NOT_CHECKED`, so that every verdict can name it.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

from workbench.core.config_model import did_you_mean
from workbench.core.yaml_text import refuse_oversized
from workbench.errors import RecipeError, SchemaError
from workbench.schema.compiled import Schema, type_of
from workbench.schema.index import ALIASES, alias_pattern
from workbench.schema.keywords import NOT_CHECKED
from workbench.schema.references import subschemas
from workbench.schema.source.constraints import (
    FieldArguments,
    constrained,
    is_set,
    keys_of,
    note_validators,
    options_of_call,
    options_of_default,
    options_of_metadata,
    settings_of,
)
from workbench.schema.source.module import (
    Module,
    arguments,
    assignment,
    base_name,
    called,
    error_at,
    is_ellipsis,
    name_of,
    text_of,
)

MAX_SOURCE = 100_000

_ENUMS = {"Enum", "StrEnum", "IntEnum"}
_BASES = {"BaseModel", "RootModel", "TypedDict"}
_WRAPPERS = ("Required", "NotRequired", "ReadOnly", "Final")

_FORMATS = {
    "date": "date",
    "timedelta": "duration",
    "UUID": "uuid",
    "EmailStr": "email",
    "AnyUrl": "uri",
    "datetime": "iso-date-time",
    "time": "iso-time",
    "AwareDatetime": "date-time",
}
_SIGNS = {
    "Positive": "exclusiveMinimum",
    "NonNegative": "minimum",
    "Negative": "exclusiveMaximum",
    "NonPositive": "maximum",
}
# A set is not `uniqueItems`: Pydantic accepts a list with repeats, and drops them.
_LISTS = ("list", "List", "Sequence", "conlist", "tuple", "Tuple", "set", "Set", "frozenset", "conset")

PLAIN: dict[str, Schema] = {
    **{name: {"type": "string", "format": form} for name, form in _FORMATS.items()},
    **{name: {"type": "string"} for name in ("str", "StrictStr", "constr")},
    **{name: {"type": "integer"} for name in ("int", "StrictInt", "conint")},
    **{name: {"type": "number"} for name in ("float", "StrictFloat", "confloat", "Decimal", "condecimal")},
    **{name: {"type": "boolean"} for name in ("bool", "StrictBool")},
    **{name: {"type": "array"} for name in _LISTS},
    **{name: {"type": "object"} for name in ("dict", "Dict", "Mapping")},
    **{f"{sign}Int": {"type": "integer", keyword: 0} for sign, keyword in _SIGNS.items()},
    **{f"{sign}Float": {"type": "number", keyword: 0} for sign, keyword in _SIGNS.items()},
    "HttpUrl": {"type": "string", "format": "uri", "pattern": "^[Hh][Tt][Tt][Pp][Ss]?://"},
    "Any": {},
}


def schema_from_source(source: str) -> Schema:
    """The schema of the last model that no other one uses."""
    if len(source) > MAX_SOURCE:
        raise SchemaError(f"The source is over {MAX_SOURCE:,} characters. Paste only the models.")
    try:
        schema = _Converter(Module(source)).schema()
        refuse_oversized(schema)
    except SyntaxError as error:
        line = f" on line {error.lineno}" if error.lineno else ""
        raise SchemaError(f"The source is not valid Python{line}: {error.msg}. Correct it.") from None
    except (RecursionError, MemoryError, RecipeError):
        raise SchemaError(
            "The source is too deep or too large, or has an alias that refers to itself. Simplify it."
        ) from None
    except UnicodeError:
        raise SchemaError("The source holds a character that is not text. Remove it.") from None
    return schema


class _Scope(NamedTuple):
    """What an annotation's meaning depends on."""

    variables: dict[str, Schema]  # The type that each type variable stands for.
    settings: FieldArguments  # The model's configuration.


class _Converter:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._definitions: dict[str, Schema] = {}
        self._arguments: dict[str, list[Schema]] = {}  # The type arguments of each definition.

    def schema(self) -> Schema:
        reference = self._type(self._root(), _Scope({}, {}))["$ref"]
        name = reference.removeprefix("#/$defs/")
        schema = dict(self._definitions[name])
        if not any(node.get("$ref") == reference for _, node in subschemas({"$defs": self._definitions})):
            del self._definitions[name]
        extras = {"$defs": self._definitions, NOT_CHECKED: list(self._module.not_checked)}
        return schema | {key: item for key, item in extras.items() if item}

    def _root(self) -> ast.expr:
        module = self._module
        lineages = {name: module.lineage(node) for name, node in module.classes.items()}
        models = [
            name for name, lineage in lineages.items() if "BaseModel" in lineage or "RootModel" in lineage
        ]
        others = [
            n for n, node in module.classes.items() if "TypedDict" in lineages[n] or _is_dataclass(node)
        ]
        if not (models or others):
            raise SchemaError("The source has no BaseModel, dataclass or TypedDict. Paste the whole class.")
        used = {
            name_of(node)
            for name, owner in module.classes.items()
            for node in ast.walk(owner)
            if name_of(node) != name
        }
        root = (
            [n for n in models if n not in used] or [n for n in others if n not in used] or models or others
        )[-1]
        # `Answer = Page[int]` gives a generic class its arguments.
        uses = [node for node in module.aliases.values() if arguments(node) and base_name(node) == root]
        return uses[-1] if uses else ast.Name(root, lineno=module.classes[root].lineno)

    def _define(self, node: ast.ClassDef, given: list[ast.expr], scope: _Scope) -> Schema:
        types = [self._type(argument, scope) for argument in given]
        labels = [str(each.get("$ref") or each.get("type", "any")).rpartition("/")[2] for each in types]
        name = re.sub(r"\W+", "_", "_".join([node.name, *labels]))
        while self._arguments.setdefault(name, types) != types:  # As for Page[list[int]] and Page[list[str]].
            name += "_"
        if name not in self._definitions:
            self._definitions[name] = schema = {"title": node.name}
            schema |= {"description": text} if (text := ast.get_docstring(node)) else {}
            if _ENUMS.intersection(self._module.lineage(node)):
                note_validators(self._module, node)
                schema |= _enumeration(list(self._module.members(node).values()))
            else:
                schema |= self._model(node, types, scope.settings)
        return {"$ref": f"#/$defs/{name}"}

    def _bases(
        self, node: ast.ClassDef, types: list[Schema]
    ) -> Iterator[tuple[ast.ClassDef, dict[str, Schema]]]:
        """The class and its bases, the most distant first, each with the values of its type variables."""
        module = self._module
        module.step()
        names = [
            name_of(each) for base in node.bases if base_name(base) == "Generic" for each in arguments(base)
        ]
        names = names or [
            name_of(each)
            for base in node.bases
            for each in arguments(base)
            if called(module.follow(each)) == "TypeVar"
        ]
        variables = {name: self._unbound(name) for name in names} | dict(zip(names, types, strict=False))
        for base in reversed(node.bases):
            if (name := base_name(base)) in module.classes:
                given = [self._type(each, _Scope(variables, {})) for each in arguments(base)]
                yield from self._bases(module.classes[name], given)
            elif name not in (*_BASES, "Generic", "ABC"):
                raise error_at(node, f"the base class {text_of(base)} is not in the source. Paste it too")
        yield node, variables

    def _unbound(self, variable: str) -> Schema:
        bound = self._module.keywords(self._module.aliases.get(variable)).get("bound")
        return self._type(bound, _Scope({}, {})) if bound else {}

    def _model(self, node: ast.ClassDef, types: list[Schema], outer_settings: FieldArguments) -> Schema:
        lineage = self._module.lineage(node)
        own: FieldArguments = {}
        declared: dict[str, tuple[ast.AnnAssign, dict[str, Schema], bool]] = {}
        for owner, variables in self._bases(node, types):
            note_validators(self._module, owner)
            own |= (found := settings_of(self._module, owner))
            for base in owner.bases:
                if base_name(base) == "RootModel" and arguments(base):
                    return self._type(arguments(base)[0], _Scope(variables, own))
            for statement in owner.body:
                name, value = assignment(statement)
                if isinstance(statement, ast.AnnAssign) and name != "model_config":
                    is_private = name.startswith("_") and "TypedDict" not in lineage
                    if name and not is_private and base_name(statement.annotation) != "ClassVar":
                        declared[name] = (
                            statement,
                            variables,
                            is_set(self._module, found, "total", default=True),
                        )
                elif value and called(value) == "Field":
                    raise error_at(statement, f"the field {name} has no type. Write it as `{name}: TYPE = …`")
        # A dataclass or TypedDict with no configuration takes that of the model that uses it.
        settings = own if own.keys() - {"total"} or "BaseModel" in lineage else outer_settings
        schema: Schema = {"type": "object", "properties": {}, "required": []}
        for name, (statement, variables, total) in declared.items():
            self._add_field(schema, name, statement, _Scope(variables, settings), total=total)
        if "RootModel" in lineage:
            return dict(schema["properties"].get("root", {}))
        closed = ("extra" in settings and name_of(self._module.follow(settings["extra"])) == "forbid") or (
            is_set(self._module, settings, "closed")
        )
        return schema | ({"additionalProperties": False} if closed else {})

    def _add_field(
        self, model: Schema, name: str, statement: ast.AnnAssign, scope: _Scope, *, total: bool
    ) -> None:
        module, annotation = self._module, self._module.follow(statement.annotation)
        options: FieldArguments = {}
        is_required = total
        while arguments(annotation) and (wrapper := base_name(annotation)) in ("Annotated", *_WRAPPERS):
            is_required = {"Required": True, "NotRequired": False}.get(wrapper, is_required)
            options = options_of_metadata(module, arguments(annotation)[1:]) | options
            annotation = module.follow(arguments(annotation)[0])
        options |= options_of_default(module, statement.value) if statement.value else {}
        field = self._constrained(self._type(annotation, scope), options, scope)
        has_default = "default" in options and not is_ellipsis(options["default"])
        if has_default:
            with suppress(SchemaError):  # A computed default still makes the field optional.
                field["default"] = module.constant(options["default"])
        keys, has_path = keys_of(self._module, name, options, scope.settings)
        key, *others = keys
        if others:
            model.setdefault("patternProperties", {})[alias_pattern(others)] = deepcopy(field)
            field[ALIASES] = others
        model["properties"][key] = field
        if is_required and not (has_default or has_path or "default_factory" in options):
            model["required"].append(key)

    def _constrained(self, schema: Schema, options: FieldArguments, scope: _Scope) -> Schema:
        strips = scope.settings.get("str_strip_whitespace")
        return constrained(self._module, schema, ({"strip_whitespace": strips} if strips else {}) | options)

    def _type(self, node: ast.expr, scope: _Scope) -> Schema:
        module = self._module
        module.step()
        match node:
            case ast.Constant(value=None):
                return {"type": "null"}
            case ast.Constant(value=str(text)):
                with suppress(SyntaxError):
                    parsed = ast.parse(text, mode="eval").body
                    return self._type(ast.increment_lineno(parsed, node.lineno - 1), scope)
            case ast.BinOp(op=ast.BitOr()):
                return _union([self._type(node.left, scope), self._type(node.right, scope)])
            case ast.Subscript():
                return self._generic(node.value, arguments(node), scope)
            case ast.Call() if called(node).startswith("con"):
                options = options_of_call(module, node)
                given = [options["item_type"]] if "item_type" in options else node.args
                return self._constrained(self._generic(node.func, given, scope), options, scope)
            case ast.Call() if called(node) in ("NewType", "TypeAliasType") and len(node.args) == 2:
                return self._type(node.args[1], scope)
            case ast.Name() | ast.Attribute():
                if (name := name_of(node)) in scope.variables:
                    return deepcopy(scope.variables[name])
                if name in module.classes:
                    return self._define(module.classes[name], [], scope)
                if name in module.aliases:
                    return self._type(module.aliases[name], scope)
                if PLAIN.get(name) == {"type": "string"}:
                    limits = {
                        key[4:]: item for key, item in scope.settings.items() if key.startswith("str_m")
                    }
                    return self._constrained({"type": "string"}, limits, scope)
                if name in PLAIN:
                    return dict(PLAIN[name])
        hint = did_you_mean(name_of(node), [*module.classes, *PLAIN])
        advice = hint or " Paste its definition, or use a plain type."
        raise error_at(node, f"the type {text_of(node)} is not known.{advice}")

    def _generic(self, base: ast.expr, given: list[ast.expr], scope: _Scope) -> Schema:
        name = name_of(base)
        if name in self._module.classes:
            return self._define(self._module.classes[name], given, scope)
        if name == "Literal":
            return _enumeration([self._module.constant(argument) for argument in given])
        if name == "Annotated" and given:
            options = options_of_metadata(self._module, given[1:])
            return self._constrained(self._type(given[0], scope), options, scope)
        types = [self._type(argument, scope) for argument in given if not is_ellipsis(argument)]
        if name in ("Optional", "Union"):
            return _union([*types, *([{"type": "null"}] if name == "Optional" else [])])
        schema = self._type(base, scope)
        if name.lower() == "tuple" and types and len(types) == len(given):
            return schema | {"prefixItems": types, "minItems": len(types), "maxItems": len(types)}
        if types and schema.get("type") == "array":
            return schema | {"items": types[0]}
        if types and schema.get("type") == "object":
            return schema | {"additionalProperties": types[-1]} | self._key_names(given[0], types[0])
        return schema

    def _key_names(self, node: ast.expr, keys: Schema) -> Schema:
        """The keywords for the type of a dict's keys, which in JSON are always text."""
        target = self._definitions.get(keys.get("$ref", "").removeprefix("#/$defs/"), keys)
        if keys in ({}, {"type": "string"}):
            return {}
        if "enum" in target:
            return {"propertyNames": {"enum": [str(member) for member in target["enum"]]}}
        if target.get("type") == "string":
            return {"propertyNames": keys}
        if keys != {"type": "integer"}:
            self._module.leave_out(node, f"that the keys are {text_of(node)}")
        return {"propertyNames": {"pattern": "^[+-]?[0-9]+$"}} if target.get("type") == "integer" else {}


def _is_dataclass(node: ast.ClassDef) -> bool:
    return any(base_name(decorator) == "dataclass" for decorator in node.decorator_list)


def _union(options: list[Schema]) -> Schema:
    branches = [
        each for option in options for each in (option["anyOf"] if option.keys() == {"anyOf"} else [option])
    ]
    return {"anyOf": branches}


def _enumeration(members: list[Any]) -> Schema:
    kinds = set(map(type_of, members))
    return ({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": members}
