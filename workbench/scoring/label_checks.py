"""Find right answers that no reply could match, because the schema does not allow them."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from rapidfuzz.distance import OSA

from workbench.core.config_model import did_you_mean
from workbench.core.label_columns import SomeItems, is_label_column
from workbench.core.values import Json, Location, dump, json_path, shorten
from workbench.core.written_values import amount_of, is_money, read_date
from workbench.schema.compiled import TYPES, Schema, type_of
from workbench.schema.index import Form, Outline, forms_of
from workbench.scoring.matching import members_named

_TYPE_NAMES = {
    "object": "an object",
    "array": 'a list, such as ["a", "b"]',
    "string": "text",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "null": "null",
}


class LabelError(NamedTuple):
    location: Location  # In the right answer.
    message: str
    is_misspelt: bool = False  # It names a field that the schema lacks, and one with a similar name exists.

    @property
    def column(self) -> str:
        """Such as `expected.city`."""
        return "expected" + json_path(self.location).removeprefix("$")


class LabelChecker:
    """Checks field names, types and enum members. A label may leave out any field, or give it as null."""

    def __init__(self, schemas: Iterable[Schema | None]) -> None:
        """With several schemas, as when variants differ, a label must suit at least one."""
        self._root = _Allowed(forms_of(Outline(schema or {}).root for schema in schemas))

    def errors(self, expected: Json) -> list[LabelError]:
        found: list[LabelError] = []
        self._root.check(expected, (), found)
        return found


class _Allowed:
    """What the schemas allow at one place."""

    def __init__(self, forms: list[Form]) -> None:
        self._forms = forms
        self._children: dict[str | int, _Allowed] = {}
        self._open_types = {name for form in forms if form.members is None for name in form.types}
        self._members = [member for form in forms for member in form.members or ()]
        formats = {form.schema.get("format") for form in forms if form.types != {"null"}}
        self._wants_date = bool(formats) and formats <= {"date", "date-time"}

    def check(self, label: Json, at: Location, found: list[LabelError]) -> None:
        is_list = isinstance(label, list | SomeItems)
        kind = "array" if is_list else "object" if isinstance(label, dict) else type_of(label)
        if label is None or (kind in ("array", "object") and not label):
            return
        if self._wants_date and not (isinstance(label, str) and read_date(label)):
            message = f"The label {shorten(dump(label))} is not one certain date. Write it as YYYY-MM-DD."
            found.append(LabelError(at, message))
        elif kind not in self._open_types and not self._could_match(label):
            message = f"The label is {shorten(dump(label))}, but the schema wants {self._wanted}."
            hint = did_you_mean(str(label), [each for each in self._members if isinstance(each, str)])
            found.append(LabelError(at, message + hint))
        elif kind in ("array", "object") and kind in self._open_types:
            for key, item in enumerate(label) if isinstance(label, list) else label.items():
                child = self._child(key)
                if not child._forms and not is_list:
                    found.append(self._unknown_field(str(key), at))
                elif item is not None:
                    child.check(item, (*at, key), found)

    def _child(self, key: str | int) -> "_Allowed":
        if key not in self._children:
            kind = "array" if isinstance(key, int) else "object"
            forms = [form for form in self._forms if kind in form.types]
            # An object that lists its fields and merely does not forbid others is taken to have only those.
            open_or_declared = [f for f in forms if kind == "array" or f.slot_for(key) or not f.properties]
            self._children[key] = _Allowed(forms_of(form.child(key) for form in open_or_declared))
        return self._children[key]

    def _could_match(self, label: Json) -> bool:
        """Scoring compares numbers by value, so a number may be labelled as text, and the reverse."""
        if len(members_named(label, self._members)) == 1:
            return True
        if not (amount := amount_of(label)):
            return False
        if amount.unit and not is_money(amount.unit):
            return False  # It has a word or a unit beside it, such as "about 3".
        is_whole = amount.number == amount.number.to_integral_value()
        suitable = {"string", "number", "integer"} if is_whole else {"string", "number"}
        return not self._open_types.isdisjoint(suitable)

    def _unknown_field(self, key: str, at: Location) -> LabelError:
        names = list(dict.fromkeys(name for form in self._forms for name in form.properties))
        hint = did_you_mean(key, names)
        listed = f" It has {shorten(', '.join(names), 200)}." if names else ""
        return LabelError(
            (*at, key), f"The schema has no field {shorten(key)!r}.{hint or listed}", bool(hint)
        )

    @cached_property
    def _wanted(self) -> str:
        types = self._open_types - {"null"} - ({"integer"} if "number" in self._open_types else set())
        choices = [_TYPE_NAMES[name] for name in TYPES if name in types]
        if self._members:
            choices.append(f"one of {shorten(', '.join(dict.fromkeys(map(dump, self._members))), 200)}")
        return " or ".join(choices) or "nothing there"


def misspelt_label_columns(columns: Iterable[str], fields: Collection[str]) -> Iterator[tuple[str, str]]:
    """Columns that look meant as labels, each with its right name: `expcted.city`, `expected_city`."""
    spellings = {name.casefold(): name for name in fields}
    for column in columns:
        head, dot, rest = column.strip().partition(".")
        if is_label_column(column):
            continue
        if head[:8].casefold() == "expected" and (name := head[8:].strip(" _-:").casefold()) in spellings:
            yield column, f"expected.{spellings[name]}{dot}{rest}"
        elif head[:1] in "eE" and OSA.distance(head.casefold(), "expected") <= (2 if dot else 1):
            yield column, f"expected{dot}{rest}"
