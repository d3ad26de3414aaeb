"""Rules: a project's own repairs, run on the value before it is validated."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self, TypeAlias

from pydantic import Field, field_validator, model_serializer, model_validator

from workbench.core.config_model import Data, Number, Part, Text, read_part
from workbench.core.values import Json, Location, dump, same, shorten
from workbench.errors import RecipeError
from workbench.pipeline.expressions import read_expression
from workbench.pipeline.jsonpath import read_path, sole_name
from workbench.pipeline.records import Change, Fidelity
from workbench.pipeline.rules.actions import apply_rule
from workbench.pipeline.rules.stale import stale_rules

Action: TypeAlias = Literal["default", "set", "copy", "rename", "map", "drop", "clamp", "compute"]
Applied: TypeAlias = tuple[Json, tuple[Change, ...]]

_SETTINGS: dict[Action, tuple[str, ...]] = {
    "default": ("value",),
    "set": ("value",),
    "copy": ("source",),
    "rename": ("to",),
    "map": ("values",),
    "drop": (),
    "clamp": ("minimum", "maximum"),
    "compute": ("expression",),
}


class Rule(Part):
    action: Action
    path: str
    because: Text  # The convention that the rule relies on.
    value: Data = None  # default, set.
    # copy: a key, found in the nearest enclosing object, or a path such as `$.blocks[*].timeframe`.
    source: Text | None = None
    to: str | None = None  # rename.
    values: dict[str, Data] | None = Field(default=None, min_length=1)  # map.
    minimum: Number | None = None  # clamp.
    maximum: Number | None = None
    expression: str | None = None  # compute: CEL.

    @field_validator("path")
    @classmethod
    def _readable_path(cls, path: str) -> str:
        if not read_path(path).segments:
            raise ValueError("A rule cannot act on the whole value. Name a place in it, such as $.total.")
        return path

    @field_validator("source")
    @classmethod
    def _readable_source(cls, source: str | None) -> str | None:
        if source and source.startswith("$") and not read_path(source).tail:
            raise ValueError("The source must be a key, or a path that ends in one: $.blocks[*].timeframe.")
        return source

    @field_validator("expression")
    @classmethod
    def _readable_expression(cls, expression: str | None) -> str | None:
        if expression is not None:
            read_expression(expression)
        return expression

    @model_validator(mode="after")
    def _suits_its_action(self) -> Self:
        wanted = _SETTINGS[self.action]
        given = {name for name in self.model_fields_set if name == "value" or getattr(self, name) is not None}
        if stray := sorted(given.difference(wanted, ("action", "path", "because"))):
            raise ValueError(f"A {self.action} rule takes no `{stray[0]}`. Remove it, or change the action.")
        if wanted and given.isdisjoint(wanted):
            raise ValueError(f"A {self.action} rule needs `{'` or `'.join(wanted)}`.")
        if self.minimum is not None and self.maximum is not None and self.minimum > self.maximum:
            raise ValueError("The minimum is above the maximum. Swap them.")
        if self.action == "default" and not read_path(self.path).tail:
            raise ValueError("A default's path must end in the key to add, such as $.lines[*].unit.")
        if self.action == "rename" and sole_name(read_path(self.path).segments[-1]) == self.to:
            raise ValueError("The path already ends in the new name. End it in the key that the model sends.")
        return self

    @model_serializer
    def _own_settings(self) -> dict[str, Any]:
        # `value: null` is a setting and not an absence, so it has to survive `exclude_defaults`.
        names = [n for n in _SETTINGS[self.action] if n == "value" or getattr(self, n) is not None]
        return {name: deepcopy(getattr(self, name)) for name in ("action", "path", *names, "because")}

    @property
    def label(self) -> str:
        bounds = (("at least", self.minimum), ("at most", self.maximum))
        detail = {
            "default": f" to {shorten(dump(self.value), 40)}",
            "set": f" to {shorten(dump(self.value), 40)}",
            "copy": f" from {self.source}",
            "rename": f" to {self.to}",
            "clamp": " to "
            + " and ".join(f"{words} {bound}" for words, bound in bounds if bound is not None),
            "compute": f" as {shorten(self.expression or '', 40)}",
        }
        return f"{self.action} {self.path}{detail.get(self.action, '')}"


@dataclass(frozen=True, slots=True, kw_only=True)
class PreparedRule:
    name: str
    because: str
    apply: Callable[[Json], Applied]  # Never mutates its argument.


def prepare_rule(rule: Rule | Mapping[str, Any] | Callable[[Json], Json]) -> PreparedRule:
    if callable(rule):
        name = getattr(rule, "__name__", type(rule).__name__)
        because = (rule.__doc__ or "").strip().partition("\n")[0] or f"The function {name} changed it."
        return PreparedRule(name=name, because=because, apply=partial(_apply_function, rule, name, because))
    declared = read_part(Rule, rule)
    return PreparedRule(name=declared.label, because=declared.because, apply=partial(apply_rule, declared))


def stale_warnings(rules: Iterable[object], schema: dict[str, Any] | None) -> tuple[str, ...]:
    """Where the schema no longer agrees with a rule. Functions cannot be looked into, and are skipped."""
    declared = [read_part(Rule, rule) for rule in rules if not callable(rule)]
    return tuple(stale_rules(declared, schema).values())


def _apply_function(function: Callable[[Json], Json], name: str, because: str, value: Json) -> Applied:
    draft = deepcopy(value)
    try:
        returned = function(draft)
    except (AttributeError, LookupError, TypeError, ValueError):
        # Rules run before validation, so the value may have any shape. Validation will say what is wrong.
        logging.getLogger("workbench").info("The rule %s did not apply.", name, exc_info=True)
        return value, ()
    result = draft if returned is None else returned
    try:
        changes = tuple(
            Change("rules", "function", because, fidelity, before, after, location=location)
            for location, fidelity, before, after in _differences(value, result, ())
        )
    except TypeError as error:
        raise RecipeError(f"The rule {name} must return JSON data: {error}.") from None
    return (result, changes) if changes else (value, ())


def _differences(old: Json, new: Json, place: Location) -> Iterator[tuple[Location, Fidelity, str, str]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            if key not in new:
                yield (*place, key), "dropped", dump(old[key]), ""
            elif key not in old:
                yield (*place, key), "supplied", "", dump(new[key])
            else:
                yield from _differences(old[key], new[key], (*place, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            yield from _differences(before, after, (*place, index))
    elif not same(old, new):
        shorter = isinstance(old, list) and isinstance(new, list) and len(new) < len(old)
        yield place, "dropped" if shorter else "supplied", dump(old), dump(new)
