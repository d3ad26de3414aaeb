"""What Send means in the Playground: the recipe and its other columns are run on all inputs as one
experiment, and each column is then read beside the one that it is compared with.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from workbench.core.values import shorten
from workbench.core.words import count, percent
from workbench.evaluation.cells import Effect, cell_of, effect, effects_in_words
from workbench.evaluation.display import figure_in_words
from workbench.evaluation.grid import GridRow, grid_rows
from workbench.evaluation.report import Report, scored_report
from workbench.evaluation.stored import stored_runs, stored_variants
from workbench.evaluation.variant import VariantReport
from workbench.evaluation.versions import runs_by_version
from workbench.history.labels import Labels
from workbench.history.store import History
from workbench.recipes.input_key import InputReader
from workbench.recipes.promise import has_promise
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import diff, digest, lineage
from workbench.render.grid import Cell
from workbench.running.experiment import Experiment, Variant
from workbench.running.records import USABLE
from workbench.running.send import reuse_note
from workbench.scoring.differences import in_brief

ONE_INPUT = "Playground"  # The name of a send of one recipe on one input, which is listed as no experiment.


class SentColumn(NamedTuple):
    """Where a column's runs are in the history."""

    experiment: str
    variant: str


def experiment_of(
    id: str,
    recipes: Sequence[Recipe],
    rows: Sequence[Mapping[str, Any]],
    history: History,
    labels: Labels,
    *,
    name: str = "",
    repeats: int = 1,
    dataset: str | None = None,
) -> Experiment:
    """The first recipe is the working one. Variants are named as versions are, and equal recipes are one."""
    first = recipes[0]
    numbers = _version_numbers(history, lineage(first), labels)
    variants: dict[str, Variant] = {}
    for recipe in recipes:
        if (key := digest(recipe)) in variants:
            continue
        title = recipe.name
        if recipe.name == first.name:
            title = f"v{numbers.setdefault(key, len(numbers) + 1)}"
        if variants and recipe.name == first.name:
            title += f": {difference_in_words(first, recipe)}"
        elif any(each.name == title for each in variants.values()):
            title += f" #{len(variants) + 1}"
        variants[key] = Variant(title, recipe)
    usual = ONE_INPUT if len(variants) == len(rows) == 1 else f"{first.name} {variants[digest(first)].name}"
    return Experiment(
        id=id,
        name=name or usual,
        variants=list(variants.values()),
        rows=rows,
        repeats=repeats,
        dataset=dataset,
    )


def without_difference(title: str) -> str:
    """`v3` for `v3: temperature 0.7`, since the difference is from the recipe that it was sent beside."""
    return found[1] if (found := re.match(r"(v\d+): ", title)) else title


def difference_in_words(base: Recipe, other: Recipe) -> str:
    """Such as `temperature 0.7`, to name a column."""
    if other.name != base.name:
        return other.name
    return shorten(", ".join(change.label for change in diff(base, other)), 48) or "the same recipe"


def _version_numbers(history: History, name: str, labels: Labels) -> dict[str, int]:
    """By digest, as `list_versions` numbers them. Only one run of each is read."""
    if (own := history.version_filters(name)) is None:
        return {}
    runs = history.run_rows(**own | {"trial": False, "replaced": False})
    firsts = dict(zip(reversed(runs["snapshot"]), reversed(runs["id"]), strict=True))
    read = stored_runs(history, labels.since_rename(name), {"id": list(firsts.values())}) if firsts else []
    return {key: number for number, key in enumerate(runs_by_version(history, read), 1)}


