"""Compare a value with its right answer, field by field.

A field is a scalar at a path. Null, an absent key and an empty list all mean "not given".
"""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from copy import deepcopy
from typing import Any, TypeAlias

from workbench.core.label_columns import SomeFields, SomeItems
from workbench.core.values import Json, Location, dump, json_path, same, shorten
from workbench.errors import InputError
from workbench.schema.compiled import Schema
from workbench.schema.index import Choice, Outline, forms_of
from workbench.scoring.expected import as_data
from workbench.scoring.matching import Match, Matcher
from workbench.scoring.pairing import Content, Pairing, pair
from workbench.scoring.results import FieldScore, Score, ScoreKind
from workbench.scoring.settings import FieldSetting, Scoring, read_steps, selects

# Called with the value and the expected value at a path. True or None is right; False or a message is wrong.
ScorerFunction: TypeAlias = Callable[[Any, Any], object]
# Called with a rubric, the value and the expected value. None means that it has not been graded.
Grader: TypeAlias = Callable[[str, Json, Json], Match | None]
# The position of a given item and that of its expected item. None where the other has no partner.
ItemPair: TypeAlias = tuple[int | None, int | None]

_TOLERANT = FieldSetting(tolerant=True)
_CONTAINERS = (dict, list)  # `dict | list` would be built anew for every field.
_MAX_KEPT_SCHEMAS = 64


class Scorer:
    """Scores values under one schema and `scoring` section. `functions` take over at their paths."""

    def __init__(
        self,
        scoring: Scoring | None = None,
        functions: Mapping[str, ScorerFunction] | None = None,
        *,
        schema: Schema | None = None,
    ) -> None:
        self._scoring, self._functions = scoring or {}, functions or {}
        self._root = _ScoringRule((), [Outline(schema or {}).root], self._scoring, self._functions, _TOLERANT)
        self._by_schema: dict[str, Scorer] = {}

    def for_schema(self, schema: Schema | None) -> "Scorer":
        """The same settings under the schema that a row or a reply brings, if it brings one."""
        if schema is None:
            return self
        if (text := json.dumps(schema)) not in self._by_schema:
            if len(self._by_schema) >= _MAX_KEPT_SCHEMAS:
                self._by_schema.clear()
            self._by_schema[text] = Scorer(self._scoring, self._functions, schema=schema)
        return self._by_schema[text]

    def score(
        self, value: Json, expected: Json, *, has_value: bool = True, grader: Grader | None = None
    ) -> Score:
        """`expected` has the value's shape. A run that got no value from the model has nothing right."""
        found: list[FieldScore] = []
        self._root.compare(value if has_value else None, expected, (), found, grader)
        if not has_value:
            found = [field._replace(kind="missing") for field in found]
        return Score.of(found)

    def pair_items(self, location: Location, given: list[Json], expected: list[Json]) -> list[ItemPair]:
        """How the list at `location` is paired when it is scored: the given items, then the missing ones."""
        field = self._root
        for part in location:
            field = field.child(0 if isinstance(part, int) else part)
        return _item_pairs(field.pairing(given, expected, None), len(given), len(expected))


