"""The current right answer of a stored run, and its score. Both are found on reading, with no model call.

A run of a dataset file takes its answer from that file as it is now, and new labels are written there. For
any other run, they go to the file named after its recipe in the user's `datasets/` folder. That file serves
many tables, so it only fills in for an input that came with no answer. It replaces a table's answer only with
a row whose cell `corrects` names that very answer.

A run whose answer is in no file takes the newest that its input was given, as after a correction in Python:
that of a later run, or of a dataset file that has been saved since.

An input that has none of these takes the label that it was given in the review queue. Those are a biased
sample, so they stay in a file of their own, and `labels_from_app` never hands them to a dataset.
"""

import itertools
import json
import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from datetime import UTC, datetime
from functools import cache, cached_property, lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from workbench.core.attachments import as_written
from workbench.core.cells import InputCells
from workbench.core.label_columns import without_labels
from workbench.core.values import Json, dump
from workbench.endpoints.demo import RECORDED_RECIPES
from workbench.errors import InputError, WorkbenchError
from workbench.files.datasets import dataset_path, read_inputs
from workbench.files.folder import file_version
from workbench.files.labels import can_hold_labels, write_label
from workbench.files.rows import encoding_problem
from workbench.files.writing import write_atomically
from workbench.history.grades import grade_key, stored_grades
from workbench.history.store import Filters, History, LabelledInput, RunColumns
from workbench.paths import user_folder
from workbench.recipes.bundled import bundled_names
from workbench.recipes.input_key import InputReader
from workbench.recipes.near_copies import learned_rows
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import files_in
from workbench.recipes.saved import path_for, saved_paths
from workbench.recipes.versions import digest, example_lineage, lineage
from workbench.running.records import USABLE, Run
from workbench.scoring.expected import LabelReader, as_data, from_paths
from workbench.scoring.label_notation import with_plain_labels
from workbench.scoring.matching import Match
from workbench.scoring.results import Score
from workbench.scoring.score import Grader, Scorer

_SUFFIXES = (".jsonl", ".csv", ".tsv")  # The first is used for a new file.
_CORRECTS = "corrects"
_QUEUE_SUFFIX = ".queue.jsonl"  # The labels from the review queue lie beside the others.
FROM_QUEUE = "from_queue"  # A dataset's column, for a run's id. Anything in it marks the row as biased.


class SentLabel(NamedTuple):
    """The right answer that an input was sent with, and the experiment whose file may have a newer one."""

    answer: Json
    experiment: str | None


class _Stored(NamedTuple):
    """As much of a run as finds its right answer."""

    id: str
    started: datetime
    key: "AnswerKey"
    row: InputCells
    sent: SentLabel


