"""A schema in the form that shape repair and the choice of candidates ask questions of."""

from dataclasses import dataclass
from functools import cached_property

from workbench.core.values import Json
from workbench.core.words import fold
from workbench.schema.compiled import TYPES, Schema, branches, child, members, types

_PYTHON_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "null": type(None)}


@dataclass(frozen=True, eq=False)
class Form:
    """One flat alternative of a schema."""

    outline: "Outline"
    schema: Schema

    @cached_property
    def types(self) -> frozenset[str]:
        return types(self.schema)

    @cached_property
    def members(self) -> list[Json] | None:
        return members(self.schema)

    @cached_property
    def properties(self) -> dict[str, Json]:
        return dict.fromkeys(self.schema.get("required", ()), True) | dict(self.schema.get("properties", {}))

    @cached_property
    def required(self) -> frozenset[str]:
        return frozenset(self.schema.get("required", ()))

    @cached_property
    def spellings(self) -> dict[str, str | None]:
        """The declared key for each folded spelling; None where two keys share one."""
        found: dict[str, str | None] = {}
        for key in self.properties:
            found[fold(key)] = None if fold(key) in found else key
        return found

    @cached_property
    def only_list(self) -> str | None:
        """The name of the only property, where that is a list."""
        if len(self.properties) != 1 or "object" not in self.types:
            return None
        (key,) = self.properties
        return key if self.child(key).asks_for("array") else None

    def child(self, part: str | int) -> "Choice":
        return self.outline.choice(child(self.schema, part))


@dataclass(frozen=True, eq=False)
class Choice:
    """The alternatives at one place in a schema. With none, the place is forbidden."""

    forms: tuple[Form, ...]

    @cached_property
    def free(self) -> frozenset[type]:
        """The Python types of the scalars that need no second look here."""
        names = {name for form in self.forms if form.members is None for name in form.types}
        return frozenset(_PYTHON_TYPES[name] for name in names & _PYTHON_TYPES.keys())

    @cached_property
    def anything(self) -> bool:
        return any(not form.schema for form in self.forms)

    @cached_property
    def keys(self) -> frozenset[str]:
        """The folded spellings of the keys that are declared here."""
        return frozenset(spelling for form in self.forms for spelling in form.spellings)

    def admits(self, name: str) -> bool:
        return any(name in form.types for form in self.forms)

    def asks_for(self, name: str) -> bool:
        """Whether the type is named, rather than merely not ruled out."""
        return any(
            name in form.types and (len(form.types) < len(TYPES) or _implies(form, name))
            for form in self.forms
        )

    def resembles(self, value: Json) -> bool:
        """Whether an object has anything to do with this place: one declared key, where any are declared."""
        return bool(value) and (not self.keys or any(fold(key) in self.keys for key in value))


def _implies(form: Form, name: str) -> bool:
    keywords = {"object": ("properties", "required"), "array": ("items", "prefixItems")}.get(name, ())
    return any(keyword in form.schema for keyword in keywords)


class Outline:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._choices: dict[int, tuple[Json, Choice]] = {}  # Holding each node keeps its id its own.

    def choice(self, node: Json) -> Choice:
        if (known := self._choices.get(id(node))) is None:
            forms = tuple(Form(self, branch) for branch in branches(self.schema, node))
            known = self._choices[id(node)] = node, Choice(forms)
        return known[1]

    @cached_property
    def root(self) -> Choice:
        return self.choice(self.schema)

    @cached_property
    def keys(self) -> frozenset[str]:
        """The keys by which an answer is known: the root's, or for a list its items'."""
        items = (form.child(0).keys for form in self.root.forms if "array" in form.types)
        return self.root.keys.union(*items)

    @cached_property
    def takes_list(self) -> bool:
        return self.root.asks_for("array") or any(form.only_list for form in self.root.forms)
