"""Turn scored results into what a fit reads: one answer for each input, and the signals of its fields."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np

from workbench.calibration.fitting import Observed
from workbench.core.label_columns import SomeFields, SomeItems, is_partial
from workbench.core.values import Json, Location, dump, json_path, scalars
from workbench.evaluation.acceptance import wrong_fields
from workbench.evaluation.results import Result
from workbench.evaluation.variant import VariantReport
from workbench.recipes.input_key import InputReader
from workbench.recipes.prompt import row_text
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import Review
from workbench.reviewing.answer import Answer
from workbench.reviewing.doubt import describes_input, field_kind
from workbench.reviewing.signals import MAX_TEXT, FieldEvidence, gather, whole_answer
from workbench.running.records import USABLE
from workbench.schema.index import Outline

_MAX_LABELLED_CHARACTERS = 300_000  # A recipe has a size limit.


def scored_by_input(variant: VariantReport) -> dict[str, Result]:
    """One result for each input, picked by a hash, so that neither their order nor their score decides."""
    found = defaultdict(list)
    for result in variant.results:
        if result.score and result.score.right is not None:
            found[result.case.key].append(result)
    return {
        key: sorted(results, key=lambda each: dump([each.value, each.diff]))[int(key, 16) % len(results)]
        for key, results in found.items()
    }


def distinct_inputs(keys: Sequence[str], groups: Mapping[str, int]) -> list[str]:
    """One of each group of near copies, in an order that is as good as random."""
    shuffled = sorted(keys, key=lambda key: sha256(key.encode()).digest())
    return list({groups[key]: key for key in shuffled}.values())


def labelled_lines(recipe: Recipe, first: Sequence[Result], second: Sequence[Result] = ()) -> str:
    """The text of `review.labelled`. Empty unless the answers have labels: choices about the whole input."""
    if not (paths := _label_paths(recipe, first)):
        return ""
    lines, size, reader = [], 0, InputReader(recipe)
    for position, result in enumerate(first):
        entry: dict[str, Any] = {"input": row_text(recipe, reader.cells(result.case.attached))[:MAX_TEXT]}
        entry["right"], entry["wrong"] = _labels(result, paths)
        if second:
            _, entry["second_wrong"] = _labels(second[position], paths)
        if entry["right"]:
            lines.append(dump({key: part for key, part in entry.items() if part or key == "input"}) + "\n")
            size += len(lines[-1])
        if size > _MAX_LABELLED_CHARACTERS:
            break
    return "".join(lines)


def _label_paths(recipe: Recipe, results: Sequence[Result]) -> set[str]:
    outline = Outline(recipe.json_schema or {})
    balance = Counter[str]()
    for result in results:
        for each in result.score.fields if result.score else ():
            if not isinstance(each.expected, dict | list | None) and describes_input(each.location):
                is_choice = field_kind(each.location, each.expected, outline.at(each.location)) == "choice"
                balance[each.field] += 1 if is_choice else -1
    return set(+balance)


def _labels(result: Result, paths: set[str]) -> tuple[dict[str, list[Json]], dict[str, list[Json]]]:
    right, wrong = defaultdict(list), defaultdict(list)
    for each in result.score.fields if result.score else ():
        if each.field in paths and not any(
            isinstance(side, dict | list) for side in (each.value, each.expected)
        ):
            right[each.field].append(each.value if each.kind == "right" else each.expected)
            if each.kind != "right":
                wrong[each.field].append(each.value)
    return right, wrong


def unscored_paths(results: Sequence[Result]) -> list[str]:
    """The fields that answers have, and no label covers."""
    seen, scored = set[str](), set[str]()
    for result in results:
        fields = scalars(result.answer.value) if result.answer and result.answer.is_usable else []
        for (location, _), wrong in zip(
            fields, wrong_fields(result.score, result.expected, fields), strict=True
        ):
            (seen if wrong is None else scored).add(json_path(location, any_index=True))
    return sorted(seen - scored)


def labelled_items(results: Iterable[Result], unscored: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """For `review.labelled_items`. A column `expected.tags.0` says nothing about the other tags."""
    labelled, unlabelled = defaultdict[str, set[str]](set), set[str]()
    for result in results:
        for location, _ in scalars(result.answer.value) if result.answer and result.answer.is_usable else ():
            if (has_label := _has_item_label(result.expected, location)) is not None:
                labelled[json_path(location, any_index=True)].add(json_path(location))
                if not has_label:
                    unlabelled.add(json_path(location))
    return {path: tuple(sorted(labelled[path] - unlabelled)) for path in sorted(labelled.keys() - unscored)}


def _has_item_label(expected: Any, location: Location) -> bool | None:
    """None outside the lists that are labelled by position."""
    is_by_position = False
    for part in location:
        is_by_position = is_by_position or isinstance(expected, SomeItems)
        if not isinstance(expected, dict) or part not in expected:
            return not isinstance(expected, SomeItems | SomeFields) if is_by_position else None
        expected = expected[part]
    return True if is_by_position else None


def most_attempts(results: Sequence[Result]) -> int:
    """A log that ends at an invalid reply does not show what the retry would have given."""
    answers = [each.answer for each in results if each.answer]
    cut_short = [each.requests or 1 for each in results if each.reply and each.outcome not in USABLE]
    return min([max((each.attempts for each in answers), default=1), *cut_short])


def label_gaps(results: Mapping[str, Result]) -> dict[str, set[str]]:
    """The inputs that lack labels which others have, with those fields. A wrong value there would pass."""
    labelled = {
        key: {each.field.partition("[*]")[0] + "." for each in result.score.fields}
        for key, result in results.items()
        if result.score
    }
    wanted, gaps = set[str]().union(*labelled.values()), defaultdict(set)
    for key, own in labelled.items():
        for path in wanted - own if is_partial(results[key].expected) else ():
            if not any(path.startswith(other) or other.startswith(path) for other in own):
                gaps[key].add(path.removesuffix("."))
    return dict(gaps)


class _LabelledField(NamedTuple):
    owner: int  # The position of its input.
    evidence: FieldEvidence
    missing: set[str]  # The signals that its answer lacks.
    is_wrong: bool | None  # None if no label covers it.


def _labelled_fields(
    recipe: Recipe, review: Review, results: Sequence[Result], answers: Iterable[Answer]
) -> list[_LabelledField]:
    """If an answer can be wrong with no wrong field, each also gets one that stands for the whole."""
    fields, wholes, needs_whole, attempts = [], [], False, most_attempts(results)
    for owner, (result, answer) in enumerate(zip(results, answers, strict=True)):
        if not answer.is_usable or answer.attempts > attempts:
            continue
        evidence, missing = gather(recipe, result.case.attached, answer)
        evidence = [each for each in evidence if each.path not in review.unscored]
        if review.per == "answer" and any(each.is_unlabelled(review) for each in evidence):
            continue
        evidence = [each for each in evidence if not each.is_unlabelled(review)]
        values = ((each.suspect.location, each.suspect.value) for each in evidence)
        verdicts = wrong_fields(result.score, result.expected, values)
        for each, is_wrong in zip(evidence, verdicts, strict=True):
            # In a list that is scored in any order, the label of this position did not match its item.
            is_unmatched = is_wrong is None and _has_item_label(result.expected, each.suspect.location)
            fields.append(_LabelledField(owner, each, missing, True if is_unmatched else is_wrong))
        is_wrong_otherwise = None if any(verdicts) else result.is_wrong
        wholes.append(_LabelledField(owner, whole_answer(answer), missing, is_wrong_otherwise))
        needs_whole = needs_whole or bool(is_wrong_otherwise) or not evidence
    return fields + wholes if review.per == "answer" and needs_whole else fields


def observe(
    recipe: Recipe,
    results: Sequence[Result],
    others: Sequence[Result] | None = None,
    *,
    is_escalated: bool = False,
) -> Observed:
    """`others` are the other model's results for the same inputs, if a run would have them."""
    review, answers = recipe.review or Review(), []
    for position, result in enumerate(results):
        other = others[position].answer if others else None
        values = (other.value,) if other and other.is_usable else ()
        answers.append(replace(result.answer or Answer(), others=values, is_escalated=is_escalated))
    fields = _labelled_fields(recipe, review, results, answers)
    by_field = [each.evidence.signals for each in fields]
    names = sorted({name for signals in by_field for name in signals})
    matrix = [
        [np.nan if name in each.missing else signals.get(name, 0.0) for name in names]
        for each, signals in zip(fields, by_field, strict=True)
    ]
    records = sorted({name for each in fields for name in (each.evidence.field, each.evidence.label)})
    number = {name: position for position, name in enumerate(records)}
    owner = np.array([each.owner for each in fields], dtype=np.intp)
    sizes = np.array([len(scalars(each.value)) if each.is_usable else 0 for each in answers], dtype=float)
    return Observed(
        per_answer=review.per == "answer",
        owner=owner,
        names=names,
        signals=np.array(matrix, dtype=float).reshape(len(fields), len(names)),
        records=records,
        field=np.array([number[each.evidence.field] for each in fields], dtype=np.intp),
        label=np.array([number[each.evidence.label] for each in fields], dtype=np.intp),
        is_wrong=np.array([each.is_wrong is True for each in fields], dtype=bool),
        is_scored=np.array([each.is_wrong is not None for each in fields], dtype=bool),
        is_given=np.array([each.evidence.suspect.value is not None for each in fields], dtype=bool),
        answer_is_wrong=np.array([result.is_wrong for result in results], dtype=bool),
        uncovered=sizes - np.bincount(owner, minlength=len(answers)),
    )
