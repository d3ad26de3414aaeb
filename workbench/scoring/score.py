"""Compare a value with its right answer, field by field.

A field is a scalar at a path. Null, an absent key and an empty list all mean "not given". A field that the
right answer does not mention is not scored.
"""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, TypeAlias

from workbench.core.values import Json, Location, dump, json_path, shorten
from workbench.errors import InputError
from workbench.scoring.expected import SomeItems, as_data
from workbench.scoring.matching import Verdict, matcher
from workbench.scoring.pairing import best_pairs
from workbench.scoring.results import FieldScore, Kind, Score
from workbench.scoring.settings import Comparison, Scoring, read_steps, selects

# Called with the value and the expected value at a path. True or None is right; False or a message is wrong.
ScorerFunction: TypeAlias = Callable[[Any, Any], object]
# Called with a rubric, the value and the expected value. None means that it has not been graded.
Grader: TypeAlias = Callable[[str, Json, Json], Verdict | None]

_TOLERANT = Comparison(tolerant=True)


def score(
    value: Json,
    expected: Json,
    scoring: Scoring | None = None,
    *,
    has_value: bool = True,
    grader: Grader | None = None,
) -> Score:
    """Score one value. `expected` has the value's shape, and `scoring` is the recipe's section.

    Pass `has_value=False` for a run that got no value from the model: it has nothing right.
    To score many values, make one `Scorer`.
    """
    return Scorer(scoring).score(value, expected, has_value=has_value, grader=grader)


class Scorer:
    """Scores values under one `scoring` section. `functions` take over the comparison at their paths."""

    def __init__(
        self, scoring: Scoring | None = None, functions: Mapping[str, ScorerFunction] | None = None
    ) -> None:
        self._root = _Field((), scoring or {}, functions or {}, _TOLERANT)

    def score(
        self, value: Json, expected: Json, *, has_value: bool = True, grader: Grader | None = None
    ) -> Score:
        found: list[FieldScore] = []
        self._root.compare(value if has_value else None, expected, (), found, grader)
        if not has_value:
            found = [field._replace(kind="missing") for field in found]
        return Score.of(found)


