"""Look up what a schema allows at each place in a value.

An `Outline` indexes one schema. Each place in it is a `Choice` between `Form`s, and a form is one
alternative with `$ref`, `allOf`, `anyOf` and `oneOf` resolved. Everything is computed on first use.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from jsonschema_rs import Validator

from workbench.core.values import Json, Location, same
from workbench.core.words import fold
from workbench.schema.compiled import TYPES, Schema, allows_nothing, keyword_validator, part_compiler, type_of
from workbench.schema.references import NAMED, NESTED, reachable, resolve

ALIASES = "x-aliases"  # On a property: its other names, which shape repair renames to the declared one.

_PYTHON_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "null": type(None)}
_IMPLYING = {"object": ("properties", "required"), "array": ("items", "prefixItems")}
_MAX_DESCENDANTS = 5000  # A recursive allOf can produce new forms without end.

_COMBINERS = ("$ref", "allOf", "anyOf", "oneOf")
_MAX_FORMS = 256  # At one place. Unions inside an allOf multiply.


@dataclass(frozen=True, eq=False)
class Form:
    """One alternative at a place in a schema."""

    outline: "Outline"
    schema: Schema

    @cached_property
    def types(self) -> frozenset[str]:
        return types_of(self.schema)

    @cached_property
    def members(self) -> list[Json] | None:
        """The values of its `enum` or `const`, or None if it has neither."""
        return members_of(self.schema)

    @cached_property
    def properties(self) -> dict[str, Json]:
        """The schema of each key that is declared or required."""
        return dict.fromkeys(self.schema.get("required", ()), True) | dict(self.schema.get("properties", {}))

    @cached_property
    def fields(self) -> dict[str, "Choice"]:
        return {key: self.outline.choice(node) for key, node in self.properties.items()}

    @cached_property
    def required(self) -> frozenset[str]:
        return frozenset(self.schema.get("required", ()))

    @cached_property
    def spellings(self) -> dict[str, str | None]:
        """The declared key for each folded spelling; None where two keys fold to the same one."""
        found: dict[str, str | None] = {}
        for key in self.properties:
            found[fold(key)] = None if fold(key) in found else key
        for key, node in self.properties.items():
            for alias in node.get(ALIASES, ()) if isinstance(node, dict) else ():
                found.setdefault(fold(str(alias)), key)
        return found

    @cached_property
    def only_list(self) -> str | None:
        """The name of the only property, where that is a list."""
        if len(self.properties) != 1 or "object" not in self.types:
            return None
        (key,) = self.properties
        return key if self.child(key).asks_for("array") else None

    @cached_property
    def is_free_form(self) -> bool:
        """Whether it allows an object or a list without describing the contents."""
        described = not self.schema.keys().isdisjoint(("properties", "items", "prefixItems", "enum", "const"))
        return not described and not self.types.isdisjoint(("object", "array"))

    def child(self, part: str | int) -> "Choice":
        """What is allowed under a key or an index."""
        return self.outline.choice(child_of(self.schema, part))

    def slot_for(self, part: str | int) -> "Choice | None":
        """Like `child`, but None where the schema does not describe the key or index."""
        if isinstance(part, str) and part in self.properties:
            return self.fields[part]
        return self.outline.choice(node) if isinstance(node := child_of(self.schema, part), dict) else None

    def children(self, key: str | None = None) -> list["Choice"]:
        """The places that may describe a key, or with None, every place directly inside."""
        declared = self.schema.get("properties", {})
        if key is not None and key in declared:
            return [self.fields[key]]
        nodes = [self.schema.get("additionalProperties"), *self.schema.get("patternProperties", {}).values()]
        if key is None:
            nodes += [*declared.values(), self.schema.get("items"), *self.schema.get("prefixItems", ())]
        return [self.outline.choice(node) for node in nodes if node is True or isinstance(node, dict)]

    def is_undeclared(self, key: str) -> bool:
        return self.slot_for(key) is None

    def forbids(self, key: str) -> bool:
        return key not in self.properties and child_of(self.schema, key) is False

    def admits(self, value: Json) -> bool:
        """Whether the value has the right type, or is in the enum. Its contents are not looked at."""
        if self.members is not None:
            return any(same(value, member) for member in self.members)
        is_whole = isinstance(value, float) and value.is_integer()
        return type_of(value) in self.types or (is_whole and "integer" in self.types)


@dataclass(frozen=True, eq=False)
class Choice:
    """The alternatives at one place in a schema. With none, no value is allowed there."""

    outline: "Outline"
    node: Json  # The subschema as written.
    forms: tuple[Form, ...]
    defaults: tuple[Json, ...]  # The schema's `default`, or empty if it has none.

    @cached_property
    def free(self) -> frozenset[type]:
        """The Python types of the scalars that are allowed here without an enum to check."""
        names = {name for form in self.forms if form.members is None for name in form.types}
        return frozenset(_PYTHON_TYPES[name] for name in names & _PYTHON_TYPES.keys())

    @cached_property
    def anything(self) -> bool:
        return any(not form.schema for form in self.forms)

    @cached_property
    def keys(self) -> frozenset[str]:
        """The folded spellings of the keys that are declared here."""
        return frozenset(spelling for form in self.forms for spelling in form.spellings)

    @cached_property
    def members(self) -> list[Json] | None:
        """Every allowed value except null, or None unless each alternative is an enum."""
        forms = [form for form in self.forms if form.types != {"null"}]
        if not forms or any(form.members is None for form in forms):
            return None
        return [member for form in forms for member in form.members or ()]

    @cached_property
    def objects(self) -> frozenset[Form]:
        return frozenset(form for form in self.forms if form.admits({}))

    @cached_property
    def validator(self) -> Validator | None:
        return self.outline.compile_part(self.node)

    @cached_property
    def conditions(self) -> tuple[tuple[Callable[[Json], bool], Schema], ...]:
        """For each `if` that applies here: its test, and the subschema that holds it."""
        nodes = applied_together(self.outline.schema, self.node, set())
        tests = [(self.outline.compile_part(node["if"]), node) for node in nodes if "if" in node]
        return tuple((test.is_valid, node) for test, node in tests if test)

    def admits(self, value: Json) -> bool:
        return any(form.admits(value) for form in self.forms)

    def asks_for(self, name: str) -> bool:
        """Whether the schema names or implies this type. Merely allowing every type does not count."""
        return any(
            name in form.types
            and (len(form.types) < len(TYPES) or not form.schema.keys().isdisjoint(_IMPLYING.get(name, ())))
            for form in self.forms
        )

    def resembles(self, value: Json) -> bool:
        """Whether an object has one of the keys declared here. If none are declared, any key will do."""
        return bool(value) and (not self.keys or any(fold(key) in self.keys for key in value))


def _has_parts(node: Json) -> bool:
    return isinstance(node, dict) and not node.keys().isdisjoint(("$ref", *NAMED, *NESTED))


class Outline:
    def __init__(self, schema: Schema, *, merge_equal: bool = False) -> None:
        """With `merge_equal`, forms that differ only in title, description or default are one object."""
        self.schema = schema
        self._choices: dict[int, Choice] = {}  # By id of the node. The choice keeps the node alive.
        self._forms: dict[str, Form] | None = {} if merge_equal else None

    @cached_property
    def widest_union(self) -> int:
        """The most alternatives with parts at one place. With no `$ref` it is 1: none is met twice."""
        nodes = [node for _, node in reachable(self.schema)]
        if not any("$ref" in node for node in nodes):
            return 1
        unions = [
            node[keyword] for node in nodes for keyword in ("anyOf", "oneOf", "allOf") if keyword in node
        ]
        return max([1, *(len(list(filter(_has_parts, union))) for union in unions)])

    def choice(self, node: Json) -> Choice:
        if (known := self._choices.get(id(node))) is None:
            found = branches(self.schema, node, (), {})
            defaults = [
                part["default"] for part in (node, *found) if isinstance(part, dict) and "default" in part
            ]
            known = Choice(self, node, tuple(map(self._form, found)), tuple(defaults[:1]))
            self._choices[id(node)] = known
        return known

    def _form(self, schema: Schema) -> Form:
        if self._forms is None:
            return Form(self, schema)
        asserted = {
            key: item for key, item in schema.items() if key not in ("title", "description", "default")
        }
        return self._forms.setdefault(json.dumps(asserted, sort_keys=True), Form(self, schema))

    @cached_property
    def root(self) -> Choice:
        return self.choice(self.schema)

    @cached_property
    def keys(self) -> frozenset[str]:
        """The folded keys that identify an answer: the root's, or for a list those of its items."""
        items = (form.child(0).keys for form in self.root.forms if "array" in form.types)
        return self.root.keys.union(*items)

    @cached_property
    def takes_list(self) -> bool:
        return self.root.asks_for("array") or any(form.only_list for form in self.root.forms)

    def at(self, location: Location) -> list[Form]:
        """The alternatives for the value at `location`; none if the schema does not describe it."""
        forms = list(self.root.forms)
        for part in location:
            wanted = "array" if isinstance(part, int) else "object"
            inner = [form.child(part) for form in forms if wanted in form.types]
            forms = forms_of(choice for choice in inner if choice.node is not True)
        return forms

    @cached_property
    def compile_part(self) -> Callable[[Json], Validator | None]:
        return part_compiler(self.schema)


