"""A rule as data: its settings, what makes it well formed, and where it contradicts a schema."""

import math
import re
from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from typing import Annotated, Any, Literal, Self, TypeAlias

import regex
from jsonpath_rfc9535.selectors import FilterSelector
from pydantic import Field, field_validator, model_serializer, model_validator

from workbench.core.config_model import Data, Number, Part, Text, checked_by
from workbench.core.values import dump, same, shorten
from workbench.core.written_values import DateOrder, currency_spellings, find_locale
from workbench.pipeline.expressions import Cel
from workbench.pipeline.jsonpath import descends, read_path, select_in_schema, sole_name
from workbench.schema.compiled import Schema
from workbench.schema.index import Choice, Form, Outline, forms_below, forms_of

MAX_KEYWORDS = 200
_MAX_PATTERN = 400
_MAX_REPEATS = 100_000  # The product of all {n} counts. Compiling takes memory in step with it.

Action: TypeAlias = Literal[
    "default",
    "set",
    "copy",
    "rename",
    "map",
    "drop",
    "clamp",
    "compute",
    "date",
    "number",
    "money",
    "extract",
    "drop_ungrounded",
    "keywords",
]

_SETTINGS: dict[Action, tuple[str, ...]] = {
    "default": ("value",),
    "set": ("value",),
    "copy": ("source",),
    "rename": ("to",),
    "map": ("values",),
    "drop": (),
    "clamp": ("minimum", "maximum"),
    "compute": ("expression",),
    "date": ("order", "locale"),
    "number": ("locale",),
    "money": ("locale", "currency"),
    "extract": ("pattern",),
    "drop_ungrounded": (),
    "keywords": ("keywords",),
}
_REQUIRED: dict[Action, tuple[str, ...]] = {"date": ("order",), "money": ("locale", "currency")}


@lru_cache(maxsize=256)
def read_pattern(pattern: str) -> "regex.Pattern[str]":
    """Raises ValueError for a pattern that cannot be used."""
    counts = (max(int(digits[:7]), 1) for digits in re.findall(r"\{\s*(\d+)", pattern))
    if len(pattern) > _MAX_PATTERN or math.prod(counts) > _MAX_REPEATS:
        raise ValueError("The pattern is too large. Shorten it, or write + in place of large counts.")
    try:
        compiled = regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"{shorten(pattern)!r} is not a valid regular expression: {error}.") from None
    if compiled.groups > 1:
        raise ValueError("The pattern has several groups. Keep one for the value, and write others as (?:…).")
    return compiled


class Rule(Part):
    action: Action
    path: str
    because: Text  # Why the change is right. It is shown in the trace.
    value: Data = None  # For `default` and `set`.
    # For `copy`: a key, found in the nearest enclosing object, or a path such as `$.blocks[*].timeframe`.
    source: Text | None = None
    to: str | None = None  # For `rename`.
    values: dict[str, Data] | None = Field(default=None, min_length=1)  # For `map`.
    minimum: Number | None = None  # For `clamp`, as is `maximum`.
    maximum: Number | None = None
    expression: Cel | None = None  # For `compute`, in CEL.
    order: DateOrder | None = None  # For `date`: how to read one such as 03/04/2026.
    locale: Annotated[str, checked_by(find_locale)] | None = None  # For `date`, `number` and `money`.
    currency: Annotated[str, checked_by(lambda code: currency_spellings(code, "en"))] | None = None
    pattern: Annotated[str, checked_by(read_pattern)] | None = None  # For `extract`.
    keywords: list[Text] | None = Field(default=None, min_length=1, max_length=MAX_KEYWORDS)

    @field_validator("path")
    @classmethod
    def _check_path(cls, path: str) -> str:
        if not read_path(path).segments:
            raise ValueError("A rule cannot act on the whole value. Name a place in it, such as $.total.")
        return path

    @field_validator("source")
    @classmethod
    def _check_source(cls, source: str | None) -> str | None:
        if source and source.startswith("$") and not read_path(source).tail:
            raise ValueError("The source must be a key, or a path that ends in one: $.blocks[*].timeframe.")
        return source

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        wanted = _SETTINGS[self.action]
        given = {name for name in self.model_fields_set if name == "value" or getattr(self, name) is not None}
        if unused := sorted(given.difference(wanted, ("action", "path", "because"))):
            raise ValueError(f"A {self.action} rule takes no `{unused[0]}`. Remove it, or change the action.")
        if missing := [name for name in _REQUIRED.get(self.action, ()) if name not in given]:
            raise ValueError(f"A {self.action} rule needs `{missing[0]}`.")
        if wanted and given.isdisjoint(wanted):
            raise ValueError(f"A {self.action} rule needs `{'` or `'.join(wanted)}`.")
        if self.minimum is not None and self.maximum is not None and self.minimum > self.maximum:
            raise ValueError("The minimum is above the maximum. Swap them.")
        if self.action == "default" and not read_path(self.path).tail:
            raise ValueError("A default's path must end in the key to add, such as $.lines[*].unit.")
        if self.action == "keywords" and not read_path(self.path).tail:
            raise ValueError("A keywords rule's path must end in the key to write, such as $.colour.")
        if self.action == "rename" and sole_name(read_path(self.path).segments[-1]) == self.to:
            raise ValueError("The path ends in the new name. It must end in the key that the model sends.")
        return self

    @model_serializer
    def _serialize(self) -> dict[str, Any]:
        # `value: null` means "write null", so it must be kept even when dumping with `exclude_defaults`.
        names = [n for n in _SETTINGS[self.action] if n == "value" or getattr(self, n) is not None]
        return {name: deepcopy(getattr(self, name)) for name in ("action", "path", *names, "because")}

    @property
    def needs_input(self) -> bool:
        return self.action in ("drop_ungrounded", "keywords")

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
            "date": f" written as {self.order}",
            "number": f" written as in {self.locale}",
            "money": f" in {self.currency}",
            "extract": f" by {shorten(self.pattern or '', 40)}",
        }
        return f"{self.action} {self.path}{detail.get(self.action, '')}"