@dataclass(frozen=True, kw_only=True, eq=False)
class Outputs:
    """The columns' runs of the inputs that are on screen. Inputs are given by their positions."""

    report: Report
    reader: InputReader
    keys: Sequence[str]
    rows: Sequence[GridRow | None]  # None for an input that no column has a run of.
    baselines: Mapping[str, str]  # For each column, the one that it is compared with.
    reasons: Mapping[str, str]  # By run id: why it gave no value.
    # For each column whose recipe makes a promise: the keys of the inputs whose answers still need review.
    for_review: Mapping[str, Collection[str]]

    def cell(self, position: int, column: str) -> Cell | None:
        """A right answer shows its value too, since this grid has no column of right answers."""
        if (row := self.rows[position]) is None:
            return None
        cell = cell_of(row, column, self.baselines, self.reasons)
        if cell and cell.meaning == "Right" and not cell.text:
            cell = replace(cell, text=in_brief(row.cell(column)[0].value))
        return cell and replace(cell, needs_review=self.needs_review(position, column))

    def needs_review(self, position: int, column: str) -> bool:
        return self.keys[position] in self.for_review.get(column, ())

    def has_runs(self, column: str) -> bool:
        return any(row and column in row.cells for row in self.rows)

    def has_fault(self, position: int, column: str) -> bool:
        runs = row.cell(column) if (row := self.rows[position]) else ()
        return any(run.is_wrong or run.outcome not in USABLE for run in runs)

    @cached_property
    def effects(self) -> dict[str, list[Effect | None]]:
        """For each column that has a baseline: what it did to each input."""
        return {
            name: [effect(row, baseline, name) if row else None for row in self.rows]
            for name, baseline in self.baselines.items()
        }

    def tally(self, column: str) -> str:
        """Such as `5 fixed, 1 broke, 2 changed`. Rows that are one input count once."""
        by_input = dict(zip(self.rows, self.effects.get(column, ()), strict=False))
        return effects_in_words(by_input.values())

    def figures(self, column: str | None) -> VariantReport | None:
        """None unless it has finished runs of a real model. Scripted ones say nothing about a prompt."""
        found = (each for each in self.report.variants if each.name == column)
        return next((each for each in found if each.results and not each.scripted), None)

    def change(self, column: str) -> str:
        """What it did, against its baseline. Such as `5 fixed, 1 broke, 2 changed. 71% → 88% right.`"""
        figures, earlier = self.figures(column), self.figures(self.baselines.get(column))
        if not (figures and earlier and (tally := self.tally(column))):
            return ""
        if not (shared := self._scored_in_both(figures, earlier)):
            return f"{tally}."
        old, new = (each.measure("right", shared) for each in (earlier, figures))
        of = f", of {len(shared):,} inputs" if len(shared) < len(self.rows) else ""
        return f"{tally}. {percent(old, digits=0)} → {percent(new, digits=0)} right{of}."

    def headlines(self, current: str) -> dict[str, str]:
        """By column: what the last edit did, then what each added column does."""
        lines = {}
        if change := self.change(current):
            lines[current] = f"Since {without_difference(self.baselines[current])}: {change}"
        for name, baseline in self.baselines.items():
            if baseline == current and (change := self.change(name)):
                lines[name] = f"With {name.split(': ', 1)[-1]}: {change}"
        if not lines and (summary := self._summary(current)):
            lines[current] = summary
        return lines

    def _summary(self, column: str) -> str:
        if (figures := self.figures(column)) is None:
            return ""
        if len(self.rows) == 1:  # What its repeats gave, if it has any.
            cell = self.cell(0, column)
            return f"{cell.detail}." if cell and len(figures.results) > 1 else ""
        inputs = len(figures.totals_by_input(self.report.measure))
        return f"{figure_in_words(figures, self.report.measure)}, of {count(inputs, 'input')}."

    def verdict(self, column: str) -> str:
        """Whether the difference from its baseline is real, with the interval. It needs right answers."""
        figures, earlier = self.figures(column), self.figures(self.baselines.get(column))
        if figures and earlier and self._scored_in_both(figures, earlier):
            return self.report.compare(figures, earlier).sentence
        return ""

    def uncounted(self, column: str) -> str:
        """Why its figures are of fewer inputs than are on screen."""
        if not (learned := {row for row in self.rows if row and column in row.learned_by}):
            return ""
        inputs = count(len(learned), "input")
        return f"Not counted: {inputs} that the recipe learned from, near copies included."

    def reuse(self, columns: Collection[str]) -> str:
        """How many of these columns' runs were taken from the history, and how old they are."""
        results = [result for each in self.report.variants if each.name in columns for result in each.results]
        return (
            reuse_note([each.started for each in results if each.reused and each.started], len(results)) or ""
        )

    def _scored_in_both(self, one: VariantReport, other: VariantReport) -> list[str]:
        """Empty if there is only one such input, whose share would be 0% or 100%."""
        shared = self.report.shared_inputs(one, other) if self.report.is_labelled else []
        return shared if len(shared) > 1 else []


def read_outputs(
    history: History,
    labels: Labels,
    columns: Mapping[str, tuple[SentColumn, Recipe]],
    baselines: Mapping[str, str],
    inputs: Sequence[Mapping[str, Any]],
) -> Outputs:
    """`columns` are by their titles. The figures cover only `inputs`, whatever else was sent."""
    experiments = list({sent.experiment for sent, _ in columns.values()})
    runs = stored_runs(history, labels, {"experiment": experiments}) if experiments else []
    recipes = {title: labels.scored_by(recipe) for title, (_, recipe) in columns.items()}
    own_runs = {
        title: [run for run in runs if (run["experiment"], run["variant"]) == sent]
        for title, (sent, _) in columns.items()
    }
    reader = InputReader(recipes.values())
    keys = list(map(reader.key, inputs))
    shown = set(keys)
    variants = [
        replace(
            variant,
            results=[each for each in variant.results if each.case.key in shown],
            left_out=[each for each in variant.left_out if each.case.key in shown],
        )
        for variant in stored_variants(history, recipes, own_runs)
    ]
    report = scored_report(variants)
    report = replace(report, measure="right" if report.is_labelled else "usable")
    by_key = {row.case.key: row for row in grid_rows(report)}
    for_review = {
        variant.name: {
            each.case.key
            for each in variant.results
            if each.run_id and not each.case.is_from_queue and _needs_review(history, each.run_id)
        }
        for variant in variants
        if has_promise(columns[variant.name][1])
    }
    return Outputs(
        report=report,
        reader=reader,
        keys=keys,
        rows=[by_key.get(key) for key in keys],
        baselines=baselines,
        reasons=failure_reasons(history, report, experiments),
        for_review=for_review,
    )


@lru_cache(maxsize=100_000)  # It takes the run's body, and the grid is read again whenever a run ends.
def _needs_review(history: History, run_id: str) -> bool:
    return history.get(run_id).needs_review


def failure_reasons(history: History, report: Report, experiments: Sequence[str]) -> dict[str, str]:
    """By run id: the first problem of its last attempt, or its error."""
    reasons: dict[str, str] = {}
    if experiments:
        problems = history.problem_rows(experiment=experiments, outcome=["failed", "fallback"])
        found = zip(problems["run"], problems["attempt"], problems["message"], strict=True)
        for run, _, message in sorted(found, key=lambda problem: -problem[1]):
            reasons.setdefault(run, message)
    for each in (each for variant in report.variants for each in variant.left_out):
        if each.result and each.result.run_id and each.result.outcome == "error":
            reasons[each.result.run_id] = each.reason
    return reasons