class Labels:
    """Make a new one to see later changes to the files.

    If `recipe` has a `scoring` section, that replaces the one of older runs of a recipe with its name.
    `dataset`, in any form that `evaluate` takes, has right answers that come before all others.
    """

    def __init__(
        self, history: History | None = None, recipe: Recipe | None = None, *, dataset: Any = None
    ) -> None:
        self._history = history
        self.recipe = recipe if recipe and recipe.scoring else None
        self._given = [] if dataset is None else read_inputs(dataset)
        self._given_path = dataset_path(dataset)
        self._keys: dict[tuple[int, Path | None], tuple[Recipe, AnswerKey]] = {}
        self._new_names: dict[str, str] = {}  # By the digest of a recipe as it was run.

    @cached_property
    def _datasets(self) -> dict[str, Path]:
        return self._history.datasets() if self._history else {}

    def since_rename(self, name: str) -> "Labels":
        """These labels, but runs from before this lineage was renamed take those of its present name."""
        if not (self._history and (states := self._history.former_states(name))):
            return self
        labels = copy(self)
        labels._keys = {}
        labels._new_names = {digest(self._history.recipe(state)): name for state in states}
        return labels

    def _as_named_now(self, recipe: Recipe) -> Recipe:
        name = self._new_names.get(digest(recipe)) if self._new_names else None
        return recipe.model_copy(update={"name": name}) if name else recipe

    def scored_by(self, recipe: Recipe) -> Recipe:
        """The recipe with the `scoring` section that its runs are scored by."""
        if self.recipe and lineage(self.recipe) == lineage(self._as_named_now(recipe)):
            return recipe.model_copy(update={"scoring": self.recipe.scoring})
        return recipe

    def key_for(self, recipe: Recipe, experiment_id: str | None = None) -> "AnswerKey":
        return self._key(recipe, self._datasets.get(experiment_id or ""))

    def _key(self, recipe: Recipe, dataset: Path | None) -> "AnswerKey":
        if (id(recipe), dataset) not in self._keys:  # The entry holds the recipe, so its id is not reused.
            named, given = self._as_named_now(recipe), self._given_for(recipe)
            self._keys[id(recipe), dataset] = recipe, AnswerKey(named, dataset, self.scored_by(recipe), given)
        return self._keys[id(recipe), dataset][1]

    def _given_for(self, recipe: Recipe) -> dict[str, list[InputCells]]:
        rows, reader = self._given, InputReader(recipe)
        with suppress(InputError):  # The history may hold other recipes, which read other columns.
            rows = read_inputs(rows, variables=reader.columns)  # Headers take the recipe's spelling.
        return _index(with_plain_labels(rows, [recipe.json_schema]), reader, self._given_path)

    def sent_label(self, run: Run) -> SentLabel:
        """The one that holds for the run, which may have come with another run of its input."""
        experiment = run.key.experiment if run.key else None
        key = self.key_for(run.recipe, experiment)
        sent = SentLabel(key.own_answer(run.input, from_paths(run.expected)), experiment)
        if self._history is None:
            return sent
        return self._newest(self._history, [_Stored(run.id, run.started, key, run.input, sent)])[0]

    def key_of(self, run: Run) -> "AnswerKey":
        return self.key_for(run.recipe, self.sent_label(run).experiment)

    def answer(self, run: Run) -> Json:
        answer = self.answer_outside_queue(run)
        return self.key_for(run.recipe).queue_answer(run.input) if answer is None else answer

    def answer_outside_queue(self, run: Run) -> Json:
        sent = self.sent_label(run)
        return self.key_for(run.recipe, sent.experiment).answer(without_labels(run.input), sent.answer)

    def score(self, run: Run) -> Score | None:
        """None if the run has no right answer, did not finish, or is of an input that its recipe learned."""
        answer = self.answer(run)
        if answer is None or not run.finished or learned_rows(run.recipe, [run.input]):
            return None
        return self.key_for(run.recipe).score(run.outcome, run.value, answer)

    def count_labelled(
        self, recipe: Recipe, rows: Sequence[InputCells], path: str | None = None, *, with_queue: bool = False
    ) -> int:
        """How many of a table's rows have a right answer. `path` is its file, if any."""
        key = self._key(recipe, Path(path) if path else None)
        unlabelled = [row for row in rows if key.answer(row) is None]
        if with_queue:
            unlabelled = [row for row in unlabelled if key.queue_answer(row) is None]
        return len(rows) - len(unlabelled)

    def answered_rows(self, history: History, filters: Filters) -> RunColumns:
        """`History.run_rows` with the values, and `input`, `answer_key`, `answer` and `is_from_queue`.

        For totals, in which an input has one answer: of two dataset files that disagree, the later one's.
        """
        columns = self._answered(history, filters)
        return _with_queue_answers(columns | {"answer": _newest_answers(columns)})

    def _answered(self, history: History, filters: Filters) -> RunColumns:
        columns = history.run_rows(values=True, **filters)
        inputs = history.inputs(**filters)
        recipes = {snapshot: history.recipe(snapshot) for snapshot in set(columns["snapshot"])}
        keys = list(map(self.key_for, map(recipes.__getitem__, columns["snapshot"]), columns["experiment"]))
        rows = [inputs.get(input_id, {}) for input_id in columns["input_id"]]
        # Runs of one table row have one answer. An `input_id` covers the row's own labels too.
        places = list(
            zip([key.source for key in keys], columns["experiment"], columns["input_id"], strict=True)
        )
        firsts: dict[object, _Stored] = {}
        for at, (place, key, row) in enumerate(zip(places, keys, rows, strict=True)):
            if place not in firsts:
                sent = SentLabel(key.own_answer(row, from_paths(columns["expected"][at])), place[1])
                firsts[place] = _Stored(columns["id"][at], columns["started"][at], key, row, sent)
        answers = {
            place: self.key_for(run.key.recipe, sent.experiment).answer(without_labels(run.row), sent.answer)
            for (place, run), sent in zip(firsts.items(), self._newest(history, firsts.values()), strict=True)
        }
        return columns | {"input": rows, "answer_key": keys, "answer": [answers[place] for place in places]}

    def _newest(self, history: History, runs: Collection[_Stored]) -> list[SentLabel]:
        """Each run keeps its label, unless that is in no file and its input has had another since."""
        loose = {
            run.id: run for run in runs if run.sent.answer is not None and not run.key.is_in_file(run.row)
        }
        if not loose:
            return [run.sent for run in runs]
        saved_at = cache(_saved_at)
        saved = {id: saved_at(path) for id, path in self._datasets.items()}
        since = min(run.started for run in loose.values())
        recipe_of = cache(history.recipe)
        given: dict[object, list[tuple[AnswerKey, LabelledInput]]] = defaultdict(list)
        for each in history.labelled_since(list(loose), [id for id, at in saved.items() if at > since]):
            key = self.key_for(recipe_of(each.snapshot), each.experiment)
            given[key.task, key.input_key(each.row)].append((key, each))

        def newest(run: _Stored) -> SentLabel:
            others = given.get((run.key.task, run.key.input_key(run.row)))
            if not others:
                return run.sent
            key, last = others[-1]
            for file_key, each in reversed(others):
                if (
                    each.experiment in saved
                    and saved[each.experiment] > last.sent
                    and file_key.is_in_file(each.row)
                ):
                    key, last = file_key, each
                    break
            if last.run_id == run.id or (last.experiment and last.experiment == run.sent.experiment):
                return run.sent  # One table may give an input two answers.
            return SentLabel(key.own_answer(last.row, from_paths(last.expected)), last.experiment)

        return [newest(run) if run.id in loose else run.sent for run in runs]

    def scores(self, history: History, ids: Sequence[str]) -> dict[str, Score]:
        """`score` for many runs, by their ids. Those that have none are left out."""
        if not ids:
            return {}
        runs = _with_queue_answers(self._answered(history, {"id": ids}))
        scores, labelled = {}, defaultdict(list)
        for at, key in enumerate(runs["answer_key"]):
            if runs["answer"][at] is not None and runs["finished"][at]:
                labelled[key].append(at)
        for key, own in labelled.items():
            learned = learned_rows(key.recipe, [runs["input"][at] for at in own])
            for position, at in enumerate(own):
                if position not in learned:
                    outcome, value, answer = (runs[name][at] for name in ("outcome", "value", "answer"))
                    scores[runs["id"][at]] = score_value(key.scorer, outcome, value, answer)
        return scores

    def version(self, recipe_names: Iterable[str]) -> object:
        """A cache key that changes whenever a file or a setting that scores these recipes' runs does."""
        names = [*recipe_names, *map(example_lineage, RECORDED_RECIPES)]
        files = {*self._datasets.values(), *map(default_file, names), *map(queue_file, names)}
        scoring = self.recipe and (self.recipe.name, self.recipe.scoring)
        return {path: file_version(path) for path in files}, scoring, len(stored_grades())


