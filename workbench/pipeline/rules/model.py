"""A rule as data: its actions, their settings, and what makes it well formed."""

import math
import re
from copy import deepcopy
from functools import lru_cache
from typing import Annotated, Any, Literal, Self, TypeAlias

import regex
from pydantic import Field, field_validator, model_serializer, model_validator

from workbench.core.config_model import Data, Number, Part, Text, checked_by
from workbench.core.values import dump, shorten
from workbench.core.written_values import DateOrder, currency_spellings, find_locale
from workbench.pipeline.expressions import Cel
from workbench.pipeline.jsonpath import read_path, sole_name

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
