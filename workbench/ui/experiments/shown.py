"""The experiment whose results are on the page: a stored one, or a shipped recording."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from workbench.evaluation.labels import AnswerKey, Labels
from workbench.recipes.recipe import Recipe
from workbench.running.experiment import Variant
from workbench.running.records import Run


@dataclass(frozen=True, kw_only=True)
class Shown:
    id: str
    version: object  # Changes whenever its runs do.
    variants: Sequence[Variant]
    labels: Labels
    read_runs: Callable[[], pd.DataFrame]
    read_inputs: Callable[[], Mapping[str, Mapping[str, Any]]]  # By `input_id`.
    get_run: Callable[[str], Run]
    dataset: str | None = None  # The path of the file that its inputs came from.

    @property
    def recipes(self) -> dict[str, Recipe]:
        return {variant.name: variant.recipe for variant in self.variants}

    @property
    def answer_key(self) -> AnswerKey:
        return self.labels.key_for(self.variants[0].recipe, self.id)

    @property
    def cache_key(self) -> object:
        """For a result that depends on the runs and their scores."""
        return self.id, self.version, self.labels.version(recipe.name for recipe in self.recipes.values())
