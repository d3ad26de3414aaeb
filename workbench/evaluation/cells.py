"""What a cell of the grid says, and what changed from one column to another."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

from workbench.evaluation.grid import GridRow
from workbench.evaluation.results import Result
from workbench.evaluation.summary import short_diff
from workbench.render.grid import Cell
from workbench.render.theme import OUTCOME_SYMBOLS
from workbench.running.records import USABLE
from workbench.scoring.differences import Difference, differences, in_brief

Effect: TypeAlias = Literal["fixed", "broke", "changed", "same"]

_MAX_FIELDS = 5
_LEARNED = "not counted: the recipe learned from this input, or one like it"
_WITHOUT_VALUE = {"failed": "no valid reply", "error": "error", "cancelled": "stopped"}


def effect(row: GridRow, before: str, after: str) -> Effect | None:
    """What the variant `after` did to this input. None unless both variants have a finished run of it.

    An input is fixed if it is right more often. With no right answer, it is fixed if it is valid more often.
    """
    old, new = ([run for run in row.cell(name) if run.finished] for name in (before, after))
    if not (old and new):
        return None
    if row.learned_by.isdisjoint((before, after)):
        is_scored = all(run.score and run.score.right is not None for run in (*old, *new))
        gain = _good_share(new, is_scored=is_scored) - _good_share(old, is_scored=is_scored)
        if gain:
            return "fixed" if gain > 0 else "broke"
    is_same = all(any(_are_same(run, other) for other in new) for run in old) and all(
        any(_are_same(run, other) for other in old) for run in new
    )
    return "same" if is_same else "changed"


def _good_share(runs: Sequence[Result], *, is_scored: bool) -> float:
    good = [run for run in runs if run.outcome in USABLE and not (is_scored and run.is_wrong)]
    return len(good) / len(runs)


def _are_same(one: Result, other: Result) -> bool:
    return (one.outcome in USABLE) == (other.outcome in USABLE) and not _differences(one, other)


def _differences(before: Result, after: Result) -> list[Difference]:
    has_values = before.outcome in USABLE and after.outcome in USABLE
    return list(differences(before.value, after.value)) if has_values else []


def effects_in_words(effects: Iterable[Effect | None]) -> str:
    """Such as `5 fixed, 1 broke, 2 changed`. Empty if no input could be compared."""
    counts = Counter(each for each in effects if each)
    parts = [f"{counts[name]:,} {name}" for name in ("fixed", "broke", "changed") if counts[name]]
    return ", ".join(parts) or ("no answer changed" if counts else "")


def cell_of(
    row: GridRow, variant: str, baselines: Mapping[str, str], reasons: Mapping[str, str]
) -> Cell | None:
    """None if the variant has no run of this input.

    `baselines` names the variant that each is compared with. `reasons` says, by run id, why it has no value.
    """
    if not (runs := row.cell(variant)):
        return None
    cell = _verdict(row, variant, reasons.get(runs[0].run_id or "", ""))
    if baseline := baselines.get(variant):
        return _against_baseline(cell, row, baseline, variant)
    if runs[0].score:
        return cell
    # With no right answer, a baseline shows its own value of each field that another variant changed.
    others = [row.cell(name) for name, own in baselines.items() if own == variant]
    found = [each for other in others if other for each in _differences(runs[0], other[0])]
    return _with_changes(cell, [f"{each.field}: {each.before}" for each in found])


def _against_baseline(cell: Cell, row: GridRow, baseline: str, variant: str) -> Cell:
    what = effect(row, baseline, variant)
    if what == "same" and cell.meaning == "Unlabelled":
        return replace(cell, tone="cancelled", text="same")
    if what is None or what == "same":
        return cell
    changes = [each.change for each in _differences(row.cell(baseline)[0], row.cell(variant)[0])]
    if what == "fixed" and not (changes or cell.text or cell.detail):
        return replace(cell, effect=what, text="valid now")
    if (
        changes and what == "changed" and cell.meaning == "Wrong"
    ):  # It was wrong before, so say what still is.
        cell = replace(cell, detail=cell.detail or cell.text)
    return _with_changes(replace(cell, effect=what), changes)


def _with_changes(cell: Cell, changes: Sequence[str]) -> Cell:
    return replace(cell, text=_listed(changes), meaning=f"{cell.meaning}, and differs") if changes else cell


def _verdict(row: GridRow, variant: str, reason: str) -> Cell:
    run = (runs := row.cell(variant))[0]
    tally = _tally([each for each in runs if each.finished])
    if run.outcome not in USABLE:
        words = ": ".join(filter(None, [_WITHOUT_VALUE.get(run.outcome, run.outcome), reason]))
        if run.outcome == "failed":
            words = reason or words
        as_parsed = short_diff(run).splitlines()[1:] if run.invalid_score else []
        detail = tally or _listed(as_parsed)
        return Cell(run.outcome, OUTCOME_SYMBOLS[run.outcome], words, "No valid value", detail=detail)
    if variant in row.learned_by:
        return Cell(run.outcome, "", in_brief(run.value), "Not counted", detail=_LEARNED)
    if run.score and run.is_wrong:
        return Cell("wrong", "✗", _listed(short_diff(run).splitlines()), "Wrong", detail=tally)
    remark = tally or (f"{OUTCOME_SYMBOLS['retried']} after a retry" if run.outcome == "retried" else "")
    if run.score and run.score.right:
        return Cell("valid", "✓", "", "Right", detail=remark)
    if run.score:
        why = run.score.diff or "no field is scored"
        return Cell(run.outcome, "", in_brief(run.value), "No verdict", detail=why)
    return Cell(run.outcome, "", in_brief(run.value), "Unlabelled", detail=remark)


def _tally(runs: Sequence[Result]) -> str:
    """For repeats of one input."""
    if len(runs) < 2:
        return ""
    if verdicts := [run.score.right for run in runs if run.score and run.score.right is not None]:
        return f"{verdicts.count(True)} of {len(verdicts)} right"
    usable = [run for run in runs if run.outcome in USABLE]
    fields = dict.fromkeys(each.field for run in usable[1:] for each in _differences(usable[0], run))
    tally = f"{len(usable)} of {len(runs)} valid"
    return f"{tally}; the runs disagree on {_listed(fields)}" if fields else tally


def _listed(texts: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(texts))
    more = [f"and {len(distinct) - _MAX_FIELDS:,} more"] if len(distinct) > _MAX_FIELDS else []
    return " · ".join([*distinct[:_MAX_FIELDS], *more])
