"""`calibrate` in the background, for the app. Its result is stored, since the requests were paid for."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from workbench.calibration.api import calibrate
from workbench.calibration.bound import fewest_inputs
from workbench.calibration.curve import Counts, Point
from workbench.calibration.policy import Policy
from workbench.calibration.queue import queue_labels, with_documents
from workbench.core.words import count
from workbench.errors import InputError, WorkbenchError
from workbench.evaluation.dataset import Dataset
from workbench.evaluation.scoring import unlearned_cases
from workbench.files.writing import write_atomically
from workbench.history.labels import FROM_QUEUE, labels_from_app
from workbench.history.store import History
from workbench.paths import home
from workbench.recipes.near_copies import copy_groups
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.running.connection import Connection
from workbench.running.jobs import Job
from workbench.scoring.expected import LabelReader, is_blank

FORMAT = 1
_PLENTY = 3  # Times the inputs that a flawless recipe needs.


@dataclass(frozen=True, kw_only=True)
class CalibrationPlan:
    """What a calibration will send, and what its bound will rest on."""

    recipe: Recipe
    rows: Sequence[Mapping[str, Any]]  # All that have a label.
    sent: int
    counted: int  # At most: an input may yet get no reply, or lack a label for one of its reply's fields.

    def describe(self, to_whom: str) -> str:
        sentences = [f"This sends {count(self.sent, 'labelled input')} to {to_whom}."]
        if learned := len(self.rows) - self.sent:
            sentences.append(f"It leaves out {learned:,} that the recipe learned from, near copies included.")
        if self.counted < self.sent:
            sentences.append(
                f"Only {self.counted:,} can count towards the bound, as near copies and labels from the "
                "review queue do not."
            )
        return " ".join(sentences)

    def shortfall(self, max_error: float) -> str:
        """Why there may be too few inputs to promise that error. Empty if there are plenty."""
        inputs, fewest = count(self.counted, "input"), fewest_inputs(max_error)
        goal = f"an error under {max_error * 100:g}%"
        if self.counted < fewest:
            return f"{inputs} cannot show {goal}. Even with no wrong answer, that takes {fewest:,}."
        if self.counted < _PLENTY * fewest:
            return f"{inputs} may be too few to show {goal}. It takes {fewest:,} accepted with none wrong."
        return ""


def plan_calibration(recipe: Recipe, rows: Sequence[Mapping[str, Any]], history: History) -> CalibrationPlan:
    """For the labelled ones of `rows`, and those from the queue."""
    labels = LabelReader([recipe.json_schema])
    rows = [*rows, *with_documents(queue_labels(recipe), history)]
    from_app = labels_from_app(recipe, rows, None)  # Not copied into the rows, where they would go stale.
    rows = [row for at, row in enumerate(rows) if from_app.get(at, labels.read(row)) is not None]
    cases = unlearned_cases([recipe], Dataset.of(rows, [recipe]).cases)
    groups = copy_groups(recipe, [case.attached for case in cases])
    unbiased = {
        group for case, group in zip(cases, groups, strict=True) if is_blank(case.input.get(FROM_QUEUE, ""))
    }
    return CalibrationPlan(recipe=recipe, rows=rows, sent=len(cases), counted=len(unbiased))


class CalibrationJob(Job):
    """In the end it has a `policy` or an `error`."""

    def __init__(
        self,
        id: str,
        plan: CalibrationPlan,
        connection: Connection,
        history: History,
        *,
        per: Literal["answer", "field"],
        second_model: str | None,
        resume: bool,
    ) -> None:
        super().__init__(id)
        self.recipe, self.rows = plan.recipe, plan.rows
        self.size = plan.sent * (2 if second_model else 1)
        self.ended, self.is_resumed = 0, resume
        self.messages: list[str] = []  # Such as the estimate of the cost.
        self.policy: Policy | None = None
        self._options: dict[str, Any] = {
            "per": per, "second_model": second_model, "resume": resume, "history": history,
            "model": connection.model, "base_url": connection.base_url, "api_key": connection.api_key,
            "limits": connection.limits,
        }  # fmt: skip

    def __call__(self, message: str) -> None:
        self.messages.append(message)

    def count_run(self) -> None:
        self.ended += 1
        if self.cancelled:
            raise InputError("It was stopped.")

    def _work(self) -> None:
        try:
            self.policy = calibrate(self.recipe, self.rows, progress=self, **self._options)
            _store(self.policy, digest(self.recipe))
        finally:
            self._options.clear()  # A finished job is kept, and its key need not be.

    def _interrupt(self) -> None:
        """The open requests are finished, because they are paid for. Then `count_run` stops the rest."""


def policy_path(recipe_digest: str) -> Path:
    return home() / "calibrations" / f"{recipe_digest}.json"


def _store(policy: Policy, recipe_digest: str) -> None:
    curve = [vars(point) for point in policy.curve]
    fields = {name: getattr(policy, name) for name in Policy.__dataclass_fields__}
    stored = {"format": FORMAT, "policy": fields | {"fitted": policy.fitted.to_dict(), "curve": curve}}
    path = policy_path(recipe_digest)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, json.dumps(stored, default=lambda array: array.tolist()))
    except OSError as error:
        raise InputError(
            f"The result cannot be stored ({error}), so keep it before you stop the app."
        ) from None


def stored_policy(recipe_digest: str) -> Policy | None:
    """The result of the last calibration that the app finished for this version of a recipe."""
    if not (path := policy_path(recipe_digest)).is_file():
        return None
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != FORMAT:
            raise InputError(f"It has format {stored['format']}, which needs a newer workbench.")
        fields = stored["policy"]
        curve = [
            Point(**point | {"counts": [Counts(*map(np.array, each)) for each in point["counts"]]})
            for point in fields["curve"]
        ]
        return Policy(**fields | {"fitted": Recipe.from_dict(fields["fitted"]), "curve": curve})
    except (OSError, ValueError, LookupError, TypeError, WorkbenchError) as error:
        raise InputError(f"Cannot read the last calibration from {path}: {error} Calibrate again.") from None