class AnswerKey:
    """The right answers for the runs of one recipe, on one dataset file or on none."""

    def __init__(
        self,
        recipe: Recipe,
        dataset: Path | None,
        scored_by: Recipe,
        given: Mapping[str, Sequence[InputCells]],
    ) -> None:
        self.recipe, self._given, self._dataset = recipe, given, dataset
        self._inputs, self._labels = InputReader(recipe), LabelReader([recipe.json_schema])
        self.scorer = Scorer(scored_by.scoring, schema=recipe.json_schema)
        self.error: str | None = None  # Why a file's labels are not used.
        self._in_dataset = self._read(dataset) if dataset else {}
        if dataset and _can_hold_labels(dataset, file_version(dataset)):
            self.file, self._is_own_dataset = dataset, True  # `file` is where new labels go.
        else:
            self.file, self._is_own_dataset = default_file(lineage(recipe)), False
        self._in_file = self._in_dataset if self._is_own_dataset else self._read(self.file)
        self.queue_file = queue_file(lineage(recipe))
        self._in_queue = self._read(self.queue_file)
        # Equal for recipes whose runs have the same answers, as the variants of an experiment mostly do.
        self.source = self._inputs, dump(recipe.json_schema), dataset, self.file
        # An answer to one state of a recipe does not fit another that has other fields.
        self.task = lineage(recipe), frozenset((recipe.json_schema or {}).get("properties", ()))

    def input_key(self, row: InputCells) -> str:
        return self._inputs.key(row)

    def inputs_of(self, row: InputCells) -> dict[str, Any]:
        """The cells that the prompt reads. They identify an input, and hold none of its labels."""
        return self._inputs.cells(row)

    def answer(self, row: InputCells, stored: Json = None) -> Json:
        """None if the input has no right answer. `stored` is the one that the run or log came with."""
        own = self.own_answer(row, stored)
        if not (self._given or self._in_dataset or self._in_file):
            return own
        key = _key_in(self._dataset, self._inputs, row)
        if (given := self._choose(self._given.get(key, ()), own, otherwise=None)) is not None:
            return given
        in_table = self._choose(self._in_dataset.get(key, ()), own, otherwise=own)
        if self._is_own_dataset:
            return in_table
        return self._choose(self._added_rows(key, in_table), in_table, otherwise=in_table)

    def queue_answer(self, row: InputCells) -> Json:
        """The right answer that the input was given in the review queue, or None."""
        return self._choose(self._queue_rows(row)[-1:], None, otherwise=None)

    def is_in_queue_file(self, row: InputCells) -> bool:
        """Even with its label removed, it is an input that the queue picked."""
        return bool(self._queue_rows(row))

    def cells_in_queue(self, run: Run) -> dict[str, Any]:
        """The cells that find this input's row in `queue_file`, whichever of its runs was labelled first."""
        row = next(reversed(self._queue_rows(run.input)), run.input)
        return self.inputs_of(row) | {FROM_QUEUE: row.get(FROM_QUEUE) or run.id}

    def _queue_rows(self, row: InputCells) -> Sequence[InputCells]:
        return self._in_queue.get(self._inputs.key(row), ()) if self._in_queue else ()

    def is_in_file(self, row: InputCells) -> bool:
        """Whether the dataset file still has this input, with a label or without."""
        return bool(self._in_dataset) and _key_in(self._dataset, self._inputs, row) in self._in_dataset

    def is_in_given_dataset(self, row: InputCells) -> bool:
        """Whether the `dataset` of `Labels` has a right answer for this input."""
        return any(self._labels.read(each) is not None for each in self._given.get(self._inputs.key(row), ()))

    def cells_to_label(self, row: InputCells, stored: Json = None) -> list[dict[str, Any]]:
        """The cells that find this input's rows in `file`, in each spelling that it has there."""
        key, own = self._inputs.key(row), self.own_answer(row, stored)
        in_table = self._choose(self._in_dataset.get(key, ()), own, otherwise=own)
        found = self._in_dataset.get(key) if self._is_own_dataset else self._added_rows(key, in_table)
        spellings = {dump(cells): cells for cells in map(self.inputs_of, found or [row])}
        if self._is_own_dataset and found:  # There, a document goes by its path.
            return list(map(as_written, spellings.values()))
        if self._is_own_dataset or in_table is None:
            return list(spellings.values())
        return [cells | {_CORRECTS: _answer_digest(in_table)} for cells in spellings.values()]

    def score(self, outcome: str, value: Json, answer: Json) -> Score | None:
        return None if answer is None else score_value(self.scorer, outcome, value, answer)

    def own_answer(self, row: InputCells, stored: Json) -> Json:
        in_row = self._labels.read(row)
        return stored if in_row is None else in_row

    def _choose(self, rows: Sequence[InputCells], own: Json, *, otherwise: Json) -> Json:
        """If a file has the input twice with different labels, a run keeps the one that it was sent with."""
        if not rows:
            return otherwise
        answers = [answer for answer in map(self._labels.read, rows) if answer is not None]
        return own if own in answers else next(iter(answers), None)

    def _added_rows(self, key: str, in_table: Json) -> Sequence[InputCells]:
        """The rows of the recipe's label file that apply to an input for which its table has this answer."""
        rows = self._in_file.get(key, ())
        if in_table is None:
            return sorted(rows, key=lambda row: bool(row.get(_CORRECTS)))
        return [row for row in rows if row.get(_CORRECTS) == _answer_digest(in_table)]

    def _read(self, file: Path) -> Mapping[str, Sequence[InputCells]]:
        try:
            return _rows_by_key(file, file_version(file), self._inputs, dump(self.recipe.json_schema))
        except WorkbenchError as error:
            self.error = f"The labels in {file.name} are not used, because it cannot be read. {error}"
            logging.getLogger("workbench").warning(self.error)
            return {}


