"""The result of scoring one value: a verdict for each field."""

from collections import Counter
from typing import Literal, NamedTuple, TypeAlias

from workbench.core.values import Json, Location, dump, json_path, shorten

# wrong: another value was given. missing: none was given. made_up: one was given where none is expected.
# order: a list has its items in another order. It fills no field, so it changes no precision or recall.
# ungraded: the field has a rubric, and no model has graded this value yet.
ScoreKind: TypeAlias = Literal["right", "wrong", "missing", "made_up", "order", "ungraded"]

MISMATCHES = ("wrong", "missing", "made_up", "order")
_ROW_LOSSES = {"missing": "missing_rows", "made_up": "extra_rows"}


# These two are named tuples because one is made for every field of every reply, and tuples are the fastest.
class FieldScore(NamedTuple):
    location: Location  # In the value. A missing list item is placed after the items that were given.
    field: str  # The path with `[*]` for list positions. Figures by field are grouped by it.
    kind: ScoreKind
    value: Json  # None means "not given", here and in `expected`.
    expected: Json
    reason: str = ""  # From a tolerance, a grader or a scorer function.
    in_unpaired_item: bool = False  # Its whole list item is missing or extra.
    label_location: Location | None = None  # Of a missing list item's field, in the right answer.

    @property
    def path(self) -> str:
        return json_path(self.location)

    @property
    def diff(self) -> str:
        """One line, such as `city: "Ely tomorrow", expected "Ely"`."""
        value, expected = (shorten(dump(side), 120) for side in (self.value, self.expected))
        if self.kind == "right":
            text = "not given, as expected" if self.value is None else value
        elif self.kind == "order":
            text = "the items are in another order"
        elif self.kind == "missing":
            text = "no value from the model" if self.expected is None else f"missing, expected {expected}"
        elif self.kind == "made_up":
            text = f"{value} is made up, expected nothing"
        else:
            text = f"{value}, expected {expected}"
        path = json_path(self.label_location or self.location)
        return f"{field_name(path)}: {text}" + (f" ({self.reason})" if self.reason else "")


class Score(NamedTuple):
    fields: tuple[FieldScore, ...]  # Every field that was scored, in the order of the right answer.
    right: bool | None  # None if there is no verdict: no field was scored, or one is still ungraded.
    matched: int  # Fields that were given, and are right.
    given: int  # Scored fields that the value fills.
    wanted: int  # Fields that the right answer fills.

    @property
    def mismatches(self) -> tuple[FieldScore, ...]:
        return tuple(field for field in self.fields if field.kind in MISMATCHES)

    @property
    def diff(self) -> str:
        """A line for each field that is not right."""
        return "\n".join(field.diff for field in self.fields if field.kind != "right")

    @property
    def lost_by_field(self) -> Counter[tuple[str, str]]:
        """What F1 lacks, `given + wanted - 2 * matched`, by cause and path. A row's path is its list's.

        The causes are missing_rows, extra_rows, missing, wrong and made_up. A wrong field costs two points,
        one of precision and one of recall.
        """
        points = Counter[tuple[str, str]]()
        for field in () if self.right else self.mismatches:
            place: tuple[str, str] = (field.kind, field.field)
            if field.in_unpaired_item:
                place = (_ROW_LOSSES[field.kind], field.field.rpartition("[*]")[0])
            points[place] += len([side for side in (field.value, field.expected) if side is not None])
        return +points

    @property
    def is_only_out_of_order(self) -> bool:
        return {field.kind for field in self.fields} - {"right"} == {"order"}

    @staticmethod
    def of(fields: list[FieldScore]) -> "Score":
        matched = given = wanted = 0
        right, is_graded = True, bool(fields)
        for _, _, kind, value, expected, _, _, _ in fields:
            if kind != "right":
                right, is_graded = False, is_graded and kind != "ungraded"
                if value is not None:
                    given += 1
                if expected is not None:
                    wanted += 1
            elif value is not None:
                matched += 1
        return Score(tuple(fields), right if is_graded else None, matched, given + matched, wanted + matched)


def field_name(path: str) -> str:
    """A path as it is shown to people: `city` for `$.city`."""
    return "the value" if path == "$" else path.removeprefix("$").removeprefix(".")
