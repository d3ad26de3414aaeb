"""Pass or fail, for CI. A gate passes only on what was sent for it or given to it, and then scored."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from workbench.core.config_model import did_you_mean
from workbench.core.values import Json, dump, shorten, text_or_json
from workbench.core.words import count, first_lines, percent
from workbench.errors import InputError, RecipeError
from workbench.evaluation.baseline import (
    NEW_BASELINE,
    Baseline,
    NotComparableError,
    read_baseline,
)
from workbench.evaluation.variant import VariantReport
from workbench.recipes.lint.names import check_scorer_path
from workbench.replaying.replay import Replay
from workbench.schema.compiled import Schema
from workbench.schema.index import Outline
from workbench.scoring.matching import Matcher
from workbench.scoring.results import FieldScore, Score, field_name
from workbench.scoring.settings import FieldSetting, read_steps, selects
from workbench.scoring.totals import AS_PARSED, Totals, check_measure
from workbench.scoring.verdicts import FEW_INPUTS, compare_totals

# Percentages, or texts of the form [PATH[=LABEL]:]PERCENT.
Thresholds: TypeAlias = float | str | Iterable[float | str] | None

_THRESHOLD = re.compile(r"(?:(?P<path>(?:\[[^\]]*\]|[^=\[])+?)(?:=(?P<label>.+))?:)?(?P<percent>[^:]+)")
_MAX_LISTED = 20
_MIN_INPUTS_OF_A_LOSS = 5  # On which a field or label was right, before it is right on none.


@dataclass(frozen=True, slots=True)
class GateCheck:
    variant: str
    name: str  # "complete", "baseline", or "threshold" with its path and label.
    passed: bool
    message: str
    broke: tuple[str, ...] = ()  # A line for each input that was right in the baseline, and is wrong now.

    def __str__(self) -> str:
        verdict = f"{'Passed' if self.passed else 'Failed'}: {self.variant}: {self.message}"
        return "\n  ".join([verdict, *first_lines(self.broke, _MAX_LISTED)])


@dataclass(frozen=True, slots=True)
class Threshold:
    """The least that a measure may be: for the whole answer, for the fields at a path, or for one label."""

    percent: float
    path: str | None = None
    label: str | None = None

    @staticmethod
    def read(given: float | str) -> "Threshold":
        advice = "Write 90 for 90%, total:90 for a field, or team=billing:90 for a label."
        parts = _THRESHOLD.fullmatch(str(given).strip())
        try:
            if parts is None:
                raise ValueError(given)
            threshold = Threshold(float(parts["percent"].rstrip(" %")), parts["path"], parts["label"])
            read_steps(threshold.path or "$")
        except (ValueError, RecipeError):
            raise InputError(f"The threshold {shorten(str(given))!r} cannot be read. {advice}") from None
        if not (threshold.percent == 0 or 1 <= threshold.percent <= 100):
            raise InputError(f"The threshold {given} must be a percentage from 1 to 100. {advice}")
        return threshold

    @property
    def subject(self) -> str:
        """Such as `team=billing`. Empty for the whole answer."""
        return "=".join(filter(None, (self.path, self.label)))

    def check(self, variant: VariantReport, measure: str) -> GateCheck:
        name = f"threshold {self.subject}".strip()
        if self.label is not None and measure == "right":
            measure = "recall"  # How often the label was given where it is the right one.
        if self.path is None:
            share, inputs = variant.measure(measure), len(variant.by_input)
        else:
            by_input = self._totals_by_input(self.path, variant, measure)
            total, inputs = Totals.sum(by_input), len(by_input)
            share = total.measure(measure) if (total.wanted if self.label else inputs) else None
        if share is None:
            message = f"no right answer has {self.subject}. Check its spelling, or add inputs that have it."
            return GateCheck(variant.name, name, False, message)
        reached = round(100 * share, 9) >= self.percent  # In floats, 100 * 0.29 is less than 29.
        figure = f"{measure} of {self.subject}" if self.path else measure
        message = (
            f"{figure} is {percent(share)} over {count(inputs, 'input')}, "
            f"{'at or above' if reached else 'under'} {self.percent:g}%."
        )
        return GateCheck(variant.name, name, reached, message)

    def _totals_by_input(self, path: str, variant: VariantReport, measure: str) -> list[Totals]:
        """Of the inputs that have a field at or inside the path, or that have or were given the label."""
        steps, outline = read_steps(path), Outline(variant.recipe.json_schema or {})
        matchers: dict[str, Matcher | None] = {}  # By field. None for those that the path does not cover.

        def covered(score: Score) -> Iterator[FieldScore]:
            for field in score.fields:
                at = field.location
                if field.field not in matchers:
                    is_inside = any(selects(steps, at[:depth]) for depth in range(len(at) + 1))
                    matchers[field.field] = Matcher(FieldSetting(), outline.at(at)) if is_inside else None
                if matcher := matchers[field.field]:
                    yield from [field] if self.label is None else _as_to_label(field, self.label, matcher)

        by_input = variant.scores_as_parsed if measure == AS_PARSED else variant.scores_by_input
        totals = []
        for scores in by_input.values():
            narrowed = [Score.of(list(covered(score))) for score in scores]
            if measure == AS_PARSED and self.label is None:
                totals.append(Totals.of_own_f1(narrowed))
            else:  # One input has no F1 of its own for a label.
                totals.append(Totals.of(narrowed, runs_per_input=len(scores)))
        return [each for each in totals if each.runs]


def _as_to_label(field: FieldScore, label: str, matcher: Matcher) -> list[FieldScore]:
    """The field as if every other label were no value. Nothing if neither side has this one."""

    def only_label(scalar: Json) -> Json:
        text = dump(scalar) if isinstance(scalar, bool) else scalar
        return scalar if scalar is not None and matcher.key(text) == matcher.key(label) else None

    if field.kind == "right":
        return [] if only_label(field.expected) is None else [field]
    value, expected = only_label(field.value), only_label(field.expected)
    return [] if value is None and expected is None else [field._replace(value=value, expected=expected)]


@dataclass(frozen=True, slots=True)
class Gate:
    measure: str
    thresholds: Sequence[Threshold]
    baseline: Baseline | None

    @staticmethod
    def of(*, measure: str, fail_under: Thresholds, baseline: str | os.PathLike[str] | None) -> "Gate":
        """Checks the arguments and reads the baseline, so that a mistake in them costs no request."""
        if fail_under is None:
            fail_under = []
        elif isinstance(fail_under, str) or not isinstance(fail_under, Iterable):
            fail_under = [fail_under]
        thresholds = list(map(Threshold.read, fail_under))
        return Gate(check_measure(measure), thresholds, None if baseline is None else read_baseline(baseline))

    def check_names(self, schemas: Sequence[Schema | None]) -> None:
        """Raise for a threshold on a field or label that the schemas do not have."""
        for threshold in self.thresholds:
            if threshold.path is None:
                continue
            if finding := check_scorer_path(threshold.path, schemas, "its threshold could never be reached"):
                raise InputError(f"--fail-under {threshold.subject}: {finding.message} {finding.remedy}")
            location = tuple(step.key or 0 for step in read_steps(threshold.path))
            forms = [form for schema in schemas for form in Outline(schema or {}).at(location)]
            forms = [form for form in forms if form.types != {"null"}]
            if threshold.label is None or not forms or any(form.members is None for form in forms):
                continue
            names = [text_or_json(member) for form in forms for member in form.members or ()]
            if threshold.label.casefold() not in map(str.casefold, names):
                hint = did_you_mean(threshold.label, names) or f" It has {shorten(', '.join(names), 200)}."
                raise InputError(f"{threshold.path} has no label {threshold.label!r}.{hint}")

    def check(self, variants: Sequence[VariantReport]) -> list[GateCheck]:
        return [check for variant in variants for check in self._checks(variant)]

    def _checks(self, variant: VariantReport) -> list[GateCheck]:
        checks = []
        if variant.totals.runs:
            checks += [threshold.check(variant, self.measure) for threshold in self.thresholds]
            if self.baseline:
                checks.append(_against(self.baseline, variant, self.measure))
        gap = variant.why_no_verdict
        if self.measure == AS_PARSED and variant.f1_as_parsed is None and not gap:
            gap, checks = "the parsed value of an invalid reply has no grade.", []
        if variant.unchecked and not gap:
            gap = f"part of the schema is not checked. {variant.unchecked[0]}"
        if not gap:
            return checks
        failed = [check for check in checks if not check.passed]  # The others would read as a pass.
        return [GateCheck(variant.name, "complete", False, f"no gate passes while {gap}"), *failed]


def _against(baseline: Baseline, variant: VariantReport, measure: str) -> GateCheck:
    try:
        if measure == AS_PARSED and baseline.format == 1:
            raise NotComparableError("the baseline is from an earlier release, and holds no parsed values.")
        before = baseline.rescored(variant)
        uncompared = _count_uncompared(baseline, before, variant)
    except NotComparableError as reason:
        return GateCheck(variant.name, "baseline", False, f"{reason} {NEW_BASELINE}")
    comparison = compare_totals(
        variant.totals_by_input(measure),
        before.totals_by_input(measure),
        measure,
        (variant.name, "baseline"),
        groups=variant.groups,
    )
    is_drop = comparison.interval.high < 0
    sentences = [comparison.sentence]
    if not is_drop and comparison.inputs < FEW_INPUTS and comparison.interval.estimate < 0:
        is_drop = True
        sentences.append("So few inputs can never show a drop to be real, so any drop fails.")
    if not is_drop and (hidden := _drop_among_edited(baseline, variant, before, measure)):
        return GateCheck(variant.name, "baseline", False, f"{hidden} {NEW_BASELINE}")
    if losses := _total_losses(before, variant):
        sentences.insert(0, f"No longer right on any input: {'; '.join(losses[:_MAX_LISTED])}. Overall:")
    if uncompared:
        sentences.append(
            f"Not compared, because only one of the two scored them: {count(uncompared, 'input')}."
        )
    broke = {
        each.case.key: f"{each.case.name}: {'; '.join(each.diff.splitlines())}"
        for each in variant.wrong
        if each.case.key in before.by_input
        and before.by_input[each.case.key].right > variant.by_input[each.case.key].right
    }
    if broke:
        sentences.append(f"{count(len(broke), 'input')} broke:")
    has_passed = not is_drop and not losses
    return GateCheck(variant.name, "baseline", has_passed, " ".join(sentences), tuple(broke.values()))


def _drop_among_edited(
    baseline: Baseline, variant: VariantReport, before: VariantReport, measure: str
) -> str | None:
    """An edited input has a new key, so a drop could hide there.

    Nothing says which new input was which old one. The worst of the new ones take the places of those gone.
    """
    if baseline.format == 1:  # It is compared only if all its rows are found.
        return None
    now, then = variant.totals_by_input(measure), dict(before.totals_by_input(measure))
    saved = baseline.saved_for(variant).totals_by_input(measure)
    gone = sorted(saved.keys() - variant.cases.keys() - {each.case.key for each in variant.learned})
    new = sorted(now.keys() - then.keys(), key=lambda key: (now[key].measure(measure), key))
    edited = {key: saved[old] for key, old in zip(sorted(new[: len(gone)]), gone, strict=False)}
    if not edited:
        return None
    names = variant.name, "baseline"
    comparison = compare_totals(now, then | edited, measure, names, groups=variant.groups)
    if not comparison.interval.high < 0:
        return None
    return (
        f"{count(len(edited), 'input')} of the baseline changed, and with the new inputs in their places, "
        f"{measure} fell by {-100 * comparison.interval.estimate:.1f} points. Only the same inputs can show "
        "whether the recipe is the cause."
    )


def _count_uncompared(baseline: Baseline, before: VariantReport, variant: VariantReport) -> int:
    """The inputs that only one of the two has. Raises unless most inputs of each can be compared."""
    shared, now = len(before.by_input.keys() & variant.by_input.keys()), len(variant.by_input)
    saved = shared  # A baseline of format 1 is used only if all its rows are found.
    if baseline.format > 1:
        learned = {each.case.key for each in variant.learned}
        saved = len({old.key for old in baseline.saved_for(variant).results} - learned)
    if not shared:
        raise NotComparableError("the baseline has none of these inputs, so nothing was compared.")
    if 2 * shared <= max(saved, now):
        raise NotComparableError(
            f"only {count(shared, 'input')} can be compared, of {saved:,} in the baseline and {now:,} now."
        )
    return saved + now - 2 * shared


def _total_losses(before: VariantReport, variant: VariantReport) -> list[str]:
    """The fields and labels that stopped being right altogether. One rare label hardly moves the total."""
    was_right, is_right = _where_right(before), _where_right(variant)
    lost = {
        subject: len(keys)
        for subject, keys in was_right.items()
        if len(keys) >= _MIN_INPUTS_OF_A_LOSS and is_right[subject].isdisjoint(before.by_input)
    }
    return [
        f"{field_name(path)}{label}, which was right on {inputs:,}"
        for (path, label), inputs in lost.items()
        if not label or (path, "") not in lost
    ]


def _where_right(variant: VariantReport) -> dict[tuple[str, str], set[str]]:
    """The keys of the inputs, for each path with `=LABEL`, and with "" for any value at that path."""
    found = defaultdict(set)
    for key, scores in variant.scores_by_input.items():
        for field in (field for score in scores for field in score.fields if field.kind == "right"):
            if field.expected is not None:
                found[field.field, ""].add(key)
                found[field.field, f"={text_or_json(field.expected)}"].add(key)
            elif field.field in variant.fields:  # Not an empty list, which has no field.
                found[field.field, "=null"].add(key)
    return found


def replay_failure(counts: Replay, fail_under: float) -> str | None:
    """Why the replay fails a threshold given in percent, or None if it passes."""
    if counts.unchecked:
        raise InputError(
            f"--fail-under needs a schema, and {counts.unchecked:,} of the {counts.total:,} replies have "
            "none, so any JSON would pass. Give --schema or --recipe."
        )
    if not (counts.accepted_percent or 0) >= fail_under:
        return (
            f"Accepted {counts.valid + counts.repaired:,} of {counts.total:,} replies: under {fail_under:g}%."
        )
    if counts.unchecked_constraints:
        return "The gate fails because part of the schema was not checked. The notes above say which."
    if counts.unreadable:
        return (
            f"The gate fails because {count(counts.unreadable, 'row')} could not be read. Fix or remove them."
        )
    if any(note.is_incomplete for note in counts.log.notes):
        return "The gate fails because part of the file was not read."
    return None