def _with_queue_answers(runs: RunColumns) -> RunColumns:
    answers, is_from_queue = list(runs["answer"]), [False] * len(runs["answer"])
    for at, (key, row) in enumerate(zip(runs["answer_key"], runs["input"], strict=True)):
        if answers[at] is None and (answer := key.queue_answer(row)) is not None:
            answers[at], is_from_queue[at] = answer, True
    return runs | {"answer": answers, "is_from_queue": is_from_queue}


def _newest_answers(runs: RunColumns) -> list[Json]:
    """One table may give an input two answers, and its runs then keep their own, as in `evaluate`."""
    answers = list(runs["answer"])
    batches = [experiment or id for experiment, id in zip(runs["experiment"], runs["id"], strict=True)]
    if len(set(batches)) < 2:
        return answers
    input_keys: dict[tuple[AnswerKey, str], str] = {}
    by_input = defaultdict(list)
    for at, (key, input_id) in enumerate(zip(runs["answer_key"], runs["input_id"], strict=True)):
        if answers[at] is not None:
            if (key, input_id) not in input_keys:
                input_keys[key, input_id] = key.input_key(runs["input"][at])
            by_input[key.task, input_keys[key, input_id]].append(at)
    for positions in by_input.values():
        newest = [answers[at] for at in positions if batches[at] == batches[positions[-1]]]
        for at in positions:
            if answers[at] not in newest:
                answers[at] = newest[-1]
    return answers