def alias_pattern(aliases: list[str]) -> str:
    """The key of `patternProperties` under which a field's other names are validated."""
    escaped = (re.sub(r"[][\\^$.|?*+(){}]", r"\\\g<0>", name) for name in aliases)
    return f"^({'|'.join(escaped)})$"


def forms_of(choices: Iterable[Choice]) -> list[Form]:
    """The alternatives of several places, each once."""
    return list(dict.fromkeys(form for choice in choices for form in choice.forms))


def forms_below(choices: Iterable[Choice]) -> list[Form]:
    """The alternatives of these places, and of every place at any depth inside them."""
    found = dict.fromkeys(pending := forms_of(choices))
    while pending and len(found) < _MAX_DESCENDANTS:
        inner = forms_of(child for form in pending for child in form.children())
        found |= dict.fromkeys(pending := [form for form in inner if form not in found])
    return list(found)


def applied_together(root: Schema, node: Json, seen: set[int]) -> Iterator[Schema]:
    """The subschema, and those that it pulls in through `allOf` and `$ref`."""
    if isinstance(node, dict) and id(node) not in seen:
        seen.add(id(node))
        yield node
        for part in (*node.get("allOf", ()), *([resolve(root, node["$ref"])] if "$ref" in node else [])):
            yield from applied_together(root, part, seen)


