"""The review queue: the runs that need a person, a random sample of the others, and the labels given there.

The queue shows mostly doubtful answers, so its labels are a biased sample. They are kept in a file of their
own, and each row is marked, so that none counts towards a bound wherever it is copied.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from workbench.calibration.bound import lower_bound, upper_bound
from workbench.core.attachments import split_reference
from workbench.core.values import Json
from workbench.core.words import count, percent
from workbench.evaluation.acceptance import accepted_verdicts
from workbench.files.datasets import read_inputs
from workbench.files.labels import write_label
from workbench.history.labels import FROM_QUEUE, Labels, queue_file, score_value
from workbench.history.store import History
from workbench.recipes.input_key import InputReader
from workbench.recipes.promise import has_promise, why_void
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import lineage
from workbench.running.records import Run
from workbench.scoring.expected import LabelReader
from workbench.scoring.score import Scorer

_SAMPLED_SHARE = 0.05
_SMALLEST_SAMPLE = 10


class Queue(NamedTuple):
    doubtful: list[Run]  # The most doubtful first. Each run's `doubts` are in that order too.
    sample: list[Run]  # Accepted answers, drawn at random.


@dataclass(frozen=True, kw_only=True)
class SampleError:
    """The error among the accepted answers that were drawn at random and then labelled."""

    per: str
    max_error: float
    checked: int  # Answers or fields.
    wrong: int
    low: float  # Each a 95% bound.
    high: float

    @property
    def rate(self) -> float | None:
        return self.wrong / self.checked if self.checked else None

    @property
    def is_broken(self) -> bool:
        """Whether the error has passed the promise by more than chance explains."""
        return self.low > self.max_error

    @property
    def sentence(self) -> str:
        if self.rate is None:
            return "No accepted answer has been checked yet."
        checked = count(self.checked, f"checked {self.per}")
        verb = "was" if 1 in (self.wrong, self.checked) else "were"
        found = f"In the spot check, {self.wrong:,} of {checked} {verb} wrong ({percent(self.rate)})"
        promise = f"the promised {self.max_error * 100:g}%"
        if self.is_broken:
            return f"{found}. That breaks {promise}, so calibrate again on recent inputs."
        if self.rate > self.max_error:
            return f"{found}. That is above {promise}, but may be chance. Check some more."
        return f"{found}, so far within {promise}."


def review_queue(runs: Iterable[Run]) -> Queue:
    """Of one recipe's runs, those whose input has no label from the queue yet. Each input comes once."""
    runs = one_for_each_input(runs)
    done = _answers(runs[0].recipe) if runs else {}

    def waiting(chosen: Iterable[Run]) -> list[Run]:
        return [run for run in chosen if _key(run) not in done]

    doubtful = sorted(waiting(run for run in runs if run.needs_review), key=lambda run: -run.decision.risk)
    return Queue(doubtful, waiting(_sample(runs)))


def label_from_queue(run: Run, answer: Json) -> Path:
    """Save the run's right answer, and return the file. None removes the label."""
    key = Labels().key_for(run.recipe)
    write_label(key.queue_file, key.cells_in_queue(run), answer)
    return key.queue_file


def queue_labels(recipe: Recipe) -> Sequence[Mapping[str, Any]]:
    """The labelled rows, to add to the dataset of the next calibration."""
    file = queue_file(lineage(recipe))
    return read_inputs(file, variables=InputReader(recipe).columns) if file.is_file() else []


def labelled_runs(recipe: Recipe) -> set[str]:
    """The ids of the runs that were labelled in the queue."""
    return {str(row.get(FROM_QUEUE)) for row in queue_labels(recipe)}


def with_documents(rows: Iterable[Mapping[str, Any]], history: History) -> list[Mapping[str, Any]]:
    """The queue's file only names a document. A row is left out if the history no longer has it."""
    found: list[Mapping[str, Any]] = []
    for row in rows:
        files = {
            name: history.attachment(cell)
            for name, cell in row.items()
            if isinstance(cell, str) and split_reference(cell)
        }
        if None not in files.values():
            found.append({**row, **files})
    return found


def sample_error(recipe: Recipe, runs: Iterable[Run]) -> SampleError | None:
    """Of the runs that were made under this recipe's promise. None if it makes none."""
    review = recipe.review
    if review is None or not has_promise(recipe):
        return None
    answers, scorer = _answers(recipe), Scorer(recipe.scoring, schema=recipe.json_schema)
    checked, wrong = [], []
    for run in _sample(one_for_each_input(runs)):
        is_same_promise = run.recipe.review and run.recipe.review.made_for == review.made_for
        if is_same_promise and (answer := answers.get(_key(run))) is not None:
            score = score_value(scorer, run.outcome, run.value, answer)
            verdicts = accepted_verdicts(review, run.decision, run.value, score, answer)
            checked.append(len(verdicts) - verdicts.count(None))
            wrong.append(verdicts.count(True))
    counts = np.array(checked, dtype=float), np.array(wrong, dtype=float)
    return SampleError(
        per=review.per,
        max_error=review.max_error,
        checked=sum(checked),
        wrong=sum(wrong),
        low=lower_bound(*counts),
        high=upper_bound(*counts),
    )


def one_for_each_input(runs: Iterable[Run]) -> list[Run]:
    """The newest finished run of each input, of those whose recipe is calibrated.

    A run whose promise is void, as with a model that was only compared, never replaces one that has it.
    """
    calibrated = (run for run in runs if run.finished and run.recipe.review and run.recipe.review.made_for)
    best_last = sorted(calibrated, key=lambda run: (why_void(run.recipe) is None, run.started))
    return list({_key(run): run for run in best_last}.values())


def _sample(runs: Sequence[Run]) -> list[Run]:
    """Drawn by a hash of the input, so that it is the same on every visit, and blind to the answer."""
    draws = sorted(
        (
            (int(sha256(f"sample {_key(run)}".encode()).hexdigest()[:8], 16) / 16**8, run)
            for run in runs
            if not run.needs_review
        ),
        key=lambda drawn: drawn[0],
    )
    return [
        run for place, (draw, run) in enumerate(draws) if place < _SMALLEST_SAMPLE or draw < _SAMPLED_SHARE
    ]


def _key(run: Run) -> str:
    return InputReader(run.recipe).key(run.input)


def _answers(recipe: Recipe) -> dict[str, Json]:
    inputs, labels = InputReader(recipe), LabelReader([recipe.json_schema])
    answers = {inputs.key(row): labels.read(row) for row in queue_labels(recipe)}
    return {key: answer for key, answer in answers.items() if answer is not None}
