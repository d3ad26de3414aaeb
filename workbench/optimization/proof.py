"""The final test: the starting recipe against the search's best, on inputs that the search never saw."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from workbench.core.words import count
from workbench.evaluation.dataset import Case
from workbench.evaluation.report import Report, VariantReport
from workbench.evaluation.scoring import scored_report
from workbench.optimization.budget import SearchBudget
from workbench.optimization.plan import SearchPlan
from workbench.recipes.recipe import Recipe
from workbench.running.experiment import Experiment, Variant
from workbench.running.records import Run, RunKey


def final_test(plan: SearchPlan, best: Recipe, budget: SearchBudget) -> dict[str, Any]:
    """The fields of an `Optimization` that the test decides. If `best` is the start, that is sent once."""
    recipes = {"before": plan.recipe} if best is plan.recipe else {"before": plan.recipe, "after": best}
    experiment = Experiment(
        name=f"{plan.recipe.name}: before and after optimizing",
        variants=[Variant(name, recipe, plan.schema) for name, recipe in recipes.items()],
        rows=[case.input for case in plan.split.test],
        dataset=plan.dataset,
    )
    id, runs = budget.send_final_test(experiment, plan.connection)
    by_variant = {
        name: [
            runs.get(RunKey(experiment=id, variant=name, row=row, repeat=0))
            for row in range(len(experiment.rows))
        ]
        for name in recipes
    }
    cases = plan.split.test
    if budget.is_spent:
        # Retries took more than was held back. The order is random, so the first inputs are a fair sample,
        # while those that ended after the first gap are the ones that needed no retry.
        cases = cases[: len(list(takewhile(all, zip(*by_variant.values(), strict=True))))]
    report = _report(plan, recipes, cases, by_variant)
    return {"recipe": best, "experiment_id": id} | _judge(report, plan, len(cases), budget)


def _report(
    plan: SearchPlan,
    recipes: Mapping[str, Recipe],
    cases: Sequence[Case],
    runs: Mapping[str, Sequence[Run | None]],
) -> Report:
    variants = [
        VariantReport.of_runs(name, recipe, zip(cases, runs[name], strict=False))
        for name, recipe in recipes.items()
    ]
    return scored_report(variants, scorers=plan.scorers, grading=plan.grading, measure=plan.measure)


def _judge(report: Report, plan: SearchPlan, tested: int, budget: SearchBudget) -> dict[str, Any]:
    before, after = report.variants[0], report.variants[-1]
    why_unscored = budget.error or plan.grading.failure
    if not (shared := report.shared_inputs(after, before)):
        return {"verdict": f"No held-out input could be scored, so nothing is proven. {why_unscored}"}
    old, new = (side.measure(plan.measure, shared) or 0.0 for side in (before, after))
    figures: dict[str, Any] = {"before": old, "after": new, "held_out": len(shared)}
    if after is before:
        return figures
    if new < old:
        verdict = f"The search's best recipe did worse on the held-out inputs ({new:.1%}), so yours is kept."
        return figures | {"recipe": plan.recipe, "after": old, "verdict": verdict}
    comparison = report.comparisons["after"]
    figures["interval"] = comparison.interval
    if unscored := {each.case.key for side in (before, after) for each in side.left_out}:
        verdict = (
            f"Not proven: {len(unscored):,} of the {tested:,} held-out inputs were not scored. "
            f"{why_unscored} Once that is mended, run it again."
        )
        return figures | {"verdict": verdict}
    verdict = comparison.sentence
    if unsent := len(plan.split.test) - tested:
        verdict += f" Retries left no requests for {count(unsent, 'more held-out input')}."
    return figures | {"improved": comparison.interval.low > 0, "verdict": verdict}
