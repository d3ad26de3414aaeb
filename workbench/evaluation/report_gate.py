"""Pass or fail a report, for CI. A gate never passes on what was not read, checked or scored."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from workbench.core.words import count
from workbench.errors import InputError
from workbench.evaluation.baseline import Baseline, read_baseline
from workbench.evaluation.dataset import name_some
from workbench.evaluation.display import percent
from workbench.evaluation.report import Report, VariantReport
from workbench.scoring.results import Score
from workbench.scoring.totals import Totals, check_measure
from workbench.scoring.verdicts import compare_totals

_MAX_LISTED = 20


@dataclass(frozen=True, slots=True)
class GateCheck:
    variant: str
    name: str  # "complete", "threshold" or "baseline".
    passed: bool
    message: str
    broke: tuple[str, ...] = ()  # A line for each input that was right in the baseline, and is wrong now.

    def __str__(self) -> str:
        lines = [f"{'Passed' if self.passed else 'Failed'}: {self.variant}: {self.message}"]
        lines += [f"  {line}" for line in self.broke[:_MAX_LISTED]]
        if len(self.broke) > _MAX_LISTED:
            lines.append(f"  … and {len(self.broke) - _MAX_LISTED:,} more.")
        return "\n".join(lines)


@dataclass(frozen=True, slots=True)
class Gate:
    measure: str
    fail_under: float | None
    baseline: Baseline | None

    @staticmethod
    def of(*, measure: str, fail_under: float | None, baseline: str | os.PathLike[str] | None) -> "Gate":
        """Checks the arguments and reads the baseline, so that a mistake in them costs no request."""
        if fail_under is not None and not (fail_under == 0 or 1 <= fail_under <= 100):
            raise InputError(
                f"The threshold {fail_under:g} must be a percentage from 1 to 100. Write 90 for 90%."
            )
        return Gate(check_measure(measure), fail_under, None if baseline is None else read_baseline(baseline))

    def check(self, report: Report) -> list[GateCheck]:
        return [check for variant in report.variants for check in self._checks(variant, report)]

    def _checks(self, variant: VariantReport, report: Report) -> Iterator[GateCheck]:
        if gap := _what_is_missing(variant, report):
            yield GateCheck(variant.name, "complete", False, gap)
        if (share := variant.measure(self.measure)) is None:
            return
        if self.fail_under is not None:
            reached = round(100 * share, 9) >= self.fail_under  # In floats, 100 * 0.29 is less than 29.
            message = (
                f"{self.measure} is {percent(share)} over {count(len(variant.by_input), 'input')}, "
                f"{'at or above' if reached else 'under'} {self.fail_under:g}%."
            )
            if not (reached and gap):  # It would read as a pass.
                yield GateCheck(variant.name, "threshold", reached, message)
        if self.baseline and not ((check := self._against(self.baseline, variant)).passed and gap):
            yield check

    def _against(self, baseline: Baseline, variant: VariantReport) -> GateCheck:
        if (saved := baseline.variant_for(variant.name)) is None:
            names = ", ".join(each.variant for each in baseline.variants)
            message = f"the baseline has no variant of this name. It has {names}. Save a new baseline."
            return GateCheck(variant.name, "baseline", False, message)
        cases = {each.case.key: each.case for each in variant.results if each.score}
        scores: dict[str, list[Score]] = defaultdict(list)
        for old in saved.results:
            if (
                old.key in cases
                and (score := variant.rescore(old.outcome, old.value, cases[old.key])).right is not None
            ):
                scores[old.key].append(score)
        before = {key: Totals.of(own) for key, own in scores.items() if key in variant.by_input}
        if not before:
            message = "the baseline has none of these inputs, so nothing was compared. Save a new baseline."
            return GateCheck(variant.name, "baseline", False, message)
        comparison = compare_totals(
            variant.by_input, before, self.measure, (variant.name, "baseline"), groups=variant.groups
        )
        broke = {
            each.case.key: f"{each.case.name}: {'; '.join(each.diff.splitlines())}"
            for each in variant.wrong
            if each.case.key in before and before[each.case.key].right > variant.by_input[each.case.key].right
        }
        message = comparison.sentence
        if unshared := len({old.key for old in saved.results} ^ variant.by_input.keys()):
            message += f" Not compared, because only one of the two scored them: {count(unshared, 'input')}."
        if broke:
            message += f" {count(len(broke), 'input')} broke:"
        is_drop = comparison.interval.high < 0
        return GateCheck(variant.name, "baseline", not is_drop, message, tuple(broke.values()))


def _what_is_missing(variant: VariantReport, report: Report) -> str | None:
    if variant.left_out:
        cases = [each.case for each in variant.left_out]
        return f"no gate passes while an input is left out: {name_some(cases)}. {variant.left_out[0].reason}"
    if report.is_stored:
        return "no gate passes on runs that were read from a history. Call evaluate with fresh=True."
    if report.unread:
        return f"no gate passes while part of a file is unread. {report.unread[0]}"
    if variant.unchecked:
        return f"no gate passes while part of the schema is not checked. {variant.unchecked[0]}"
    return None if variant.totals.runs else "nothing was scored."
