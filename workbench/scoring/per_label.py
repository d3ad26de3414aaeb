"""Figures for the fields that choose among labels: an enum, a boolean, or a lone text that repeats."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import fsum
from typing import NamedTuple, TypeAlias

from workbench.core.values import Json, text_or_json
from workbench.schema.compiled import Schema
from workbench.schema.index import Outline
from workbench.scoring.matching import members_named
from workbench.scoring.results import FieldScore, Score

NOT_GIVEN = "(not given)"

# For an expected and a given label: the inputs that have this pair, each with the share of its runs that do.
LabelPairs: TypeAlias = dict[tuple[str, str], dict[str, float]]
Confusion: TypeAlias = dict[str, dict[str, float]]


class LabelFigures(NamedTuple):
    """A share with nothing to divide by is 0."""

    precision: float  # Of the times that the label was given, how often it was right.
    recall: float  # Of the times that it was the right answer, how often it was given.
    f1: float
    support: float  # The inputs for which it is the right answer.


def label_pairs(scores: Mapping[str, Sequence[Score]], schema: Schema | None) -> dict[str, LabelPairs]:
    """By path, for each field that has labels. `scores` has those of each input's runs, by its key."""
    members = _label_fields(scores, schema)
    counts: dict[str, dict[tuple[str, str], Counter[str]]] = {path: defaultdict(Counter) for path in members}
    for key, own in scores.items() if members else ():
        for field in (field for score in own for field in score.fields):
            if field.field in members and field.kind != "order":
                counts[field.field][_pair(field, members[field.field])][key] += 1
    return {
        path: {
            pair: {key: runs / len(scores[key]) for key, runs in by_input.items()}
            for pair, by_input in pairs.items()
        }
        for path, pairs in counts.items()
    }


def confusion(pairs: LabelPairs) -> Confusion:
    """For each expected label, on how many inputs each label was given, the most frequent first."""
    inputs = {pair: fsum(shares.values()) for pair, shares in pairs.items()}
    table: Confusion = defaultdict(dict)
    for expected, given in sorted(inputs, key=lambda pair: (pair[0], -inputs[pair], pair[1])):
        table[expected][given] = _whole_if_possible(inputs[expected, given])
    return dict(table)


def label_figures(table: Confusion) -> dict[str, LabelFigures]:
    """For each label that was expected or given. Giving none costs recall, and is no label itself."""
    columns = defaultdict(list)
    for row in table.values():
        for label, inputs in row.items():
            columns[label].append(inputs)
    figures = {}
    for label in sorted({*table, *columns} - {NOT_GIVEN}):
        row = table.get(label, {})
        matched, given, wanted = row.get(label, 0), fsum(columns[label]), fsum(row.values())
        figures[label] = LabelFigures(
            precision=matched / given if given else 0.0,
            recall=matched / wanted if wanted else 0.0,
            f1=2 * matched / (given + wanted),
            support=_whole_if_possible(wanted),
        )
    return figures


def label_name(value: Json) -> str:
    if value is None:
        return NOT_GIVEN
    return text_or_json(value)


def _label_fields(scores: Mapping[str, Sequence[Score]], schema: Schema | None) -> dict[str, list[Json]]:
    """Their paths, each with the members of its enum, if it has one."""
    outline, found = Outline(schema or {}), {}
    places = {each.field: each.location for own in scores.values() for score in own for each in score.fields}
    for path, location in places.items():
        forms = outline.at(location)
        if any(form.members or form.types - {"null"} == {"boolean"} for form in forms):
            found[path] = [member for form in forms for member in form.members or ()]
    if len(places) == 1 and not found:
        answers = [each.expected for own in scores.values() for each in own[0].fields]
        if all(isinstance(each, str | None) for each in answers) and 2 * len(set(answers)) <= len(scores):
            return {path: [] for path in places}
    return found


def _pair(field: FieldScore, members: Sequence[Json]) -> tuple[str, str]:
    """A label that is typed in another letter case counts under the enum's own spelling."""
    named = members_named(field.expected, members) if field.expected is not None else []
    expected = label_name(named[0] if len(named) == 1 else field.expected)
    return expected, expected if field.kind == "right" else label_name(field.value)


def _whole_if_possible(inputs: float) -> float:
    return int(inputs) if inputs.is_integer() else inputs