def branches(
    root: Schema, node: Json, trail: tuple[int, ...], known: dict[int, list[Schema]]
) -> list[Schema]:
    """The alternatives that `node` allows. `trail` holds the nodes being resolved, to stop at a cycle."""
    if allows_nothing(node):
        return []
    if not isinstance(node, dict):
        return [{}]
    if not any(keyword in node for keyword in _COMBINERS):
        return [node]
    if id(node) in trail:
        return []
    if id(node) not in known:
        trail = (*trail, id(node))
        factors = [[part] for part in node.get("allOf", ())]
        factors += [node[keyword] for keyword in ("anyOf", "oneOf") if keyword in node]
        if isinstance(node.get("$ref"), str):
            factors.append([resolve(root, node["$ref"])])
        flat = [{keyword: item for keyword, item in node.items() if keyword not in _COMBINERS}]
        for factor in factors:
            options = [branch for option in factor for branch in branches(root, option, trail, known)]
            flat = [_merge(left, right) for left in flat for right in options][:_MAX_FORMS]
        known[id(node)] = flat
    return known[id(node)]


def _merge(left: Schema, right: Schema) -> Schema:
    merged = right | left
    for keyword in left.keys() & right.keys():
        ours, theirs = left[keyword], right[keyword]
        if keyword == "properties":
            merged[keyword] = (
                theirs | ours | {key: {"allOf": [ours[key], theirs[key]]} for key in ours if key in theirs}
            )
        elif keyword == "required":
            merged[keyword] = list(dict.fromkeys([*ours, *theirs]))
        elif keyword == "type":
            merged[keyword] = [name for name in TYPES if name in types_of(left) & types_of(right)]
        elif keyword == "enum":
            merged[keyword] = [member for member in ours if member in theirs]
        elif keyword in ("items", "additionalProperties"):
            merged[keyword] = False if False in (ours, theirs) else {"allOf": [ours, theirs]}
    return merged


def members_of(branch: Schema) -> list[Json] | None:
    return [branch["const"]] if "const" in branch else branch.get("enum")


def types_of(branch: Schema) -> frozenset[str]:
    """The types that an alternative allows. `number` includes `integer`."""
    declared = branch.get("type")
    if declared is None:
        listed = members_of(branch)
        declared = TYPES if listed is None else [type_of(member) for member in listed]
    names = frozenset([declared] if isinstance(declared, str) else declared)
    return names | {"integer"} if "number" in names else names


def child_of(branch: Schema, part: str | int) -> Json:
    """The schema of one key or item: False where it is forbidden, True where anything is allowed."""
    if isinstance(part, int):
        items = branch.get("items", True)
        prefix = items if isinstance(items, list) else branch.get("prefixItems", ())
        if 0 <= part < len(prefix):
            return prefix[part]
        return branch.get("additionalItems", True) if isinstance(items, list) else items
    if part in branch.get("properties", ()):
        return branch["properties"][part]
    for pattern, schema in branch.get("patternProperties", {}).items():
        # The validator's regex engine is used, not `re`: it knows \p{L} and limits its backtracking.
        if keyword_validator("pattern", pattern).is_valid(part):
            return schema
    return branch.get("additionalProperties", branch.get("unevaluatedProperties", True))
