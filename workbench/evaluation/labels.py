"""The current right answer of a run, and its score. Scores are computed on reading, with no model call.

A run's label file is the dataset that its experiment was started from. Any other run's is the file named
after its recipe in the user's `datasets/` folder. A row of that file that has the run's input overrides the
right answer that was stored with the run.
"""

import logging
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeAlias

from workbench.core.attachments import as_written
from workbench.core.values import Json, dump
from workbench.errors import WorkbenchError
from workbench.evaluation.scores import score_value, scorer_for
from workbench.files.datasets import read_inputs
from workbench.files.folder import file_version
from workbench.files.labels import can_hold_labels
from workbench.history.store import Columns, Filters, History
from workbench.paths import user_folder
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.saved import path_for
from workbench.running.records import Run
from workbench.scoring.expected import LabelReader, from_paths
from workbench.scoring.results import Score

Row: TypeAlias = Mapping[str, Any]

_SUFFIXES = (".jsonl", ".csv", ".tsv")  # The first is used for a new file.


class Labels:
    """Make a new one to see later changes to the files.

    If `recipe` has a `scoring` section, that replaces the one of older runs of a recipe with its name.
    """

    def __init__(self, history: History | None = None, recipe: Recipe | None = None) -> None:
        self._history = history
        self.recipe = recipe if recipe and recipe.scoring else None
        self._keys: dict[tuple[int, Path | None], AnswerKey] = {}

    @cached_property
    def _datasets(self) -> dict[str, Path]:
        return self._history.datasets() if self._history else {}

    def key_for(self, recipe: Recipe, experiment_id: str | None = None) -> "AnswerKey":
        dataset = self._datasets.get(experiment_id or "")
        if (id(recipe), dataset) not in self._keys:  # The key holds the recipe, so its id is not reused.
            scored_by = self.recipe if self.recipe and self.recipe.name == recipe.name else recipe
            files = [dataset] if dataset and file_version(dataset) else []
            if not files or not can_hold_labels(files[0]):
                files.insert(0, default_file(recipe.name))
            self._keys[id(recipe), dataset] = AnswerKey(recipe, files, scored_by)
        return self._keys[id(recipe), dataset]

    def key_of(self, run: Run) -> "AnswerKey":
        return self.key_for(run.recipe, run.key.experiment if run.key else None)

    def answer(self, run: Run) -> Json:
        return self.key_of(run).answer(run.input, from_paths(run.expected))

    def score(self, run: Run) -> Score | None:
        """None if the run has no right answer, or did not finish."""
        return self.key_of(run).score(run.outcome, run.value, self.answer(run)) if run.finished else None

    def scored_rows(self, history: History, filters: Filters) -> Columns:
        """`History.run_rows` with the values, and the columns `answer` and `score`."""
        columns = history.run_rows(values=True, **filters)
        inputs = history.inputs(**filters)
        recipes = {snapshot: history.recipe(snapshot) for snapshot in set(columns["snapshot"])}
        names = ("snapshot", "experiment", "input_id", "expected", "outcome", "value", "finished")
        answers, scores = [], []
        parsed: dict[str, tuple[Json, Json]] = {}  # The runs of one input nearly always store one answer.
        for snapshot, experiment, input_id, stored, outcome, value, finished in zip(
            *(columns[name] for name in names), strict=True
        ):
            key = self.key_for(recipes[snapshot], experiment)
            if input_id not in parsed or parsed[input_id][0] != stored:
                parsed[input_id] = stored, from_paths(stored)
            answers.append(key.answer(inputs.get(input_id, {}), parsed[input_id][1]))
            scores.append(key.score(outcome, value, answers[-1]) if finished else None)
        return columns | {"answer": answers, "score": scores}

    def version(self, recipe_names: Iterable[str]) -> object:
        """A cache key that changes whenever a score of these recipes' runs could."""
        files = {*self._datasets.values(), *map(default_file, recipe_names)}
        scoring = self.recipe and (self.recipe.name, self.recipe.scoring)
        return {path: file_version(path) for path in files}, scoring


class AnswerKey:
    """The right answers for the runs of one recipe."""

    def __init__(self, recipe: Recipe, files: list[Path], scored_by: Recipe) -> None:
        """New labels go to the first file. A second is a dataset that cannot be written, such as xlsx."""
        self.recipe, self.file = recipe, files[0]
        self._names = tuple(variables(recipe)) or ("input",)
        self._reader, self._scorer = LabelReader([recipe.json_schema]), scorer_for(scored_by.scoring)
        tables = [_read(file, file_version(file), self._names) for file in files]
        self._rows = ChainMap(*(rows for rows, _ in tables))
        self.error = next((error for _, error in tables if error), None)

    def inputs_of(self, row: Row) -> dict[str, Any]:
        """The cells that the prompt uses. They identify an input, and hold none of its labels."""
        return {name: row[name] for name in self._names if name in row}

    def cells_in_file(self, row: Row) -> dict[str, Any]:
        """Those cells as the label file has them."""
        cells = self.inputs_of(row)
        if not self.recipe.prompt.attachment_columns:
            return cells
        # A dataset names its attachments. Elsewhere, two files with one name are different inputs.
        return as_written(cells) if _cells(as_written(cells), self._names) in self._rows else cells

    def answer(self, row: Row, stored: Json = None) -> Json:
        """None if the input has no right answer. `stored` is the one that the run or log came with."""
        stored = self._reader.read(row) if stored is None else stored
        found = [
            self._reader.read(each)
            for each in self._rows.get(_cells(self.cells_in_file(row), self._names), ())
        ]
        # If the file has the input twice with different labels, a run keeps the one that it was sent with.
        return found[0] if found and stored not in found else stored

    def score(self, outcome: str, value: Json, answer: Json) -> Score | None:
        return None if answer is None else score_value(self._scorer, outcome, value, answer)


def default_file(recipe_name: str) -> Path:
    stem = path_for(Recipe.model_construct(name=recipe_name)).stem
    files = [user_folder() / "datasets" / f"{stem}{suffix}" for suffix in _SUFFIXES]
    return next(filter(file_version, files), files[0])


@lru_cache(maxsize=16)
def _read(
    file: Path, version: str | None, names: tuple[str, ...]
) -> tuple[dict[object, list[Row]], str | None]:
    """The file's rows by their input cells, and the reason if it cannot be read."""
    rows = defaultdict[object, list[Row]](list)
    try:
        for row in read_inputs(file, variables=names) if version else ():
            rows[_cells(row, names)].append(row)
    except WorkbenchError as error:
        reason = f"The labels in {file.name} are not used, because it cannot be read. {error}"
        logging.getLogger("workbench").warning(reason)
        return {}, reason
    return dict(rows), None


def _cells(row: Row, names: tuple[str, ...]) -> tuple[str, ...]:
    """As text, because a CSV file holds the number 3 as "3"."""
    cells = ("" if (cell := row.get(name)) is None else cell for name in names)
    return tuple(cell.replace("\r\n", "\n") if isinstance(cell, str) else dump(cell) for cell in cells)
