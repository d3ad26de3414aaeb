"""Rows whose label is probably wrong: the model gives another answer, and something else speaks for it too.

That is the labels of the most similar inputs, or else the model's record on the field's other rows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from math import fsum
from typing import Any, NamedTuple

from workbench.core.grounding import input_text
from workbench.core.values import Json, dump, shorten
from workbench.core.words import percent
from workbench.core.written_values import normalize_text
from workbench.evaluation.dataset import Case
from workbench.evaluation.results import Result
from workbench.recipes.input_key import InputReader
from workbench.recipes.nearest import TextIndex
from workbench.recipes.recipe import Recipe
from workbench.running.records import USABLE
from workbench.scoring.per_label import LabelPairs, label_name
from workbench.scoring.results import FieldScore, field_name

_NEIGHBOURS = 20
_READ = 2_000  # The characters of an input that its neighbours are found by.
_SAMPLE = 200  # The inputs on which the neighbours show whether they can tell a field's labels at all.
_ALIEN = 0.02  # With less of its neighbours' vote, a label does not belong among them.
_KNOWN = 3  # Other inputs with a label, before they say anything about it.
# How often the model must match a field's other labels, for its word alone to cast doubt on one.
_TRUSTED_ALONE, _TRUSTED_TOGETHER = 0.75, 0.5


class SuspectLabel(NamedTuple):
    case: Case
    path: str
    expected: Json  # The label in doubt.
    suggested: Json  # What the model gave.
    score: float  # From 0 to 1. It ranks the rows, and is no probability.
    reason: str

    @property
    def id(self) -> str | None:
        return self.case.id

    @property
    def row(self) -> int:
        """Its position in the dataset, from 1."""
        return self.case.number

    @property
    def input(self) -> Any:
        return self.case.input

    @property
    def sentence(self) -> str:
        label, other = (shorten(label_name(each), 60) for each in (self.expected, self.suggested))
        return f"{field_name(self.path)} is labelled {label}, and may be {other}. {self.reason}"

    def to_dict(self) -> dict[str, Json]:
        names = ("row", "id", "path", "expected", "suggested", "score", "reason")
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return f"<Suspect label of {self.case.name}: {self.sentence}>"


class _Dispute(NamedTuple):
    case: Case
    field: FieldScore
    share: float  # Of the valid answers, those that give this value. Each variant weighs the same.
    variants: int  # That answered.


def suspect_labels(
    variants: Sequence[Sequence[Result]], recipe: Recipe, labels: Mapping[str, LabelPairs]
) -> list[SuspectLabel]:
    """The most suspect first, each row once. `variants` has each one's results."""
    answers = [[each for each in own if each.score and each.outcome in USABLE] for own in variants]
    disputes = list(_disputes(answers))
    if not disputes:
        return []
    cases = {each.case.key: each.case for own in variants for each in own if each.score}
    neighbourhood, record = _Neighbourhood(cases, recipe, labels), _Agreement(answers)
    found = filter(None, (_judged(each, neighbourhood, record) for each in disputes))
    by_row: dict[int, SuspectLabel] = {}
    for suspect in sorted(found, key=lambda each: (-each.score, each.case.key, each.path)):
        by_row.setdefault(suspect.row, suspect)
    return list(by_row.values())