def stale_rules(rules: Sequence[Rule], schema: Schema | None) -> dict[int, str]:
    """A warning for each rule that contradicts the schema, by the rule's position."""
    outline = Outline(schema or {})
    return {
        index: f'The rule "{rule.label}" may be stale: {reason}.'
        for index, rule in enumerate(rules)
        if schema is not None and (reason := _contradiction(rule, outline, rules[index + 1 :]))
    }


def _contradiction(rule: Rule, outline: Outline, later: Sequence[Rule]) -> str | None:
    """How the rule contradicts the schema, or None. Free-form parts of a schema contradict nothing."""
    segments = read_path(rule.path).segments
    key = sole_name(segments[-1])
    renamed = {sole_name(read_path(r.path).segments[-1]) for r in later if r.action in ("rename", "drop")}
    if renamed.intersection(map(sole_name, segments)) - {None} or rule.to in renamed - {None}:
        return None  # A later rule renames or drops this key, so the schema need not have it.
    places = select_in_schema(segments[:-1], outline)
    if places is None:
        return None
    parents = forms_below(places) if descends(segments[-1]) else forms_of(places)
    if not parents:
        return "the schema has no such place"
    targets = [child for form in parents for child in form.children(key)]
    free_form = any(form.is_free_form for form in parents)
    # A filter may skip exactly the places where the rule would be wrong.
    filtered = any(isinstance(s, FilterSelector) for segment in segments for s in segment.selectors)
    if rule.action == "drop":
        required = any(key in form.required for form in parents)
        return f"the schema requires {key}" if required and not filtered else None
    if rule.action == "rename":
        if not filtered and any(
            {key, rule.to} <= form.schema.get("properties", {}).keys() for form in parents
        ):
            return f"the schema has a field {key} of its own there"
        known = free_form or any(form.children(rule.to) for form in parents)
        return None if known else f"the schema has no field {rule.to} there"
    if not forms_of(targets):
        return None if free_form else f"the schema has no {f'field {key}' if key else 'such place'}"
    return _against_targets(rule, outline, targets, filtered)


def _against_targets(rule: Rule, outline: Outline, targets: list[Choice], filtered: bool) -> str | None:
    forms = forms_of(targets)
    written = [rule.value] if rule.action in ("default", "set") else list((rule.values or {}).values())
    written += rule.keywords or ()
    if written and (validator := outline.compile_part({"anyOf": [form.schema for form in forms]})):
        for value in written:
            if not validator.is_valid(value):
                return f"the schema does not accept {shorten(dump(value))} there"
    listed = [member for form in forms for member in form.members or ()]
    if rule.action == "default" and not filtered:
        defaults = [default for target in targets for default in target.defaults]
        if defaults and not any(same(default, rule.value) for default in defaults):
            return f"the schema's default is {shorten(dump(defaults[0]))}"
    elif rule.action == "set" and not filtered:
        if others := [member for member in listed if not same(member, rule.value)]:
            return f"the schema also allows {shorten(dump(others[0]))}, which it would overwrite"
    elif rule.action == "map" and not filtered:
        if valid := [old for old, new in (rule.values or {}).items() if old in listed and old != new]:
            return f"the schema allows {shorten(dump(valid[0]))}, which it would replace"
    elif rule.action == "clamp":
        return _against_bounds(rule, forms)
    elif rule.action == "copy" and rule.source:
        source = read_path(rule.source if rule.source[0] == "$" else f"$..[{dump(rule.source)}]")
        if select_in_schema(source.segments, outline) == []:
            return f"the schema has no {rule.source} to copy from"
    return None


def _against_bounds(rule: Rule, forms: list[Form]) -> str | None:
    numeric = [form.schema for form in forms if "integer" in form.types]
    if not numeric:
        return "the schema has no number there"
    for name, widest, unbounded in (("minimum", min, -math.inf), ("maximum", max, math.inf)):
        bound = widest(node.get(name, unbounded) for node in numeric)
        if bound != unbounded and getattr(rule, name) not in (None, bound):
            return f"the schema's {name} is {bound}"
    return None
