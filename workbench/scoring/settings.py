"""A recipe's `scoring` section: how the fields at each path are compared with the right answer."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias

from pydantic import AfterValidator, Field, StrictBool, field_validator, model_serializer, model_validator

from workbench.core.config_model import Part, Text, did_you_mean
from workbench.core.values import Location, shorten
from workbench.errors import RecipeError

_WORDS = ("exact", "tolerant", "unordered", "ignore")  # `exact` is short for `{exact: true}`, and so on.
_METHODS = ("exact", "tolerant", "within", "similar", "dates", "rubric", "ignore")
_PERCENT = re.compile(r"\d+(\.\d+)? ?%")
_STEP = re.compile(
    r"""(?P<descent>\.\.)?(?:\.?(?P<name>[^.\[\]*]+)|\.?\*|\[\*\]"""
    r"""|\[(?P<json>"(?:\\.|[^"\\])*")\]|\['(?P<quoted>[^']*)'\])"""
)


class FieldSetting(Part):
    """How to compare at one path. `unordered` is for the list at that path; the rest cover all inside it."""

    exact: StrictBool = False
    tolerant: StrictBool = False  # The default, for use inside a path that has another setting.
    within: Any = None  # A number, or a percentage of the expected value such as "1%".
    similar: float | None = Field(default=None, gt=0, le=1)
    dates: Literal["DMY", "MDY"] | None = None  # Tolerant, and 03/04/2026 is read in this order.
    rubric: Text | None = None
    ignore: StrictBool = False
    unordered: StrictBool = False

    @model_validator(mode="before")
    @classmethod
    def _expand_word(cls, data: Any) -> Any:
        if isinstance(data, str) and data not in _WORDS:
            raise ValueError(
                f"{shorten(data)!r} is not a way to compare.{did_you_mean(data, _WORDS)} Write one of "
                f"{', '.join(_WORDS)}, or {{within: 0.01}}, {{similar: 0.8}} or {{rubric: TEXT}}."
            )
        return {data: True} if isinstance(data, str) else data

    @field_validator("within")
    @classmethod
    def _check_tolerance(cls, within: Any) -> Any:
        is_number = type(within) in (int, float) and 0 <= within < 1e300
        if within is None or is_number or (isinstance(within, str) and _PERCENT.fullmatch(within)):
            return within
        raise ValueError("This must be a number that is not negative, or a percentage such as 1%.")

    @model_validator(mode="after")
    def _one_method(self) -> Self:
        if len(self._methods) > 1:
            raise ValueError(f"{' and '.join(self._methods)} cannot be combined. Keep one.")
        return self

    @model_serializer(mode="wrap")
    def _shorten_to_word(self, write: Any) -> Any:
        data = write(self)
        return next(iter(data)) if len(data) == 1 and data.keys() <= set(_WORDS) else data

    @property
    def method(self) -> str | None:
        """How scalars are compared, or None to use the setting of the enclosing path."""
        return next(iter(self._methods), None)

    @property
    def _methods(self) -> list[str]:
        return [
            name for name in _METHODS if getattr(self, name) is not None and getattr(self, name) is not False
        ]


class PathStep(NamedTuple):
    key: str | None  # None matches every key and every item of a list.
    any_depth: bool = False


@lru_cache(maxsize=1024)
def read_steps(path: str) -> tuple[PathStep, ...]:
    """Read a path such as `$.lines[*].price` or `$..id`. The leading `$.` may be left out."""
    steps, position = [], 1 if path.startswith("$") else 0
    while position < len(path):
        if not (match := _STEP.match(path, position)):
            raise RecipeError(
                f"{shorten(path)!r} is not a path to fields. Write $.total, $.lines[*].price, $..id or "
                "$['my key']. Positions and filters cannot be used here."
            )
        key = json.loads(match["json"]) if match["json"] else match["name"] or match["quoted"]
        steps.append(PathStep(key, any_depth=bool(match["descent"])))
        position = match.end()
    return tuple(steps)


def selects(steps: tuple[PathStep, ...], location: Location) -> bool:
    """Whether the path selects exactly this location."""
    matched = {0}  # For each way of matching so far, the number of steps that it has used.
    for part in location:
        pending = [used for used in matched if used < len(steps)]
        matched = {used + 1 for used in pending if steps[used].key in (None, part)}
        matched |= {used for used in pending if steps[used].any_depth}
    return len(steps) in matched


def _check_path(path: str) -> str:
    read_steps(path)
    return path


ScoringPath: TypeAlias = Annotated[Text, Field(max_length=400), AfterValidator(_check_path)]
Scoring: TypeAlias = Mapping[str, FieldSetting]
