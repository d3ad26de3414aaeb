"""The signals of each field of an answer. Calibration and a run both read them from here.

`doubt.py` gives those of the value and its input, and `answer.py` those of the replies. This file adds those
that need labels. After changing any of them, raise `recipes.promise.SIGNALS_VERSION`.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from workbench.core.attachments import documents_in, is_all_text
from workbench.core.values import Json, dump, json_path, scalars, shorten
from workbench.core.words import fold
from workbench.recipes.data_files import read_labelled
from workbench.recipes.input_key import InputReader
from workbench.recipes.nearest import TextIndex
from workbench.recipes.prompt import row_text, similar_examples
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import Example, Review
from workbench.reviewing.answer import Answer
from workbench.reviewing.doubt import INPUT_SIGNALS, Reason, Suspect, describes_input, suspects

# The answer as a whole is judged beside its fields, for what it leaves out and for the order of its lists.
WHOLE_ANSWER = "whole answer"
ANY_FIELD = "any field"
TOKEN_SIGNALS = ("tokens", "name_tokens")
LABELLED_SIGNALS = ("nearest_labels", "nearest_mistakes")
MAX_TEXT = 600  # Characters of an input that are compared with the labelled inputs.

_NEIGHBOURS = 30
_FAINT_VOTE = 0.002  # That of one text that is barely similar. Much weaker votes say nothing.


class FieldEvidence(NamedTuple):
    """All that speaks against one field."""

    suspect: Suspect
    path: str  # With `[*]` for positions in lists.
    field: str  # The key of its record in `error_rates`, such as `$.city` or `$.city is null`.
    label: str  # That of its label's record, such as `$.team = "billing"`. For other values, `field` again.

    @property
    def signals(self) -> dict[str, float]:
        totals = dict[str, float]()
        for reason in self.suspect.reasons:
            totals[reason.signal] = totals.get(reason.signal, 0.0) + reason.points
        return totals

    def is_unlabelled(self, review: Review) -> bool:
        """Whether calibration's labels left out this field, or its position in a list."""
        items = review.labelled_items.get(self.path)
        is_other_item = items is not None and json_path(self.suspect.location) not in items
        return is_other_item or self.path in review.unscored


class _LabelledInputs:
    """The inputs in `review.labelled`: each has its right labels, and those that each model gave wrongly."""

    def __init__(self, lines: str) -> None:
        self._entries = read_labelled(lines)
        index = TextIndex([entry["input"] for entry in self._entries])
        self._neighbours = lru_cache(maxsize=1)(index.neighbours)  # Each field asks for the same.
        self._own_labels = {entry["input"]: entry["right"] for entry in self._entries}
        self.uses: dict[str, Counter[Json]] = defaultdict(Counter)  # Of each label, by the field's path.
        for entry in self._entries:
            for path, labels in entry["right"].items():
                for label in labels:
                    self.uses[path][label] += 1

    def reasons(self, text: str, path: str, value: Json, *, is_escalated: bool) -> list[Reason]:
        """An input's own label counts nowhere, so that calibration sees what a new input would."""
        near = [(self._entries[at], similarity) for at, similarity in self._neighbours(text, _NEIGHBOURS)]
        votes = _votes((entry["right"].get(path, ()), similarity) for entry, similarity in near)
        uses = self.uses[path] - Counter(self._own_labels.get(text, {}).get(path, ()))
        usual = self.uses[path].total() / len(self.uses[path])
        # A frequent label would get more votes by chance alone.
        balanced = {label: vote * (usual + 1) / (uses[label] + 1) for label, vote in votes.items()}

        key = "second_wrong" if is_escalated else "wrong"
        mistakes = _votes((entry.get(key, {}).get(path, ()), similarity) for entry, similarity in near)
        log_odds = math.log(
            (mistakes.get(value, 0) + 4 * _FAINT_VOTE) / (votes.get(value, 0) + 20 * _FAINT_VOTE)
        )
        sentence = "The model gave this label wrongly to similar inputs." if value in mistakes else ""
        return [
            _from_votes("nearest_labels", "labelled inputs", value, balanced),
            # Mistakes always count a little. They get a weight of their own too where the model has habits.
            Reason("nearest_labels", log_odds / 7.5, sentence),
            Reason("nearest_mistakes", log_odds / 4.5, sentence),
        ]


