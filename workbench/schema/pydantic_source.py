"""Build a JSON Schema from pasted Pydantic source. The source is parsed, and never run."""

import ast
import textwrap
from contextlib import suppress
from typing import Any

from workbench.core.config_model import did_you_mean, json_data
from workbench.core.values import Json, shorten
from workbench.core.yaml_text import refuse_oversized
from workbench.errors import RecipeError, SchemaError
from workbench.schema.compiled import Schema, type_of
from workbench.schema.references import subschemas

MAX_SOURCE = 100_000
_MAX_STEPS = 20_000

_FORMATS = {"date": "date", "datetime": "date-time", "time": "time", "timedelta": "duration", "UUID": "uuid"}
_FORMATS |= {"EmailStr": "email", "HttpUrl": "uri", "AnyUrl": "uri"}
_PLAIN: dict[str, Schema] = {
    **{name: {"type": "string", "format": form} for name, form in _FORMATS.items()},
    **{name: {"type": "string"} for name in ("str", "StrictStr", "constr")},
    **{name: {"type": "integer"} for name in ("int", "StrictInt", "conint")},
    **{name: {"type": "number"} for name in ("float", "StrictFloat", "confloat", "Decimal")},
    **{name: {"type": "boolean"} for name in ("bool", "StrictBool")},
    **{name: {"type": "array"} for name in ("list", "List", "Sequence", "conlist", "tuple", "Tuple")},
    **{name: {"type": "array", "uniqueItems": True} for name in ("set", "Set", "frozenset")},
    **{name: {"type": "object"} for name in ("dict", "Dict", "Mapping")},
    "PositiveInt": {"type": "integer", "exclusiveMinimum": 0},
    "PositiveFloat": {"type": "number", "exclusiveMinimum": 0},
    "NonNegativeInt": {"type": "integer", "minimum": 0},
    "NonNegativeFloat": {"type": "number", "minimum": 0},
    "Any": {},
}
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_BOUNDS |= {"multiple_of": "multipleOf", "pattern": "pattern", "regex": "pattern"}
_LENGTHS = ("min_length", "max_length", "min_items", "max_items")
_COUNTED = {"array": "Items", "object": "Properties"}
_ENUMS = {"Enum", "StrEnum", "IntEnum"}


def schema_from_source(source: str) -> Schema:
    """The schema of the last model that no other one uses."""
    if len(source) > MAX_SOURCE:
        raise SchemaError(f"The source is over {MAX_SOURCE:,} characters. Paste only the models.")
    try:
        schema = _Source(ast.parse(textwrap.dedent(source))).schema()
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