class _ScoringRule:
    """A path, with all items of a list counted as one, and what the schema and the settings say there."""

    def __init__(
        self,
        shape: Location,
        choices: list[Choice],
        scoring: Scoring,
        functions: Mapping[str, ScorerFunction],
        outer: FieldSetting,
    ) -> None:
        self._shape, self._scoring, self._functions = shape, scoring, functions
        self._children: dict[str | int, _ScoringRule] = {}
        self._path = json_path(shape, any_index=True)
        self._forms = forms_of(choices)
        self._defaults = [default for choice in choices for default in choice.defaults]
        objects = [form for form in self._forms if "object" in form.types]
        self._declared = dict.fromkeys(key for form in objects for key in form.properties)
        self._is_union = len(objects) > 1
        self._is_tuple = any("prefixItems" in form.schema for form in self._forms)

        own = [each for path, each in scoring.items() if selects(read_steps(path), shape)]
        self._setting = [outer, *(each for each in own if each.method)][-1]
        self._recipe_says_unordered = any(each.unordered for each in own)
        is_set = any(form.schema.get("uniqueItems") for form in self._forms)
        self._is_ordered = not (self._recipe_says_unordered or is_set)
        self._function = next((f for path, f in functions.items() if selects(read_steps(path), shape)), None)
        self._is_ignored = self._setting.ignore and not self._function
        self._is_one_field = bool(self._function or self._setting.rubric)  # Even an object or a list.
        name = next((part for part in reversed(shape) if isinstance(part, str)), "")
        self._matcher = Matcher(self._setting, self._forms, name)
        # Most fields of a sparse schema are rightly not given. Outside lists, they can all share one score.
        is_shared = 0 not in shape and not self._is_ignored
        self._not_given = FieldScore(shape, self._path, "right", None, None) if is_shared else None

    def child(self, key: str | int) -> "_ScoringRule":
        """For the items of a list, the key is 0."""
        if key not in self._children:
            choices = []
            for form in self._forms:
                if isinstance(key, str) and "object" in form.types:
                    choices.append(form.child(key))
                elif isinstance(key, int) and "array" in form.types:
                    choices += map(form.child, range(len(form.schema.get("prefixItems", ())) + 1))
            self._children[key] = _ScoringRule(
                (*self._shape, key), choices, self._scoring, self._functions, self._setting
            )
        return self._children[key]

    def compare(
        self, value: Json, expected: Json, at: Location, found: list[FieldScore], grader: Grader | None
    ) -> None:
        """Add a score to `found` for each field here or inside."""
        if self._is_one_field:
            found.append(self._as_one_field(value, as_data(expected), at, grader))
        elif self._declared and type(expected) is dict and isinstance(value, dict):
            self._compare_objects(value, expected, at, found, grader)
        elif isinstance(value, _CONTAINERS) or isinstance(expected, _CONTAINERS):
            self._compare_containers(value, expected, at, found, grader)
        elif self._is_ignored:
            return
        elif value is None or expected is None:
            found.append(FieldScore(at, self._path, _kind_of_absence(value, expected), value, expected))
        else:
            is_right, reason = self._matcher.match(value, expected)
            found.append(
                FieldScore(at, self._path, "right" if is_right else "wrong", value, expected, reason)
            )

    def _compare_containers(
        self, value: Json, expected: Json, at: Location, found: list[FieldScore], grader: Grader | None
    ) -> None:
        expected_type = dict if isinstance(expected, dict) else type(expected)
        if isinstance(expected, SomeItems):
            expected_type = list
        if _is_empty(expected):
            self._compare_with_nothing(value, at, found, grader)
        elif value is not None and not isinstance(value, expected_type):
            # Another shape, such as a list for a text: all that is expected is missing, and the rest made up.
            self.compare(None, expected, at, found, grader)
            if not _is_empty(value):
                self._compare_with_nothing(value, at, found, grader)
        elif expected_type is dict:
            if value is None and type(expected) is dict and not all(map(_is_empty, expected.values())):
                expected = expected | self._defaults_outside(expected)
            self._compare_objects(value or {}, expected, at, found, grader)
        else:
            items = value if isinstance(value, list) else []
            if isinstance(expected, SomeItems):
                self._compare_some_items(items, expected, at, found, grader)
            else:
                self._compare_lists(items, expected, at, found, grader)

    def _compare_objects(
        self,
        value: dict[str, Json],
        expected: dict[str, Json],
        at: Location,
        found: list[FieldScore],
        grader: Grader | None,
    ) -> None:
        start = len(found)
        for key, wanted in expected.items():
            child, given = self._children.get(key) or self.child(key), value.get(key)
            if given is None and wanted is None and child._not_given:
                found.append(child._not_given)
            else:
                child.compare(given, wanted, (*at, key), found, grader)
        if isinstance(expected, SomeFields) or (expected and expected.keys() >= self._declared.keys()):
            return
        for key in self._declared:
            if key not in expected and (key in value or not self._is_union):
                child, given = self.child(key), value.get(key)
                # A default is what the application gets for an absent field, so the label means that.
                defaults = [] if _is_empty(given) else child._defaults
                wanted = next((each for each in defaults if same(given, each)), next(iter(defaults), None))
                child.compare(given, wanted, (*at, key), found, grader)
        if not expected and len(found) == start:
            self.compare(None, None, at, found, grader)

    def _defaults_outside(self, expected: dict[str, Json]) -> dict[str, Json]:
        left_out = () if self._is_union else (key for key in self._declared if key not in expected)
        return {key: self.child(key)._defaults[0] for key in left_out if self.child(key)._defaults}

    def _compare_with_nothing(
        self, value: Json, at: Location, found: list[FieldScore], grader: Grader | None
    ) -> None:
        if _is_empty(value) or not isinstance(value, dict | list):
            self.compare(None if _is_empty(value) else value, None, at, found, grader)
        elif isinstance(value, dict):
            for key, item in value.items():
                self.child(key).compare(item, None, (*at, key), found, grader)
        else:
            for position, item in enumerate(value):
                found += self.child(0)._unpaired(item, "made_up", (*at, position))

    def _compare_some_items(
        self,
        items: list[Json],
        expected: SomeItems,
        at: Location,
        found: list[FieldScore],
        grader: Grader | None,
    ) -> None:
        """The label names positions. The other items are not made up: they are just not scored."""
        positions, wanted = list(expected), list(expected.values())
        if not self._is_ordered:
            partners = self.pairing(items, wanted, grader).partners
            positions = [partners.get(number, len(items) + number) for number in range(len(wanted))]
        for position, label in sorted(zip(positions, wanted, strict=True), key=lambda each: each[0]):
            item = items[position] if position < len(items) else None
            self.child(0).compare(item, label, (*at, position), found, grader)

    def _compare_lists(
        self,
        items: list[Json],
        expected: list[Json],
        at: Location,
        found: list[FieldScore],
        grader: Grader | None,
    ) -> None:
        child = self.child(0)
        if len(items) == len(expected) and (fields := self._if_right_in_place(items, expected, at, grader)):
            found += fields
            return
        pairing = self.pairing(items, expected, grader)
        for position, (given, wanted) in enumerate(_item_pairs(pairing, len(items), len(expected))):
            if given is not None and wanted is not None:
                child.compare(items[given], expected[wanted], (*at, position), found, grader)
            elif given is not None:
                found += child._unpaired(items[given], "made_up", (*at, position))
            elif wanted is not None:
                found += [
                    each._replace(label_location=(*at, wanted, *each.location[len(at) + 1 :]))
                    for each in child._unpaired(expected[wanted], "missing", (*at, position))
                ]
        if not pairing.is_in_order and not self._is_ignored:
            found.append(FieldScore(at, self._path, "order", None, None))
        elif self._is_ordered and not self._is_ignored and _skips_a_null(pairing, items, expected):
            found.append(FieldScore(at, self._path, "order", None, None, "a null before them is left out"))

    def _if_right_in_place(
        self, items: list[Json], expected: list[Json], at: Location, grader: Grader | None
    ) -> list[FieldScore] | None:
        """The usual list is right as it stands, and needs no pairing."""
        child = self.child(0)
        fields: list[FieldScore] = []
        for position, (given, wanted) in enumerate(zip(items, expected, strict=True)):
            start = len(fields)
            child.compare(given, wanted, (*at, position), fields, grader)
            for field in fields[start:]:
                if field.kind != "right":
                    return None
        return fields

    def _unpaired(self, item: Json, kind: ScoreKind, at: Location) -> list[FieldScore]:
        """The fields of a list item that is `missing` or `made_up`. An empty one is made up too."""
        fields: list[FieldScore] = []
        value, expected = (item, None) if kind == "made_up" else (None, item)
        self.compare(value, expected, at, fields, None)
        mismatches = [field._replace(in_unpaired_item=True) for field in fields if field.kind != "right"]
        if kind == "made_up" and fields and not mismatches:
            return [FieldScore(at, self._path, kind, value, expected, "an empty item", in_unpaired_item=True)]
        return mismatches

    def pairing(self, items: list[Json], expected: list[Json], grader: Grader | None) -> Pairing:
        if not items or not expected or (self._is_tuple and self._is_ordered):
            return Pairing(
                {place: place for place in range(min(len(items), len(expected)))}, is_in_order=True
            )
        child = self.child(0)
        if not self._recipe_says_unordered:
            grader = None  # Grading every pair of items costs many requests.

        def score_pair(given: int, wanted: int | None) -> Score:
            if wanted is None:
                return Score.of(child._unpaired(items[given], "made_up", ()))
            fields: list[FieldScore] = []
            child.compare(items[given], expected[wanted], (), fields, grader)
            return Score.of(fields)

        contents = list(map(child._content, items)), list(map(child._content, expected))
        return pair(*contents, score_pair, is_ordered=self._is_ordered, is_fuzzy=child._is_fuzzy())

    def _content(self, item: Json) -> Content:
        keys: list[Hashable] = []
        whole = self._collect(item, keys)
        if len(fields := frozenset(keys)) < len(keys):  # A list inside repeats a value. Each time counts.
            fields |= {(key, repeat) for key, times in Counter(keys).items() for repeat in range(1, times)}
        return Content(whole, fields)

    def _collect(self, node: Json, keys: list[Hashable]) -> Hashable:
        """Add a key for each filled field to `keys`, and return one for the whole node."""
        if isinstance(node, dict):
            parts = [(key, self.child(key)._collect(item, keys)) for key, item in node.items()]
            return frozenset(part for part in parts if part[1] is not None) or None
        if isinstance(node, list):
            items = tuple(self.child(0)._collect(item, keys) for item in node)
            return (items if self._is_ordered else frozenset(Counter(items).items())) or None
        if node is None or self._is_ignored:
            return None
        keys.append(key := (self._path, self._matcher.key(node)))
        return key

    def _is_fuzzy(self) -> bool:
        """Whether a field that has been seen here or inside can match a value with another key."""
        if self._is_one_field or self._setting.method in ("within", "similar"):
            return True
        return any(child._is_fuzzy() for child in self._children.values())

    def _as_one_field(self, value: Json, expected: Json, at: Location, grader: Grader | None) -> FieldScore:
        value, expected = (None if _is_empty(side) else side for side in (value, expected))
        if value is None or expected is None:
            return FieldScore(at, self._path, _kind_of_absence(value, expected), value, expected)
        verdict: Match | None
        if self._function:
            verdict = _call(self._function, value, expected, self._path)
        elif dump(value) == dump(expected):
            verdict = Match(True)
        else:
            verdict = grader(self._setting.rubric or "", value, expected) if grader else None
        if verdict is None:
            return FieldScore(at, self._path, "ungraded", value, expected, "not graded yet")
        return FieldScore(at, self._path, "right" if verdict[0] else "wrong", value, expected, verdict[1])