_labelled_inputs = lru_cache(maxsize=8)(_LabelledInputs)


def gather(recipe: Recipe, row: Mapping[str, Any], answer: Answer) -> tuple[list[FieldEvidence], set[str]]:
    """The evidence on each scalar of a usable answer, and the signals that cannot be had for it."""
    missing = set[str]()
    source = InputReader(recipe).cells(row)
    is_only_an_id = set(map(fold, source)) <= {"id"}  # As in a dataset for saved replies.
    if is_only_an_id or not is_all_text(source) or _only_names_files(recipe, source):
        source = {}
        missing.update(INPUT_SIGNALS, LABELLED_SIGNALS)
    if answer.logprobs is None:
        missing.update(TOKEN_SIGNALS)
    if not answer.others:
        missing.add("agreement")
    schema = recipe.json_schema or row.get("schema")
    found = suspects(
        answer.value,
        source=source or None,
        others=answer.others,
        schema=schema if isinstance(schema, dict) else None,
    )
    labelled = _labelled_inputs(recipe.review.labelled if recipe.review else "")
    text = row_text(recipe, source)[:MAX_TEXT] if source and labelled.uses else ""
    has_examples = source and recipe.prompt.examples and any(map(_is_label, found))
    examples = similar_examples(recipe, row, _NEIGHBOURS) if has_examples else []
    evidence = []
    for suspect in found:
        path = json_path(suspect.location, any_index=True)
        reasons = [*suspect.reasons, *answer.reasons(suspect.location)]
        field = label = f"{path} is null" if suspect.value is None else path
        if _is_label(suspect) or path in labelled.uses:
            label = f"{path} = {shorten(dump(suspect.value), 100)}"
        if path in labelled.uses:
            reasons += labelled.reasons(text, path, suspect.value, is_escalated=answer.is_escalated)
        if has_examples and _is_label(suspect):
            votes = _example_votes(examples, path)
            reasons.append(_from_votes("nearest_examples", "examples", suspect.value, votes))
        evidence.append(FieldEvidence(suspect._replace(reasons=reasons), path, field, label))
    return evidence, missing


def _only_names_files(recipe: Recipe, cells: Mapping[str, Any]) -> bool:
    """Saved replies may be scored without the documents that they were read from."""
    return any(name in cells for name in recipe.prompt.attachment_columns) and not documents_in(dict(cells))


def whole_answer(answer: Answer) -> FieldEvidence:
    reasons = [reason for reason in answer.reasons(()) if reason.signal not in TOKEN_SIGNALS]
    return FieldEvidence(Suspect((), answer.value, "choice", None, reasons), "$", WHOLE_ANSWER, WHOLE_ANSWER)


def _is_label(suspect: Suspect) -> bool:
    return suspect.kind == "choice" and suspect.value is not None and describes_input(suspect.location)


def _example_votes(examples: Iterable[tuple[Example, float]], path: str) -> dict[Json, float]:
    return _votes(
        ([label for at, label in scalars(each.output) if json_path(at, any_index=True) == path], similarity)
        for each, similarity in examples
    )


def _votes(neighbours: Iterable[tuple[Sequence[Json], float]]) -> dict[Json, float]:
    """From each neighbour's labels and its similarity. The nearest few decide."""
    votes: dict[Json, float] = defaultdict(float)
    for labels, similarity in neighbours:
        for label in labels:
            votes[label] += similarity**3
    return votes


def _from_votes(signal: str, voters: str, value: Json, votes: Mapping[Json, float]) -> Reason:
    """By the share of the votes that the value lacks, and by the lead of its strongest rival."""
    rivals = {label: vote for label, vote in votes.items() if label != value}
    own, strongest = votes.get(value, 0.0), max(rivals.values(), default=0.0)
    against = 1 - own / (sum(votes.values()) + _FAINT_VOTE / 2)
    lead = math.log((strongest + _FAINT_VOTE) / (own + _FAINT_VOTE))
    sentence = ""
    if not votes:
        sentence = f"None of the {voters} is like this input."
    elif own < 4 * strongest:
        rival = shorten(dump(max(rivals, key=rivals.__getitem__)))
        sentence = f"{'The most' if own < strongest else 'Some'} similar {voters} have the label {rival}."
    return Reason(signal, against + lead / 4, sentence)
