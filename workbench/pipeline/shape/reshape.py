"""Schema-guided repair of a value's shape. The schema never supplies a value, such as a default.

Repairs are local and best-effort: what cannot be fixed is counted and left for rules and validation.
"""

import math
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import NamedTuple

from workbench.core.values import Json, Location, dump, same
from workbench.core.words import fold
from workbench.pipeline.catalogue import OPT_INS, RepairOptions
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing.decoding import read_encoded
from workbench.pipeline.parsing.edits import Reading, ReadOptions, StepBudget
from workbench.pipeline.parsing.lexicon import NUMBER
from workbench.pipeline.parsing.prose import separate_prose
from workbench.pipeline.parsing.scalars import GROUPED_NUMBER
from workbench.pipeline.parsing.scan import scan
from workbench.pipeline.record_fields import mark_fields
from workbench.pipeline.records import Change, Fidelity
from workbench.pipeline.shape.undeclared import expects_declared_keys, respellings
from workbench.pipeline.shape.wrappers import (
    THOUGHT_KEYS,
    envelope_contents,
    is_filled_schema,
    is_plain_label,
    wrapped,
)
from workbench.schema.compiled import type_of
from workbench.schema.index import Choice, Form, Outline

_WRONG_TYPE = 1000  # Outweighs any number of mismatches inside a value of the right type.
_FLOATS = re.compile(rf"{lex.STRING}|(-?[0-9]++(?=[.eE])[0-9.eE+-]++)", re.DOTALL)
_ABSENT = object()

_NUMBER = re.compile(NUMBER)
_GROUPED = re.compile(GROUPED_NUMBER)
# As in a month, an hour or a longitude. A longer integer may be octal, or a code whose zeros matter.
_ZERO_PADDED = re.compile(r"-?0(?:[0-9]|[0-9]{1,2}\.[0-9]++)")
_AROUND_A_MEMBER = f"{lex.QUOTES}`* \n"
_BOOLEANS = {"true": True, "false": False}
_BOOLEAN_WORDS = {"yes": True, "no": False}
_MAX_DIGITS = 400


class Reshaping(NamedTuple):
    """A change that holds values, not JSON text. The text is built only if the trace's changes are read."""

    kind: str
    reason: str
    location: Location
    before: Json
    after: Json
    fidelity: Fidelity = "reinterpreted"

    def as_change(self) -> Change:
        before, after = ("" if value is _ABSENT else dump(value) for value in (self.before, self.after))
        return Change("shape", self.kind, self.reason, self.fidelity, before, after, None, self.location)


class Shaped(NamedTuple):
    value: Json
    changes: list[Reshaping]
    mismatches: int = 0  # How many types, keys and enum values still do not fit.


def shape(value: Json, source: str, outline: Outline, options: RepairOptions, budget: StepBudget) -> Shaped:
    """`source` is the JSON text of `value`."""
    shaper = _Shaper(source, options, budget)
    if shaper.may("wrappers") and (opened := shaper.opened(value, outline)):
        inside = shaper.at(opened[-1].after, outline.root, ())
        return Shaped(inside.value, [*opened, *inside.changes], inside.mismatches)
    whole = shaper.at(value, outline.root, ())
    may_be_wrapped = whole.mismatches or whole.changes or is_filled_schema(value, outline)
    if not may_be_wrapped or not shaper.may("wrappers"):
        return whole
    decoding = shaper.decoded(value, ()) if isinstance(value, str) else None
    outer = decoding.after if decoding else value
    if not (inner := wrapped(outer, outline)):
        return whole
    label, content = inner
    if isinstance(content, dict) and content.keys() == {label}:
        content = content[label]
    unwrapped = shaper.at(content, outline.root, ())
    if not outline.root.asks_for(type_of(unwrapped.value)):
        return whole  # A schema with no `type` accepts any scalar, but that is no reason to unwrap one.
    if isinstance(unwrapped.value, dict) and not outline.root.resembles(unwrapped.value):
        return whole
    if isinstance(content, list) and isinstance(unwrapped.value, dict) and not is_plain_label(label):
        return whole  # `{"allergies": [...]}` is another list, not `{"facts": [...]}` in a wrapper.
    # In a filled-in schema, the outer `title` is the schema's own if the answer has another.
    is_filled = is_filled_schema(outer, outline) and outline.keys.intersection(outer) <= content.keys()
    if unwrapped.mismatches < whole.mismatches or is_filled:
        reason = f"The value was wrapped in {dump(label) if label else 'a list'}"
        steps = [decoding, Reshaping("wrappers", reason, (), outer, content, "lossless")]
        return Shaped(unwrapped.value, [*filter(None, steps), *unwrapped.changes], unwrapped.mismatches)
    kept_its_type = type(whole.value) is type(outer)
    if whole.mismatches or unwrapped.mismatches or kept_its_type or same(whole.value, unwrapped.value):
        return whole
    return Shaped(value, [], _WRONG_TYPE)  # Ambiguous: it fits both wrapped and unwrapped.