def _item_pairs(pairing: Pairing, given: int, expected: int) -> list[ItemPair]:
    wanted_by = {position: wanted for wanted, position in pairing.partners.items()}
    pairs: list[ItemPair] = [(position, wanted_by.get(position)) for position in range(given)]
    return pairs + [(None, wanted) for wanted in range(expected) if wanted not in pairing.partners]


def _skips_a_null(pairing: Pairing, items: list[Json], expected: list[Json]) -> bool:
    """A null in a list holds a place: without it, the cells of a row slip into other columns."""
    skipped = (at for at, item in enumerate(expected) if item is None and at not in pairing.partners)
    first = next(skipped, len(expected))
    return any(
        at > first and at != given and items[given] is not None for at, given in pairing.partners.items()
    )


def _is_empty(node: Json) -> bool:
    return node is None or (isinstance(node, dict | list) and not node)


def _kind_of_absence(value: Json, expected: Json) -> ScoreKind:
    return "made_up" if value is not None else "missing" if expected is not None else "right"


def _call(function: ScorerFunction, value: Json, expected: Json, path: str) -> Match:
    try:
        result = function(deepcopy(value), deepcopy(expected))
    except AssertionError as error:
        return Match(False, str(error))
    if isinstance(result, str):
        return Match(False, result)
    if result is None or result in (True, False):  # `in` also accepts NumPy's booleans.
        return Match(result is None or bool(result))
    raise InputError(
        f"The scorer for {path} returned {shorten(repr(result))}. Return True for a right value, and "
        "False or a message for a wrong one. To use a numeric score, compare it with a threshold."
    )
