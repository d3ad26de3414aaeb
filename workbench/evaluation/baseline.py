"""A saved report, which a later gate compares with.

It holds the values and their grades as well as the figures. They are scored again with the later labels and
`scoring`, so that correcting a label never looks like a change in the model.
"""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from workbench.core.label_columns import without_labels
from workbench.core.values import Json, dump, json_path
from workbench.core.words import count
from workbench.errors import InputError
from workbench.evaluation.dataset import Case
from workbench.evaluation.results import InvalidReply, Result
from workbench.evaluation.variant import VariantReport
from workbench.files.writing import check_writable, write_output
from workbench.history.grades import grade_key
from workbench.history.labels import stored_grade
from workbench.running.records import USABLE, Outcome
from workbench.scoring.matching import Match
from workbench.scoring.score import Grader
from workbench.scoring.totals import AS_PARSED, Totals
from workbench.text import read_text

FORMAT = 2
NEW_BASELINE = "Make a new one: run the last good recipe with `--save FILE`, and without --baseline."


class NotComparableError(Exception):
    """Why a baseline cannot be compared with a variant."""


class SavedScore(BaseModel):
    """The value's score as parsed, for when its input is gone and it cannot be scored again."""

    right: bool | None
    matched: int
    given: int
    wanted: int


class SavedResult(BaseModel):
    key: str  # `input_key`. In format 1, the row's id, or else a hash of all its cells.
    outcome: Outcome
    value: Any
    parsed: Any = None  # The value of an invalid reply. Format 1 has none.
    score: SavedScore | None = None

    def totals(self, measure: str, runs_per_input: int) -> Totals:
        weight = 1 / runs_per_input
        score = self.score or SavedScore(right=True, matched=1, given=1, wanted=1)  # The strictest guess.
        if self.outcome not in USABLE and measure != AS_PARSED:
            return Totals(runs=1, inputs=weight, wanted=weight * score.wanted)
        matched, given, wanted = float(score.matched), score.given, score.wanted
        if measure == AS_PARSED:
            matched, given, wanted = (1 if score.right else 2 * matched / max(given + wanted, 1)), 1, 1
        return Totals(
            runs=1,
            right_runs=1 if score.right else 0,
            inputs=weight,
            right_inputs=weight if score.right else 0,
            matched=weight * matched,
            given=weight * given,
            wanted=weight * wanted,
        )


class SavedVariant(BaseModel):
    variant: str
    right: float | None = None
    results: list[SavedResult]
    grades: dict[str, bool] = {}  # By `grade_key`. Format 1 has none.

    def totals_by_input(self, measure: str) -> dict[str, Totals]:
        """By the labels and `scoring` of the time when it was saved."""
        results = defaultdict(list)
        for old in self.results:
            results[old.key].append(old)
        return {key: Totals.sum(old.totals(measure, len(own)) for old in own) for key, own in results.items()}


class Baseline(BaseModel):
    format: Literal[1, 2]
    variants: list[SavedVariant] = Field(min_length=1)

    def saved_for(self, variant: VariantReport) -> SavedVariant:
        """The variant of that name. A baseline with only one variant serves for all."""
        # Where several models ran, each variant was named after its own.
        spellings = (variant.name, f"{variant.name}: {variant.model}", variant.model)
        for name in spellings:
            if saved := next((each for each in self.variants if each.variant == name), None):
                return saved
        if len(self.variants) == 1:
            return self.variants[0]
        names = ", ".join(each.variant for each in self.variants)
        raise NotComparableError(f"the baseline has no variant of this name. It has {names}.")

    def rescored(self, variant: VariantReport) -> VariantReport:
        """The saved values for the variant's inputs, scored in the same way as its own."""
        saved = self.saved_for(variant)
        if self.format == 1:
            return _rescored_format_1(saved, variant)

        def grade(rubric: str, value: Json, expected: Json) -> Match:
            # After a label or rubric has changed there is no grade. Taking the old value as right can only
            # make the gate stricter.
            return Match(saved.grades.get(grade_key(rubric, value, expected), True))

        rows = defaultdict(list)
        for case in _scored_rows(variant):
            rows[case.key].append(case)
        return _rescored(saved, variant, rows, grade)


def _scored_rows(variant: VariantReport) -> list[Case]:
    return list({each.case.number: each.case for each in variant.results if each.score}.values())