class _Field:
    """A path, with all items of a list counted as one, and the settings that apply there."""

    def __init__(
        self, shape: Location, scoring: Scoring, functions: Mapping[str, ScorerFunction], outer: Comparison
    ) -> None:
        self._shape, self._scoring, self._functions = shape, scoring, functions
        self._children: dict[str | int, _Field] = {}
        self._path = json_path(shape, any_index=True)
        own = [each for path, each in scoring.items() if selects(read_steps(path), shape)]
        self._comparison = [outer, *(each for each in own if each.method)][-1]
        self._is_unordered = any(each.unordered for each in own)
        self._function = next((f for path, f in functions.items() if selects(read_steps(path), shape)), None)
        self._is_ignored = self._comparison.ignore and not self._function
        self._is_one_field = bool(self._function or self._comparison.rubric)  # Even an object or a list.
        self._match = matcher(self._comparison)
        # Most fields of a sparse schema are rightly not given. Outside lists, they can all share one score.
        is_shared = 0 not in shape and not self._is_ignored
        self._not_given = FieldScore(shape, self._path, "right", None, None) if is_shared else None

    def _child(self, key: str | int) -> "_Field":
        if key not in self._children:
            self._children[key] = _Field(
                (*self._shape, key), self._scoring, self._functions, self._comparison
            )
        return self._children[key]

    def compare(
        self, value: Json, expected: Json, at: Location, found: list[FieldScore], grader: Grader | None
    ) -> None:
        """Add a score to `found` for each field here or inside."""
        if self._is_one_field:
            found.append(self._as_one_field(value, as_data(expected), at, grader))
        elif isinstance(value, dict | list) or isinstance(expected, dict | list):
            self._compare_containers(value, expected, at, found, grader)
        elif self._is_ignored:
            return
        elif value is None or expected is None:
            found.append(FieldScore(at, self._path, _kind_of_absence(value, expected), value, expected))
        else:
            is_right, reason = self._match(value, expected)
            found.append(
                FieldScore(at, self._path, "right" if is_right else "wrong", value, expected, reason)
            )

    def _compare_containers(
        self, value: Json, expected: Json, at: Location, found: list[FieldScore], grader: Grader | None
    ) -> None:
        if _is_empty(expected):
            self._compare_with_nothing(value, at, found, grader)
            return
        expected_type = list if isinstance(expected, SomeItems) else type(expected)
        if value is not None and not isinstance(value, expected_type):
            # Another shape, such as a list for a text: all that is expected is missing, and the rest made up.
            self.compare(None, expected, at, found, grader)
            if not _is_empty(value):
                self._compare_with_nothing(value, at, found, grader)
        elif expected_type is list:
            item = self._child(0)
            for position, given, wanted in self._item_pairs(value or [], expected, grader):
                item.compare(given, wanted, (*at, position), found, grader)
        else:
            fields = value if isinstance(value, dict) else {}
            for key, wanted in expected.items():
                child, given = self._children.get(key) or self._child(key), fields.get(key)
                if given is None and wanted is None and child._not_given:
                    found.append(child._not_given)
                else:
                    child.compare(given, wanted, (*at, key), found, grader)

    def _compare_with_nothing(
        self, value: Json, at: Location, found: list[FieldScore], grader: Grader | None
    ) -> None:
        if _is_empty(value) or not isinstance(value, dict | list):
            self.compare(None if _is_empty(value) else value, None, at, found, grader)
        elif isinstance(value, dict):
            for key, item in value.items():
                self._child(key).compare(item, None, (*at, key), found, grader)
        else:
            for position, item in enumerate(value):
                self._child(0).compare(item, None, (*at, position), found, grader)

    def _item_pairs(
        self, items: list[Json], expected: list[Json] | SomeItems, grader: Grader | None
    ) -> list[tuple[int, Json, Json]]:
        """The position, the given item and the expected item of each comparison to make in a list."""
        wanted = dict(expected) if isinstance(expected, SomeItems) else dict(enumerate(expected))
        if self._is_unordered:
            wanted = self._reordered(items, list(wanted.values()), grader)
        # Where only some items are labelled, the others are not made up: they are just not scored.
        positions = wanted.keys() if isinstance(expected, SomeItems) else {*wanted, *range(len(items))}
        return [(at, items[at] if at < len(items) else None, wanted.get(at)) for at in sorted(positions)]

    def _reordered(self, items: list[Json], wanted: list[Json], grader: Grader | None) -> dict[int, Json]:
        """Each expected item, at the position of the given item that it matches best."""

        def score_pair(given: Json, expected: Json) -> Score:
            found: list[FieldScore] = []
            self._child(0).compare(given, expected, (), found, grader)
            return Score.of(found)

        partner_of = best_pairs(items, wanted, score_pair)
        left_over = [item for number, item in enumerate(wanted) if number not in partner_of]
        return {at: wanted[number] for number, at in partner_of.items()} | dict(
            enumerate(left_over, len(items))
        )

    def _as_one_field(self, value: Json, expected: Json, at: Location, grader: Grader | None) -> FieldScore:
        value, expected = (None if _is_empty(side) else side for side in (value, expected))
        if value is None or expected is None:
            return FieldScore(at, self._path, _kind_of_absence(value, expected), value, expected)
        verdict: Verdict | None
        if self._function:
            verdict = _call(self._function, value, expected, self._path)
        elif dump(value) == dump(expected):
            verdict = True, ""
        else:
            verdict = grader(self._comparison.rubric or "", value, expected) if grader else None
        if verdict is None:
            return FieldScore(at, self._path, "ungraded", value, expected, "not graded yet")
        return FieldScore(at, self._path, "right" if verdict[0] else "wrong", value, expected, verdict[1])


def _is_empty(node: Json) -> bool:
    return node is None or (isinstance(node, dict | list) and not node)


def _kind_of_absence(value: Json, expected: Json) -> Kind:
    return "made_up" if value is not None else "missing" if expected is not None else "right"


def _call(function: ScorerFunction, value: Json, expected: Json, path: str) -> Verdict:
    try:
        result = function(deepcopy(value), deepcopy(expected))
    except AssertionError as error:
        return False, str(error)
    if isinstance(result, str):
        return False, result
    if result is None or result in (True, False):  # `in` also accepts NumPy's booleans.
        return result is None or bool(result), ""
    raise InputError(
        f"The scorer for {path} returned {shorten(repr(result))}. Return True for a right value, and "
        "False or a message for a wrong one. To use a numeric score, compare it with a threshold."
    )