class _Source:
    def __init__(self, module: ast.Module) -> None:
        self._classes = {node.name: node for node in module.body if isinstance(node, ast.ClassDef)}
        self._aliases = {name: value for name, value in map(_assignment, module.body) if name and value}
        self._definitions: dict[str, Schema] = {}
        self._steps = 0

    def schema(self) -> Schema:
        models = [name for name, node in self._classes.items() if "BaseModel" in self._lineage(node)]
        if not models:
            raise SchemaError("The source has no class that derives from BaseModel. Paste the whole model.")
        used = {
            _name(node)
            for name, owner in self._classes.items()
            for node in ast.walk(owner)
            if _name(node) != name
        }
        root = ([name for name in models if name not in used] or models)[-1]
        reference = self._define(root)
        schema = dict(self._definitions[root])
        if not any(
            node.get("$ref") == reference["$ref"] for _, node in subschemas({"$defs": self._definitions})
        ):
            del self._definitions[root]
        return schema | ({"$defs": self._definitions} if self._definitions else {})

    def _step(self) -> None:
        self._steps += 1
        if self._steps > _MAX_STEPS:  # Each line of aliases or base classes can double the work.
            raise RecursionError

    def _lineage(self, node: ast.ClassDef) -> list[str]:
        """The class and its bases, the most distant first."""
        self._step()
        bases = [_name(base) for base in reversed(node.bases)]
        above = [n for b in bases for n in (self._lineage(self._classes[b]) if b in self._classes else [b])]
        return [*above, node.name]

    def _define(self, name: str) -> Schema:
        if name not in self._definitions:
            node, lineage = self._classes[name], self._lineage(self._classes[name])
            self._definitions[name] = schema = {"title": name}
            schema |= {"description": text} if (text := ast.get_docstring(node)) else {}
            if _ENUMS.intersection(lineage):
                schema |= _enumeration(list(self._members(node).values()))
            elif foreign := [base for base in lineage if base not in self._classes and base != "BaseModel"]:
                raise _error(node, f"the base class {foreign[0]} is not in the source. Paste it too")
            else:
                schema |= self._model([self._classes[base] for base in lineage if base != "BaseModel"])
        return {"$ref": f"#/$defs/{name}"}

    def _members(self, node: ast.ClassDef) -> dict[str, Json]:
        lower = "StrEnum" in self._lineage(node)
        pairs = [(name, value) for name, value in map(_assignment, node.body) if value and name[:1] != "_"]
        return {
            name: (name.lower() if lower else number) if _called(value) == "auto" else self._constant(value)
            for number, (name, value) in enumerate(pairs, 1)
        }

    def _model(self, lineage: list[ast.ClassDef]) -> Schema:
        declared: dict[str, ast.AnnAssign] = {}
        settings: dict[str, ast.expr] = {}
        for node in lineage:
            settings |= {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
            for statement in node.body:
                name, value = _assignment(statement)
                if name == "model_config":
                    settings |= _keywords(value)
                elif isinstance(statement, ast.ClassDef) and statement.name == "Config":
                    settings |= {key: item for key, item in map(_assignment, statement.body) if item}
                elif isinstance(statement, ast.AnnAssign) and name and not name.startswith("_"):
                    declared[name] = statement
        if "alias_generator" in settings:
            raise _error(
                settings["alias_generator"],
                "an alias generator would have to be run. Give each field an alias",
            )
        fields, required = {}, []
        for name, statement in declared.items():
            if _name(getattr(statement.annotation, "value", statement.annotation)) != "ClassVar":
                key, field, optional = self._field(name, statement)
                fields[key] = field
                required += [] if optional else [key]
        closed = "extra" in settings and _name(settings["extra"]) == "forbid"
        schema = {"type": "object", "properties": fields, "required": required}
        return schema | ({"additionalProperties": False} if closed else {})

    def _field(self, name: str, statement: ast.AnnAssign) -> tuple[str, Schema, bool]:
        options: dict[str, ast.expr] = {}
        for extra in _arguments(statement.annotation)[1:]:
            options |= _keywords(extra) if _called(extra) == "Field" else {}
        if isinstance(statement.value, ast.Call) and _called(statement.value) == "Field":
            options |= dict(zip(["default"], statement.value.args, strict=False)) | _keywords(statement.value)
        elif statement.value:
            options["default"] = statement.value
        field = self._constrained(self._type(statement.annotation), options)
        has_default = "default" in options and not _is_ellipsis(options["default"])
        if has_default:
            with suppress(SchemaError):  # A computed default still makes the field optional.
                field["default"] = self._constant(options["default"])
        alias = options.get("validation_alias", options.get("alias"))
        return (
            str(self._constant(alias)) if alias else name,
            field,
            has_default or "default_factory" in options,
        )

    def _type(self, node: ast.expr) -> Schema:
        self._step()
        match node:
            case ast.Constant(value=None):
                return {"type": "null"}
            case ast.Constant(value=str(text)):
                with suppress(SyntaxError):
                    return self._type(
                        ast.increment_lineno(ast.parse(text, mode="eval").body, node.lineno - 1)
                    )
            case ast.BinOp(op=ast.BitOr()):
                return _union([self._type(node.left), self._type(node.right)])
            case ast.Subscript():
                return self._generic(node.value, _arguments(node))
            case ast.Call() if _called(node).startswith("con"):
                return self._constrained(self._generic(node.func, node.args), _keywords(node))
            case ast.Name() | ast.Attribute():
                if (name := _name(node)) in self._classes:
                    return self._define(name)
                if name in self._aliases:
                    return self._type(self._aliases[name])
                if name in _PLAIN:
                    return dict(_PLAIN[name])
        hint = (
            did_you_mean(_name(node), [*self._classes, *_PLAIN])
            or " Paste its definition, or use a plain type."
        )
        raise _error(node, f"the type {shorten(ast.unparse(node))} is not known.{hint}")

    def _generic(self, base: ast.expr, arguments: list[ast.expr]) -> Schema:
        name = _name(base)
        if name == "Literal":
            return _enumeration([self._constant(argument) for argument in arguments])
        if name in ("Optional", "Union"):
            return _union([*map(self._type, arguments), *([{"type": "null"}] if name == "Optional" else [])])
        if name == "Annotated" and arguments:
            options = {key: item for extra in arguments[1:] for key, item in _keywords(extra).items()}
            return self._constrained(self._type(arguments[0]), options)
        schema = self._type(base)
        if name.lower() == "tuple" and arguments and not _is_ellipsis(arguments[-1]):
            count = len(arguments)
            return schema | {
                "prefixItems": list(map(self._type, arguments)),
                "minItems": count,
                "maxItems": count,
            }
        if arguments and schema.get("type") == "array":
            return schema | {"items": self._type(arguments[0])}
        if arguments and schema.get("type") == "object":
            return schema | {"additionalProperties": self._type(arguments[-1])}
        return schema

    def _constrained(self, schema: Schema, options: dict[str, ast.expr]) -> Schema:
        for option, node in options.items():
            if option in ("description", "title"):
                schema[option] = self._constant(node)
            elif option in _BOUNDS or option in _LENGTHS:
                for branch in schema.get("anyOf", [schema]):
                    if (kind := branch.get("type")) != "null":
                        keyword = _BOUNDS.get(option) or option[:3] + _COUNTED.get(str(kind), "Length")
                        branch[keyword] = self._constant(node)
        return schema

    def _constant(self, node: ast.expr) -> Json:
        self._step()
        if isinstance(node, ast.Name) and node.id in self._aliases:
            return self._constant(self._aliases[node.id])
        try:
            if isinstance(node, ast.Attribute):
                return self._members(self._classes[_name(node.value)])[node.attr]
            return json_data(ast.literal_eval(node))
        except (KeyError, TypeError, ValueError):
            raise _error(
                node,
                f"{shorten(ast.unparse(node))} would have to be run. Write its value instead",
            ) from None


def _assignment(statement: ast.stmt) -> tuple[str, ast.expr | None]:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name, statement.value
    return "", None


def _name(node: ast.AST) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str(name)):
            return name
    return ""


def _called(node: ast.expr) -> str:
    return _name(node.func) if isinstance(node, ast.Call) else ""


def _keywords(node: ast.expr | None) -> dict[str, ast.expr]:
    if isinstance(node, ast.Dict):
        return {_name(key): value for key, value in zip(node.keys, node.values, strict=True) if key}
    return {word.arg: word.value for word in node.keywords if word.arg} if isinstance(node, ast.Call) else {}


def _arguments(node: ast.expr) -> list[ast.expr]:
    if not isinstance(node, ast.Subscript):
        return []
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def _is_ellipsis(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is ...


def _union(options: list[Schema]) -> Schema:
    return {"anyOf": [branch for option in options for branch in option.get("anyOf", [option])]}


def _enumeration(members: list[Any]) -> Schema:
    kinds = set(map(type_of, members))
    return ({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": members}


def _error(node: ast.expr | ast.stmt, message: str) -> SchemaError:
    return SchemaError(f"Schema, line {node.lineno}: {message}{'' if message[-1] in '.?' else '.'}")