def default_file(recipe_name: str) -> Path:
    """Takes a recipe's `lineage`."""
    files = [user_folder() / "datasets" / f"{_stem(recipe_name)}{suffix}" for suffix in _SUFFIXES]
    return next(filter(file_version, files), files[0])


def queue_file(recipe_name: str) -> Path:
    """Takes a recipe's `lineage`."""
    return user_folder() / "datasets" / f"{_stem(recipe_name)}{_QUEUE_SUFFIX}"


def has_label_files(recipe_name: str) -> bool:
    """Takes a recipe's `lineage`."""
    return any(file_version(file) for file in (default_file(recipe_name), queue_file(recipe_name)))


def _stem(recipe_name: str) -> str:
    return path_for(Recipe.model_construct(name=recipe_name)).stem


def unused_name(wanted: str, history: History, in_use: Iterable[str] = ()) -> str:
    """A name for a new recipe, numbered if need be. Labels and versions go by name, so it inherits none."""
    files = [*saved_paths(), *(user_folder() / "datasets").glob("*")]
    names = [*in_use, *bundled_names(), *history.choices()["recipe"]]
    names += [file.name.partition(".")[0] for file in files]
    taken = {_stem(name).casefold() for name in names}  # Some file systems ignore letter case.
    numbered = (f"{wanted[:50]}-{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([wanted], numbered) if _stem(name).casefold() not in taken)


def labels_from_app(recipe: Recipe, rows: Sequence[InputCells], path: str | None) -> dict[int, Json]:
    """By position, the answers that were added or corrected for rows whose own table cannot hold them."""
    file = default_file(lineage(recipe))
    if file_version(file) is None:
        return {}
    key = AnswerKey(recipe, Path(path) if path else None, recipe, {})
    if key.file != file:
        return {}
    reader, rows = LabelReader([recipe.json_schema]), with_plain_labels(rows, [recipe.json_schema])
    answers = enumerate(map(key.answer, rows))
    return {position: answer for position, answer in answers if answer != reader.read(rows[position])}


def carry_labels(old_name: str, renamed: Recipe) -> None:
    """Copy the labels that fit a recipe from the file of its old name. Those of its new name stay."""
    old, key = default_file(old_name), AnswerKey(renamed, None, renamed, {})
    if queue_file(old_name).is_file() and not key.queue_file.exists():
        _copy(queue_file(old_name), key.queue_file)
    if old == key.file or file_version(old) is None:
        return
    reader, labels = InputReader(renamed), LabelReader([renamed.json_schema])
    _, fields = key.task
    rows = read_inputs(old, variables=reader.columns)

    def fits(row: InputCells) -> bool:  # Another recipe may have had the old name before.
        answer = as_data(labels.read(row))
        has_other_fields = isinstance(answer, dict) and bool(fields) and fields.isdisjoint(answer)
        return not has_other_fields and any(column in row for column in reader.columns)

    if all(map(fits, rows)) and not key.file.exists():
        _copy(old, key.file.with_suffix(old.suffix))
        return
    for row in filter(fits, rows):
        corrects = {_CORRECTS: row[_CORRECTS]} if row.get(_CORRECTS) else {}
        if (answer := labels.read(row)) is not None and key.answer(without_labels(row)) is None:
            write_label(key.file, reader.cells(row) | corrects, answer)


def carry_corrections(old_name: str, renamed: Recipe) -> None:
    """For a return to an earlier name, whose files are copies from then: what was labelled since wins."""
    reader, labels = InputReader(renamed), LabelReader([renamed.json_schema])
    for file_of in (default_file, queue_file):
        newer, older = file_of(old_name), file_of(lineage(renamed))
        if not (newer.is_file() and older.is_file() and newer.stat().st_mtime > older.stat().st_mtime):
            continue
        unchanged = {dump(row) for row in read_inputs(older, variables=reader.columns)}
        for row in read_inputs(newer, variables=reader.columns):
            if dump(row) not in unchanged:
                marks = {name: row[name] for name in (_CORRECTS, FROM_QUEUE) if row.get(name)}
                write_label(older, reader.cells(row) | marks, labels.read(row))


def _copy(labels: Path, target: Path) -> None:
    try:
        write_atomically(target, labels.read_bytes())
    except OSError as error:
        raise InputError(
            f"The labels did not follow the new name ({error.strerror}). Copy {labels} to {target.name}."
        ) from None


def _saved_at(file: Path) -> datetime:
    """A folder of documents was saved when its newest file was. One that is gone counts as never saved."""
    times = [0.0]
    with suppress(OSError):
        times += [each.stat().st_mtime for each in (file, *(file.iterdir() if file.is_dir() else ()))]
    return datetime.fromtimestamp(max(times), UTC)


def stored_grade(rubric: str, value: Json, expected: Json) -> Match | None:
    grade = stored_grades().get(grade_key(rubric, value, expected))
    return grade and Match(grade.right, grade.reason)


def score_value(
    scorer: Scorer, outcome: str, value: Json, expected: Json, *, grader: Grader = stored_grade
) -> Score:
    """A fallback is not the model's value, so it has nothing right even where it agrees."""
    return scorer.score(value, expected, has_value=outcome in USABLE, grader=grader)


def _answer_digest(answer: Json) -> str:
    return "label-" + sha256(dump(as_data(answer)).encode(errors="surrogatepass")).hexdigest()[:8]


@lru_cache(maxsize=16)
def _can_hold_labels(file: Path, version: str | None) -> bool:
    return version is not None and can_hold_labels(file)


@lru_cache(maxsize=16)
def _rows_by_key(
    file: Path, version: str | None, reader: InputReader, schema_json: str
) -> dict[str, list[InputCells]]:
    """A file whose encoding had to be named is not read again. Its runs have its labels."""
    if version is None or encoding_problem(file, file.name):
        return {}
    rows = with_plain_labels(read_inputs(file, variables=reader.columns), [json.loads(schema_json)])
    return _index(rows, reader, file)


def _index(
    rows: Iterable[InputCells], reader: InputReader, file: Path | str | None
) -> dict[str, list[InputCells]]:
    found = defaultdict(list)
    for row in rows:
        found[_key_in(file, reader, row)].append(row)
    return dict(found)


def _key_in(file: Path | str | None, reader: InputReader, row: InputCells) -> str:
    """A dataset names its attachments, which count by their content unless they are gone."""
    try:
        return reader.key(row, files_in(Path(file).parent) if file else None)
    except InputError:
        return reader.key(row)
