"""The signals of each field of an answer. Calibration and a run both read them from here."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from workbench.core.attachments import documents_in, is_all_text
from workbench.core.values import Json, Location, dump, json_path, shorten, walk
from workbench.core.words import fold
from workbench.recipes.data_files import read_labelled
from workbench.recipes.input_key import InputReader
from workbench.recipes.nearest import TextIndex
from workbench.recipes.prompt import row_text, similar_examples
from workbench.recipes.recipe import Recipe
from workbench.reviewing.answer import Answer
from workbench.scoring.doubt import INPUT_SIGNALS, Reason, Suspect, stems, suspects

# The answer as a whole is judged beside its fields, for what it leaves out and for the order of its lists.
WHOLE_ANSWER = "whole answer"
ANY_FIELD = "any field"
TOKEN_SIGNALS = ("tokens", "name_tokens")
LABELLED_SIGNALS = ("nearest_labels", "nearest_mistakes")
MAX_TEXT = 600  # Characters of an input that are compared with the labelled inputs.

_NEIGHBOURS = 30


class FieldEvidence(NamedTuple):
    """All that speaks against one field."""

    suspect: Suspect
    field: str  # The key of its record in `error_rates`, such as `$.city` or `$.city is null`.
    label: str  # That of its label's record, such as `$.team = "billing"`. For other values, `field` again.

    @property
    def signals(self) -> dict[str, float]:
        totals = dict[str, float]()
        for reason in self.suspect.reasons:
            totals[reason.signal] = totals.get(reason.signal, 0.0) + reason.points
        return totals


class LabelledInputs:
    """The inputs in `review.labelled`: each has its right labels, and those that each model gave wrongly."""

    def __init__(self, lines: str) -> None:
        self._entries = read_labelled(lines)
        self._index = TextIndex([" ".join(stems(entry["input"])) for entry in self._entries])
        self.paths = {path for entry in self._entries for path in entry["right"]}

    def near(self, text: str) -> list[tuple[dict[str, Any], float]]:
        """An input is never its own neighbour, so that calibration sees what a new input would."""
        found = self._index.neighbours(" ".join(stems(text[:MAX_TEXT])), _NEIGHBOURS) if self._entries else []
        return [(self._entries[each.position], each.similarity) for each in found]


@lru_cache(maxsize=8)
def _labelled_inputs(lines: str) -> LabelledInputs:
    return LabelledInputs(lines)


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
    neighbours = labelled.near(row_text(recipe, source)) if source and labelled.paths else []
    examples = _near_examples(recipe, row) if source and any(map(is_label, found)) else []
    evidence = []
    for suspect in found:
        path = json_path(suspect.location, any_index=True)
        reasons = [*suspect.reasons, *answer.reasons(suspect.location)]
        field = label = f"{path} is null" if suspect.value is None else path
        if is_label(suspect) or path in labelled.paths:
            label = f"{path} = {shorten(dump(suspect.value), 100)}"
        if path in labelled.paths:
            reasons += _from_labelled(path, suspect.value, neighbours, is_escalated=answer.is_escalated)
        if examples and is_label(suspect):
            reasons.append(_from_examples(path, suspect.value, examples))
        evidence.append(FieldEvidence(suspect._replace(reasons=reasons), field, label))
    return evidence, missing


def _only_names_files(recipe: Recipe, cells: Mapping[str, Any]) -> bool:
    """Saved replies may be scored without the documents that they were read from."""
    return any(name in cells for name in recipe.prompt.attachment_columns) and not documents_in(dict(cells))


def whole_answer(answer: Answer) -> FieldEvidence:
    reasons = [reason for reason in answer.reasons(()) if reason.signal not in TOKEN_SIGNALS]
    return FieldEvidence(Suspect((), answer.value, "choice", None, reasons), WHOLE_ANSWER, WHOLE_ANSWER)


def is_label(suspect: Suspect) -> bool:
    return suspect.kind == "choice" and suspect.value is not None and describes_input(suspect.location)


def describes_input(location: Location) -> bool:
    """False inside a list of records, where a field describes its own record."""
    return not any(isinstance(part, int) for part in location[:-1])


def _near_examples(
    recipe: Recipe, row: Mapping[str, Any]
) -> Sequence[tuple[Mapping[str, list[Json]], float]]:
    found = []
    for example, similarity in similar_examples(recipe, row, _NEIGHBOURS) if recipe.prompt.examples else ():
        labels = defaultdict(list)
        for location, node in walk(example.output):
            if not isinstance(node, dict | list):
                labels[json_path(location, any_index=True)].append(node)
        found.append((labels, similarity))
    return found


def _votes(labels: Sequence[tuple[Sequence[Json], float]]) -> dict[Json, float]:
    votes: dict[Json, float] = defaultdict(float)
    for own, similarity in labels:
        for label in own:
            votes[label] += similarity**3
    return votes


def _from_examples(path: str, value: Json, near: Sequence[tuple[Mapping[str, list[Json]], float]]) -> Reason:
    votes = _votes([(labels.get(path, ()), similarity) for labels, similarity in near])
    share = votes.get(value, 0.0) / (sum(votes.values()) + 1e-3)
    return Reason("nearest_examples", 1 - share, _rival_sentence("examples", value, votes))


def _from_labelled(
    path: str, value: Json, near: Sequence[tuple[dict[str, Any], float]], *, is_escalated: bool
) -> Iterator[Reason]:
    votes = _votes([(entry["right"].get(path, ()), similarity) for entry, similarity in near])
    own = votes.get(value, 0.0)
    rival = max((vote for label, vote in votes.items() if label != value), default=0.0)
    sentence = _rival_sentence("labelled inputs", value, votes)
    against = 1 - own / (sum(votes.values()) + 1e-3)
    yield Reason("nearest_labels", against + math.log((rival + 2e-3) / (own + 2e-3)) / 4, sentence)

    wrong = right = 0.0
    for entry, similarity in near:
        if value in entry.get("second_wrong" if is_escalated else "wrong", {}).get(path, ()):
            wrong += similarity**2
        elif value in entry["right"].get(path, ()):
            right += similarity**2
    sentence = "The model gave this label wrongly to similar inputs." if wrong else ""
    log_odds = math.log((wrong + 0.01) / (right + 0.05))
    # It always counts a little. It gets a weight of its own too where the model has clear habits.
    yield Reason("nearest_labels", log_odds / 5, sentence)
    yield Reason("nearest_mistakes", log_odds / 3, sentence)


def _rival_sentence(what: str, value: Json, votes: Mapping[Json, float]) -> str:
    """Empty if the neighbours clearly agree."""
    own, rivals = votes.get(value, 0.0), [label for label in votes if label != value]
    if not rivals:
        return "" if own else f"None of the {what} is like this input."
    rival = max(rivals, key=votes.__getitem__)
    if votes[rival] > own:
        return f"The most similar {what} have the label {shorten(dump(rival))}."
    return f"Some similar {what} have the label {shorten(dump(rival))}." if own < 4 * votes[rival] else ""
