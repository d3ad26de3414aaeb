"""Experiments: variants of a recipe × input rows × repeats."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any
from uuid import uuid4

from workbench.core.words import count
from workbench.errors import InputError
from workbench.pipeline.validation.validators import validator_for
from workbench.recipes.input_key import InputReader
from workbench.recipes.lookups import MAX_ROUNDS
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import attach_all, files_in
from workbench.running.records import RunKey

MAX_RUNS = 1_000_000


@dataclass(frozen=True, slots=True)
class Variant:
    name: str
    recipe: Recipe
    # Python code, as in `run`: a class that validates the replies, and functions. None of it is stored.
    schema: Any = None
    rules: Sequence[Callable[..., Any]] = ()
    checks: Sequence[Callable[..., Any]] = ()
    tools: Sequence[Callable[..., Any]] = ()
    reuse_despite_code: bool = False  # For a caller that checks the stored replies again itself.

    @property
    def unchecked(self) -> tuple[str, ...]:
        """A warning for each constraint that is written in the schema and not applied."""
        return validator_for(self.recipe.json_schema if self.schema is None else self.schema).unchecked

    @property
    def has_code(self) -> bool:
        return self.schema is not None or bool(self.rules or self.checks or self.tools)


@dataclass(frozen=True, slots=True, kw_only=True)
class Experiment:
    id: str = field(default_factory=lambda: uuid4().hex)
    name: str = ""
    variants: Sequence[Variant]
    rows: Sequence[Mapping[str, Any]]
    repeats: int = 1
    dataset: str | None = None  # The absolute path of the file that the rows came from. New labels go there.

    def __post_init__(self) -> None:
        if not self.variants or not self.rows or self.repeats < 1:
            raise InputError("There is nothing to run. Give at least one variant, one input and one repeat.")
        if len({variant.name for variant in self.variants}) < len(self.variants):
            raise InputError("Two variants have the same name. Rename one of them.")
        if self.size > MAX_RUNS:
            raise InputError(
                f"The experiment has {self.size:,} runs, and the limit is {MAX_RUNS:,}. Split it up."
            )
        if any(recipe.prompt.attachment_columns for recipe in self.recipes):
            find = files_in(Path(self.dataset).parent) if self.dataset else None
            object.__setattr__(self, "rows", attach_all(self.recipes, self.rows, find))

    @property
    def size(self) -> int:
        return len(self.variants) * len(self.rows) * self.repeats

    @property
    def recipes(self) -> list[Recipe]:
        return [variant.recipe for variant in self.variants]

    @property
    def distinct_inputs(self) -> int:
        return len(set(map(InputReader(self.recipes).key, self.rows)))

    @property
    def duplicates_note(self) -> str | None:
        """Comparisons treat equal rows as repeats of one input, which the user should know."""
        if (distinct := self.distinct_inputs) == len(self.rows):
            return None
        return (
            f"The {len(self.rows):,} rows hold only {count(distinct, 'distinct input')}. "
            "Every row is sent, but a comparison counts equal rows as repeats of one input."
        )

    @property
    def keys(self) -> tuple[RunKey, ...]:
        """Every run, in sending order. Variants alternate, so that stopping early favours none of them."""
        return tuple(
            RunKey(experiment=self.id, variant=variant.name, row=row, repeat=repeat)
            for repeat, row, variant in product(range(self.repeats), range(len(self.rows)), self.variants)
        )

    @property
    def request_range(self) -> tuple[int, int]:
        """The fewest and the most requests that it can need, not counting resends after network errors."""
        most = sum(map(most_requests, self.recipes))
        return self.size, most * len(self.rows) * self.repeats


def most_requests(recipe: Recipe) -> int:
    most = recipe.retry.attempts + (MAX_ROUNDS if recipe.tools else 0)
    return min(most, recipe.retry.request_budget or most)
