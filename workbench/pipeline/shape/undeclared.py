"""Finds keys that the schema does not declare, in a value that may be valid all the same.

Where every field is optional, `{"Genre": "travel"}` and `{"error": "..."}` are valid, and the user's code
finds nothing in them. Such a value must be repaired or rejected like an invalid one.
"""

import re
from collections import Counter
from typing import NamedTuple

from rapidfuzz.distance import OSA

from workbench.core.values import Json, Location, dump, json_path, shorten
from workbench.core.words import fold
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.records import Problem
from workbench.pipeline.shape.wrappers import envelope_contents
from workbench.schema.index import Choice, Form, Outline

_ALLOW_OTHER_KEYS = ("additionalProperties", "unevaluatedProperties", "patternProperties", "propertyNames")
_KEY_MARKS = f":： *`\"'{lex.INVISIBLE}"  # Left around a key by another notation, as in "title:".
_DEBRIS = re.compile(r"[^\w -]++| (?=\d)|arg_key|arg_value|[ĠĊ]|(?<=[a-z])[一-鿿]|[一-鿿](?=[a-z])")
_MIN_MISTYPED = 5  # Shorter names that differ in one letter are often different words: date and rate.


def expects_declared_keys(form: Form) -> bool:
    """Whether it declares keys, and does not say outright that others are allowed."""
    return bool(form.schema.get("properties")) and all(
        form.schema.get(key, False) is False for key in _ALLOW_OTHER_KEYS
    )


def respellings(value: dict[str, Json], form: Form) -> dict[str, str]:
    """Map misspelled keys to declared ones, where the declared key is absent and has only one match."""
    undeclared = value.keys() - form.properties.keys() if form.properties else ()
    claims = {
        key: target
        for key in undeclared
        if (target := form.spellings.get(fold(key.strip(_KEY_MARKS)))) and target not in value
    }
    rivals = Counter(claims.values()) if claims else {}
    return {key: target for key, target in claims.items() if rivals[target] == 1}


def _garbled_key(value: dict[str, Json], form: Form) -> tuple[str, str] | None:
    """An undeclared key such as `limit</arg_key>` or `limti`, and the absent field that it may stand for."""
    absent = {fold(name): name for name in form.properties if name not in value}
    for key in value if absent else ():
        if key in form.properties:
            continue
        pieces = {fold(piece) for piece in _DEBRIS.split(key)}
        for folded, name in absent.items():
            if folded in pieces or _is_mistyped(fold(key), folded):
                return key, name
    return None


def _is_mistyped(key: str, name: str) -> bool:
    if len(name) < _MIN_MISTYPED or not (key.isalpha() and name.isalpha()):
        return False
    return key == name * 2 or OSA.distance(key, name, score_cutoff=1) <= 1


def _has_only_extra_keys(value: dict[str, Json], form: Form) -> bool:
    """Whether the undeclared keys are just additions to an answer, which no repair would touch."""
    if form.properties.keys().isdisjoint(value):
        return False
    return not (respellings(value, form) or _garbled_key(value, form) or envelope_contents(value))


class _Watched(NamedTuple):
    """What to look at for one place in the schema."""

    declared: frozenset[str] | None  # None where any key is expected.
    fields: dict[str, Choice]  # Those that may hold objects with declared keys.
    items: Choice | None
    only_form: Form | None  # None where the schema has several alternatives for an object.


class UndeclaredKeys:
    """Runs on every valid reply, so it visits only the places where the schema declares keys."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._plans: dict[Choice | None, _Watched] = {}  # None stands for the root.

    def any_in(self, value: Json, choice: Choice | None = None) -> bool:
        """Whether the value has an undeclared key that may call for a repair or a rejection."""
        declared, fields, items, form = self._plans.get(choice) or self._plan(choice)
        if type(value) is dict:
            has_others = declared is not None and not declared.issuperset(value)
            if has_others and not (form and _has_only_extra_keys(value, form)):
                return True
            for key in fields:
                if value.get(key) and self.any_in(value[key], fields[key]):
                    return True
        elif items and type(value) is list:
            declared, fields, deeper, _ = self._plans.get(items) or self._plan(items)
            flat = frozenset() if declared is None or fields or deeper else declared
            for item in value:
                if not (type(item) is dict and flat.issuperset(item)) and self.any_in(item, items):
                    return True
        return False

    def lost_value(self, value: Json, choice: Choice | None = None, place: Location = ()) -> Problem | None:
        """The first non-empty object that has none of the keys declared for it, or a garbled one."""
        declared, fields, items, form = self._plans.get(choice) or self._plan(choice)
        children: list[tuple[str | int, Choice]] = []
        if isinstance(value, dict):
            if declared is not None and not declared.issuperset(value):
                if declared.isdisjoint(value):
                    return unrelated(place)
                if form and (garbled := _garbled_key(value, form)):
                    return _under_garbled_key(place, *garbled)
            children = [(key, field) for key, field in fields.items() if key in value]
        elif items and isinstance(value, list):
            children = [(index, items) for index in range(len(value))]
        for part, child in children:
            if problem := self.lost_value(value[part], child, (*place, part)):
                return problem
        return None

    def _plan(self, place: Choice | None) -> _Watched:
        choice = place or self._outline.root
        objects = [form for form in choice.forms if "object" in form.types]
        declared = None
        if objects and all(map(expects_declared_keys, objects)):
            declared = frozenset(key for form in objects for key in _keys(form))
        by_key: dict[str, list[Choice]] = {}
        for form in objects:
            for key, field in form.fields.items():
                by_key.setdefault(key, []).append(field)
        fields = {key: inner for key, options in by_key.items() if (inner := self._any_of(options))}
        lists = [form for form in choice.forms if "array" in form.types]
        uniform = all(
            isinstance(form.schema.get("items"), dict) and "prefixItems" not in form.schema for form in lists
        )
        items = self._any_of([form.child(0) for form in lists]) if uniform else None
        plan = self._plans[place] = _Watched(
            declared, fields, items, objects[0] if len(objects) == 1 else None
        )
        return plan

    def _any_of(self, options: list[Choice]) -> Choice | None:
        """One choice for several alternatives. None if none of them can hold an object with declared keys."""
        forms = [form for option in options for form in option.forms]
        if not any(form.properties or _lists_containers(form) for form in forms):
            return None
        return (
            options[0] if len(options) == 1 else Choice(self._outline, None, tuple(dict.fromkeys(forms)), ())
        )


def _lists_containers(form: Form) -> bool:
    return "items" in form.schema and any(
        item.properties or "items" in item.schema for item in form.child(0).forms
    )


def _keys(form: Form) -> list[str]:
    """The declared keys, with those that only a condition declares."""
    conditional = [
        form.schema.get("then"),
        form.schema.get("else"),
        *form.schema.get("dependentSchemas", {}).values(),
    ]
    extra = [other for node in conditional if node for other in form.outline.choice(node).forms]
    return [key for one in (form, *extra) for key in one.properties]


def unrelated(location: Location) -> Problem:
    return Problem(
        cause="no_answer",
        message=f"{json_path(location) if location else 'The object'} has none of the schema's fields.",
        remedy="Reply with a value that uses the schema's field names.",
        location=location,
    )


def _under_garbled_key(place: Location, key: str, field: str) -> Problem:
    return Problem(
        cause="no_answer",
        message=f"The key {shorten(dump(key))} may be meant for {dump(field)}, whose value would be lost.",
        remedy="Write each key exactly as the schema does.",
        location=(*place, key),
    )