def _rescored(
    saved: SavedVariant, variant: VariantReport, rows: dict[str, list[Case]], grader: Grader
) -> VariantReport:
    """Rows with one input may have different labels, so they take that input's saved values in turn."""
    values = defaultdict(list)
    for old in saved.results:
        values[old.key].append(old)
    results = []
    for key, cases in rows.items():
        olds = values.get(key, [])
        for number, old in enumerate(olds):
            case = cases[number * len(cases) // len(olds)]
            invalid = None if old.parsed is None else InvalidReply(old.parsed)
            results.append(
                variant.scored(Result(case, old.outcome, old.value, invalid=invalid), grader=grader)
            )
    return replace(variant, results=results, left_out=())


def _rescored_format_1(saved: SavedVariant, variant: VariantReport) -> VariantReport:
    """Format 1 says neither which input an id stood for nor how a value was graded, so both are checked."""
    rows = defaultdict(list)
    for case in _scored_rows(variant):
        rows[_format_1_key(case)].append(case)
    before = _rescored(saved, variant, rows, stored_grade)
    verdicts = [result.score.right for result in before.results if result.score and result.score.fields]
    saved_keys = {old.key for old in saved.results}
    lost = saved_keys - {_format_1_key(result.case) for result in variant.results}
    if None in verdicts:
        problem = "it holds no grades for the fields that have a rubric"
    elif lost:
        problem = "some of its rows are no longer in the dataset, or have changed"
    elif any(result.case.id for result in before.results) and _has_fallen(verdicts, saved.right):
        problem = "its values no longer get the score that it saved, so its ids may now be other inputs"
    else:
        return before
    raise NotComparableError(f"the baseline is from an earlier release, and {problem}.")


def _format_1_key(case: Case) -> str:
    cells = json.dumps(without_labels(case.input), sort_keys=True, default=str)
    return case.id or sha256(cells.encode()).hexdigest()[:16]


def _has_fallen(verdicts: list[bool | None], saved_share: float | None) -> bool:
    return saved_share is None or verdicts.count(True) < round(saved_share * len(verdicts), 6)


def check_replaceable(path: str | os.PathLike[str], *, only_inputs: int | None = None) -> None:
    """Raise unless a baseline may be written there. `only_inputs` is the size of a partial run."""
    check_writable(path, make_folder=True)
    if not _has_content(path):
        return
    try:
        earlier = read_baseline(path)
    except InputError:
        raise InputError(
            f"{path} is not a baseline that this release can read, so it is not replaced. Choose another "
            "name, or delete the file."
        ) from None
    inputs = len({old.key for saved in earlier.variants for old in saved.results})
    if only_inputs is not None and only_inputs < inputs:
        raise InputError(
            f"The baseline {path} has {count(inputs, 'input')}, so a run on only {only_inputs:,} does not "
            "replace it. Evaluate them all, or choose another name."
        )


def _has_content(path: str | os.PathLike[str]) -> bool:
    return Path(path).is_file() and Path(path).stat().st_size > 0


def save_baseline(
    path: str | os.PathLike[str],
    variants: Sequence[VariantReport],
    *,
    measure: str,
    notes: Sequence[str],
    is_partial: bool,
) -> None:
    """Raises `InputError`, and leaves the file as it is, unless every variant is complete."""
    for variant in variants:
        if reason := variant.why_no_verdict:
            raise InputError(f"The baseline {path} was not written, because {reason}")
        if not (variant.totals.right_runs or variant.totals.matched) and _has_content(path):
            raise InputError(
                f"The baseline {path} was not replaced, because {variant.name} got no field right, so no "
                "later run could do worse. Check the model and the recipe. To start over, delete the file."
            )
    inputs = min(len(variant.by_input) for variant in variants)
    check_replaceable(path, only_inputs=inputs if is_partial else None)
    saved = [variant.to_dict() | _saved_values(variant) for variant in variants]
    data = {"format": FORMAT, "measure": measure, "notes": list(notes), "variants": saved}
    write_output(path, dump(data, indent=1) + "\n")


def _saved_values(variant: VariantReport) -> dict[str, Any]:
    scored = [result for result in variant.results if result.score]
    grades = {}

    def keep_grade(rubric: str, value: Json, expected: Json) -> Match | None:
        if match := stored_grade(rubric, value, expected):
            grades[grade_key(rubric, value, expected)] = match.is_right
        return match

    if any(comparison.rubric for comparison in variant.recipe.scoring.values()):
        for result in scored:
            variant.scored(result, grader=keep_grade)
    results = [
        {"key": each.case.key, "outcome": each.outcome, "value": each.value}
        | ({"parsed": each.invalid.value} if each.invalid else {})
        | {"score": {name: getattr(each.score_as_parsed, name) for name in SavedScore.model_fields}}
        for each in scored
    ]
    return {"results": results, "grades": grades}


def read_baseline(path: str | os.PathLike[str]) -> Baseline:
    remedy = "Make one with `workbench evaluate --save FILE`, or `report.save(path)`."
    try:
        data = json.loads(read_text(Path(path), f"the baseline {path}"))
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise InputError(f"The baseline {path} was saved by a newer release. Upgrade the workbench.")
        return Baseline.model_validate(data)
    except OSError as error:
        raise InputError(f"Cannot read the baseline {path}: {error.strerror}. {remedy}") from None
    except json.JSONDecodeError as error:
        problem = f"it has a syntax error on line {error.lineno:,}, column {error.colno:,} ({error.msg})"
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"at {json_path(first['loc'])}, {first['msg'][0].lower()}{first['msg'][1:]}"
    except RecursionError:
        problem = "it is nested too deeply"
    raise InputError(f"The baseline {path} is not a saved report: {problem}. {remedy}")