class _Shaper:
    def __init__(self, source: str, options: RepairOptions, budget: StepBudget) -> None:
        self.options, self.budget = options, budget
        self.unread = [source]
        self.floats: dict[float, set[str]] = {}
        # A cache of results. Without it, a recursive union takes twice as long with every level.
        self.known: dict[tuple[Choice, int, Location], tuple[Json, Shaped]] = {}

    def may(self, kind: str) -> bool:
        return kind in self.options.allow if kind in OPT_INS else kind not in self.options.off

    def spelling(self, number: float) -> str | None:
        while self.unread:
            for written in filter(None, _FLOATS.findall(self.unread.pop())):
                self.floats.setdefault(float(written), set()).add(written)
        spellings = self.floats.get(number, set())
        return next(iter(spellings)) if len(spellings) == 1 else None

    def at(self, value: Json, choice: Choice, place: Location) -> Shaped:
        if type(value) in choice.free or choice.anything:
            return Shaped(value, [])
        self.budget.spend(len(choice.forms))
        if len(choice.forms) == 1:
            return self._as(value, choice.forms[0], place)
        if known := self.known.get(key := (choice, id(value), place)):
            return known[1]
        results = []
        for form in choice.forms:  # A loop, not a comprehension: 200 levels must fit Python's stack.
            results.append(self._as(value, form, place))
        best = min(results, key=_cost, default=Shaped(value, [], _WRONG_TYPE))
        if best.changes and any(
            _cost(other) == _cost(best) and not same(other.value, best.value) for other in results
        ):
            best = Shaped(value, [], best.mismatches + 1)  # Ambiguous: two alternatives fit equally.
        self.known[key] = value, best
        return best

    def _as(self, value: Json, form: Form, place: Location) -> Shaped:
        if self.may("wrappers") and (change := _renested(value, form, place)):
            inner = self._as(change.after, form, place)
            if not inner.mismatches:
                return Shaped(inner.value, [change, *inner.changes])
        if type_of(value) in form.types:
            if isinstance(value, dict):
                return self._object(value, form, place)
            if isinstance(value, list):
                return self._list(value, form, place)
            if _is_member(value, form):
                return Shaped(value, [])
        if not isinstance(value, dict | list):
            for retyped in _conversions(value, form, self.spelling):
                if self.may(retyped.kind) and _is_member(retyped.value, form):
                    self.budget.spend()
                    return Shaped(
                        retyped.value, [Reshaping(retyped.kind, retyped.reason, place, value, retyped.value)]
                    )
        if change := self._container_for(value, form, place):
            inner = self._as(change.after, form, place)
            if inner.mismatches < _WRONG_TYPE:
                return Shaped(inner.value, [change, *inner.changes], inner.mismatches)
        if type_of(value) not in form.types:
            return Shaped(value, [], _WRONG_TYPE)
        # A wrong constant usually means another alternative of a union, so it counts as ten mismatches.
        return Shaped(value, [], 10 if len(form.members or ()) == 1 else 1)

    def decoded(self, text: str, place: Location, *, among_prose: Outline | None = None) -> Reshaping | None:
        """With `among_prose`, which is the schema of the whole answer, sentences may surround the value."""
        if not self.may("encoded"):
            return None
        reading = read_encoded(text, self.budget, tolerant=self.may("syntax"))
        if not reading and among_prose and self.may("extract") and self.may("syntax"):
            reading = _only_value(text, among_prose, self.budget)
        if not reading:
            return None
        self.unread.append(reading.json)
        return Reshaping(
            "encoded", "The value was encoded as a JSON string", place, text, reading.value, "lossless"
        )

    def opened(self, value: Json, outline: Outline) -> list[Reshaping]:
        """The changes that take the answer out of a tool call or content blocks, if it is in one."""
        if not isinstance(value, dict | list) or not (found := envelope_contents(value)):
            return []
        records = value if isinstance(value, list) else [value]
        if not outline.keys or all(fold(key) in outline.keys for record in records for key in record):
            return []  # The schema may describe the envelope itself.
        if any(fold(key) in THOUGHT_KEYS & outline.keys for record in records for key in record):
            return []  # The thought is a field of the answer, and would be lost.
        if len(found.calls) == 1 and not any("{" in text for text in found.texts):
            content, reason = found.calls[0][1], "The value was the arguments of a tool call"
        elif not found.calls and len(found.texts) == 1:
            content, reason = found.texts[0], "The value was the text of a content block"
        else:
            return []
        changes = [Reshaping("wrappers", reason, (), value, content, "lossless")]
        if isinstance(content, str) and (decoding := self.decoded(content, (), among_prose=outline)):
            changes.append(decoding)
        inner = changes[-1].after
        if isinstance(inner, list):
            return changes if outline.takes_list else []
        is_answer = isinstance(inner, dict) and (not inner or any(fold(key) in outline.keys for key in inner))
        return changes if is_answer else []

    def _container_for(self, value: Json, form: Form, place: Location) -> Reshaping | None:
        """Turn a value of the wrong type into the object or list that the schema wants, if possible."""
        wants_list = "array" in form.types
        if isinstance(value, str) and (wants_list or "object" in form.types):
            if decoding := self.decoded(value, place):
                return decoding
            takes_strings = wants_list and any("string" in item.types for item in form.child(0).forms)
            if takes_strings and value.strip()[:1] not in "[{" and self.may("string_for_list"):
                reason = "One string where the schema wants a list"
                return Reshaping("string_for_list", reason, place, value, [value])
        if not self.may("list_shape") or type_of(value) in form.types:
            return None
        if isinstance(value, list) and form.only_list:
            reason = "A bare list, for an object whose only property is that list"
            return Reshaping("list_shape", reason, place, value, {form.only_list: value})
        if not (isinstance(value, dict) and wants_list):
            return None
        items = form.child(0)
        if (listed := _as_list(value, items)) is not None:
            return Reshaping("list_shape", "A list written as an object", place, value, listed)
        if items.asks_for("object") and items.resembles(value) and not all(map(str.isdigit, value)):
            return Reshaping("list_shape", "One object where the schema wants a list", place, value, [value])
        return None

    def _list(self, value: list[Json], form: Form, place: Location) -> Shaped:
        uniform = "prefixItems" not in form.schema and not isinstance(form.schema.get("items"), list)
        choice = form.child(0)
        result, changes, mismatches = value.copy(), [], 0
        for index, item in enumerate(value):
            if not uniform:
                choice = form.child(index)
            if type(item) not in choice.free:
                result[index], item_changes, item_mismatches = self.at(item, choice, (*place, index))
                changes += item_changes
                mismatches += _within(item_mismatches)
        return Shaped(result if changes else value, changes, min(mismatches, _WRONG_TYPE - 1))

    def _object(self, value: dict[str, Json], form: Form, place: Location, *, respell: bool = True) -> Shaped:
        self.budget.spend(len(value) // 4)
        renames = respellings(value, form) if respell and self.may("key_spelling") else {}
        expects_declared = expects_declared_keys(form)
        if renames and not expects_declared and form.required <= value.keys():
            as_given = self._object(value, form, place, respell=False)
            if not as_given.changes and not as_given.mismatches:
                return as_given  # The other spellings are extra keys that the schema allows.
        result, changes, mismatches = {}, [], 0
        for given, item in value.items():
            key = renames.get(given, given)
            if key != given:
                changes.append(
                    Reshaping("key_spelling", "A key in another case or spelling", (*place, key), given, key)
                )
            choice = form.child(key)
            if type(item) in choice.free:
                result[key] = item
                continue
            shaped = self.at(item, choice, (*place, key))
            optional = key in form.properties and key not in form.required
            if item is None and shaped.mismatches and optional and self.may("null_optional"):
                reason = "Null for an optional field that is not nullable"
                changes.append(Reshaping("null_optional", reason, (*place, key), None, _ABSENT, "dropped"))
                continue
            result[key] = shaped.value
            changes += shaped.changes
            mismatches += _within(shaped.mismatches)
        mismatches += len(form.required - result.keys())
        if expects_declared and not form.required and result and form.properties.keys().isdisjoint(result):
            mismatches += 1
        return Shaped(result if changes else value, changes, min(mismatches, _WRONG_TYPE - 1))


def _renested(value: Json, form: Form, place: Location) -> Reshaping | None:
    """For a field or item that stands one level too deep, and for a bare member in place of the whole."""
    if not place:
        is_scalar = value is not None and not isinstance(value, dict | list)
        if not (is_scalar and len(form.fields) == 1 and all(field.members for field in form.fields.values())):
            return None
        reason = "A bare enum member, for an object whose only property is that enum"
        return Reshaping("wrappers", reason, place, value, dict.fromkeys(form.fields, value))
    if isinstance(value, dict) and len(value) == 1 and _repeats_its_name(next(iter(value)), form, place):
        return Reshaping(
            "wrappers", "A key inside itself", place, value, next(iter(value.values())), "lossless"
        )
    if isinstance(value, list) and len(value) == 1 and isinstance(item := value[0], dict | list):
        is_item = "array" in form.types and (isinstance(item, dict) or form.child(0).admits(item))
        if type_of(item) in form.types and not is_item:
            return Reshaping("wrappers", "The value was wrapped in a list", place, value, item, "lossless")
    return None


def _repeats_its_name(key: str, form: Form, place: Location) -> bool:
    """Whether the key only names its own place, as `output` does in `output`, and `stop` in `stops`."""
    if isinstance(place[-1], str):
        is_own_name = key == place[-1]
    else:
        is_own_name = len(place) > 1 and place[-2] == f"{key}s"
    if not is_own_name or key in form.properties:
        return False
    return "object" not in form.types or expects_declared_keys(form)


def _only_value(text: str, outline: Outline, budget: StepBudget) -> Reading | None:
    readings = mark_fields(text, separate_prose(text, scan(text, budget, ReadOptions()))[0], 0, outline)
    if len(readings) != 1 or readings[0].problem or readings[0].unclosed:
        return None
    return readings[0]


def _as_list(value: dict[str, Json], items: Choice) -> list[Json] | None:
    """The list in `{"item": [...]}`, as XML converters write it, or in an object keyed by position."""
    if len(value) == 1 and (key := next(iter(value))) in ("item", "items"):
        content = value[key]
        if key in items.keys:  # It may be one item that has this field.
            is_field = any(form.child(key).asks_for("array") for form in items.forms)
            return content if isinstance(content, list) and not is_field else None
        if isinstance(content, list):
            return content
        return [content] if key == "item" and content not in ("", None) else None
    first = 0 if "0" in value else 1
    positions = [str(index) for index in range(first, first + len(value))]
    return [value[key] for key in positions] if value and value.keys() == set(positions) else None


def _is_member(value: Json, form: Form) -> bool:
    if form.members is None or isinstance(value, str):
        return form.members is None or value in form.members
    return any(same(value, member) for member in form.members)


def _within(mismatches: int) -> int:
    """How much a child's mismatches add to its parent's."""
    return 1 if mismatches == _WRONG_TYPE else mismatches


def _cost(shaped: Shaped) -> tuple[int, int]:
    return shaped.mismatches, len(shaped.changes)


class _Retyped(NamedTuple):
    value: Json
    kind: str
    reason: str


def _conversions(value: Json, form: Form, spelling: Callable[[float], str | None]) -> Iterator[_Retyped]:
    """The conversions of `value` that this form allows. `spelling` gives a float as the reply wrote it."""
    if isinstance(value, str):
        yield from _from_string(value, form)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        # Use the reply's own digits, since 1.50 and 1.5 are different strings and floats round long numbers.
        written = str(value) if isinstance(value, int) else spelling(value)
        if written and isinstance(value, float) and (whole := _number(written, form)) is not None:
            yield _Retyped(whole, "scalar_types", "A whole number written with a decimal point")
        elif written and "string" in form.types:
            yield _Retyped(written, "scalar_types", "A number where the schema wants a string")


def _from_string(text: str, form: Form) -> Iterator[_Retyped]:
    members = [member for member in form.members or () if isinstance(member, str)]
    unquoted = text.strip(_AROUND_A_MEMBER)
    if len(alike := [member for member in members if member.casefold() == text.casefold()]) == 1:
        yield _Retyped(alike[0], "enum_case", "An enum member in another letter case")
    elif len(alike := [member for member in members if member.casefold() == unquoted.casefold()]) == 1:
        yield _Retyped(alike[0], "enum_case", "An enum member in extra quotes")
    word = text.strip().lower()
    if "null" in form.types and "string" not in form.types and word == "null":
        yield _Retyped(None, "scalar_types", "Null written as a string")
    if "boolean" in form.types and word in _BOOLEANS:
        yield _Retyped(_BOOLEANS[word], "scalar_types", "A boolean written as a string")
    if "boolean" in form.types and word in _BOOLEAN_WORDS:
        yield _Retyped(_BOOLEAN_WORDS[word], "boolean_words", "A word read as a boolean")
    if _NUMBER.fullmatch(word) and (number := _number(word, form)) is not None:
        yield _Retyped(number, "scalar_types", "A number written as a string")
    if _ZERO_PADDED.fullmatch(word) and (number := _number(word, form)) is not None:
        yield _Retyped(number, "scalar_types", "A number written with a leading zero")
    if _GROUPED.fullmatch(word) and (number := _number(word.replace(",", ""), form)) is not None:
        yield _Retyped(number, "thousands_separators", "The commas were read as thousands separators")


def _number(written: str, form: Form) -> int | float | None:
    if "integer" not in form.types or len(written) > _MAX_DIGITS:
        return None
    if written.lstrip("-").isdigit():
        return int(written)
    if not math.isfinite(rounded := float(written)) or (
        not rounded and written.lower().partition("e")[0].strip("-0.")
    ):
        return None
    if "number" in form.types:
        return rounded
    exact = Decimal(written) if rounded else Decimal(0)
    return int(exact) if exact == int(exact) else None