def _disputes(variants: Sequence[Sequence[Result]]) -> Iterator[_Dispute]:
    """The fields for which most answers give one and the same value, which is not the label."""
    rows: dict[int, dict[int, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for number, results in enumerate(variants):
        for result in results:
            rows[result.case.number][number].append(result)
    for by_variant in rows.values():
        shares: dict[tuple[str, str], float] = defaultdict(float)
        fields: dict[tuple[str, str], FieldScore] = {}
        for results in by_variant.values():
            for result in results:
                own = {
                    (each.field, dump([each.expected, each.value])): each
                    for each in (result.score.mismatches if result.score and result.is_wrong else ())
                    if each.value is not None and not each.in_unpaired_item
                }
                fields |= own
                for key in own:
                    shares[key] += 1 / len(results) / len(by_variant)
        for key, share in shares.items():
            if (share := round(share, 9)) > 0.5:
                yield _Dispute(result.case, fields[key], share, len(by_variant))


def _judged(dispute: _Dispute, neighbourhood: "_Neighbourhood", record: "_Agreement") -> SuspectLabel | None:
    case, field, share, variants = dispute
    are_unanimous = variants > 1 and share == 1
    if are_unanimous:
        reason = "Both variants say so" if variants == 2 else f"All {variants} variants say so"
    else:
        reason = "The model says so" if share == 1 else "Most answers say so"
    if votes := neighbourhood.votes(case.key, field.field):
        label = neighbourhood.label_of(case.key, field.field)
        own, other = votes[label], votes[label_name(field.value)]
        if other >= _ALIEN and (own < _ALIEN or other > 2 * own):
            reason += f", and {percent(own, digits=0)} of similar inputs have this label, "
            reason += f"against {percent(other, digits=0)}."
        elif own < _ALIEN and neighbourhood.uses[field.field][label] > _KNOWN:
            reason += ", and the other inputs with this label are not like this one."
        elif own < 0.5 and record.agreement(dispute) >= _TRUSTED_ALONE and are_unanimous:
            reason += ", and similar inputs are divided."
        else:
            return None
        # Two labels that lie close are often confused by the model. A slip of the hand lands anywhere.
        strength = (1 + other) / 2 * _ALIEN / (_ALIEN + own)
    else:
        agreement = record.agreement(dispute)
        is_enough = are_unanimous or (neighbourhood.has_labels(field.field) and record.knows(field))
        if not is_enough or agreement < (_TRUSTED_TOGETHER if are_unanimous else _TRUSTED_ALONE):
            return None
        reason += (
            f", and {percent(agreement, digits=0)} of the other answers for this field match their labels."
        )
        strength = agreement / 2
    return SuspectLabel(case, field.path, field.expected, field.value, round(share * strength, 6), reason)


class _Agreement:
    """How often the valid answers match the labels, by field."""

    def __init__(self, variants: Sequence[Sequence[Result]]) -> None:
        self._variants = variants

    @cached_property
    def _counts(self) -> Counter[tuple[str, bool]]:
        scores = [each.score for results in self._variants for each in results if each.score]
        return Counter((each.field, each.kind == "right") for score in scores for each in score.fields)

    @cached_property
    def _right_values(self) -> Counter[tuple[str, str]]:
        scores = [each.score for results in self._variants for each in results if each.score]
        right = (each for score in scores for each in score.fields if each.kind == "right")
        return Counter((each.field, label_name(each.value)) for each in right)

    def knows(self, field: FieldScore) -> bool:
        """Whether the model was right to give this label elsewhere. Its record on others says little."""
        return self._right_values[field.field, label_name(field.value)] >= _KNOWN

    def agreement(self, dispute: _Dispute) -> float:
        right, wrong = (self._counts[dispute.field.field, is_right] for is_right in (True, False))
        return right / max(right + wrong - dispute.variants, right, 1)


class _Neighbourhood:
    """What the labels of the most similar inputs say, for the fields that have one label for each input."""

    def __init__(self, cases: Mapping[str, Case], recipe: Recipe, labels: Mapping[str, LabelPairs]) -> None:
        self._cases, self._recipe, self._keys = cases, recipe, sorted(cases)  # Keys are hashes.
        self._labels = {
            path: {key: expected for (expected, _), inputs in sorted(pairs.items()) for key in inputs}
            for path, pairs in labels.items()
            if "[*]" not in path
        }
        self.uses = {path: Counter(own.values()) for path, own in self._labels.items()}
        self._can_tell: dict[str, bool] = {}

    @cached_property
    def _texts(self) -> dict[str, str]:
        reader = InputReader(self._recipe)
        return {
            key: normalize_text(input_text(reader.cells(self._cases[key].attached))[:_READ])
            for key in self._keys
        }

    @cached_property
    def _index(self) -> TextIndex:
        return TextIndex(list(self._texts.values()))

    def has_labels(self, path: str) -> bool:
        return path in self._labels

    def label_of(self, key: str, path: str) -> str:
        return self._labels[path][key]

    def votes(self, key: str, path: str) -> defaultdict[str, float]:
        """Each label's share. Empty where similar inputs say no more about the field than a guess does."""
        if key not in self._labels.get(path, ()):
            return defaultdict(float)
        if path not in self._can_tell:
            self._can_tell[path] = self._beats_guessing(path)
        return self._votes(key, path) if self._can_tell[path] else defaultdict(float)

    def _votes(self, key: str, path: str) -> defaultdict[str, float]:
        votes = defaultdict[str, float](float)
        for position, similarity in self._index.neighbours(self._texts[key], _NEIGHBOURS):
            if (label := self._labels[path].get(self._keys[position])) is not None:
                votes[label] += similarity**2
        total = fsum(votes.values())
        return defaultdict(float, {label: vote / total for label, vote in votes.items()})

    def _beats_guessing(self, path: str) -> bool:
        """Whether the neighbours mend a third of the mistakes of always giving the most frequent label."""
        labels = self._labels[path]
        sample = sorted(labels)[:_SAMPLE]
        right = 0
        for key in sample:
            votes = self._votes(key, path)
            if votes and max(votes, key=votes.__getitem__) == labels[key]:
                right += 1
        guessed = max(Counter(labels[key] for key in sample).values())
        return 3 * (right - guessed) > len(sample) - guessed
