"""A search's result as HTML, for Jupyter and the Experiments page."""

from collections.abc import Sequence

from workbench.optimization.result import Optimization
from workbench.optimization.trial import Trial
from workbench.recipes.versions import digest, readable_yaml
from workbench.render.diff import diff_html
from workbench.render.markup import Level, escape, fold, notice, quiet, table, tag
from workbench.render.page import styled
from workbench.scoring.verdicts import measure_title

TRIALS_CAVEAT = "These scores chose the winner, so they prove nothing. Only the held-out inputs do."
_TONES = {"start": "repaired", "kept": "valid", "out of budget": "fallback", "failed": "failed"}


def notebook_html(result: Optimization) -> str:
    trials = fold("Trials", trials_table(result.trials, result.measure), aside=TRIALS_CAVEAT, is_open=True)
    return styled(f'<div class="wb-stack">{verdict_view(result)}{trials}{changes_view(result)}</div>')


def verdict_view(result: Optimization) -> str:
    level: Level = "success" if result.improved else "warning" if result.after is None else "info"
    return notice(level, result.verdict, "\n".join([" ".join(result.facts), *result.notes]))


def changes_view(result: Optimization) -> str:
    if digest(result.start) == digest(result.recipe):
        return ""
    changes = diff_html(readable_yaml(result.start), readable_yaml(result.recipe))
    return fold("Changes to the recipe", changes, is_open=True)


def trials_table(trials: Sequence[Trial], measure: str) -> str:
    rows = (
        (
            f"{quiet(str(number))} {escape(trial.name)}",
            "–" if trial.score is None else f"{trial.score:.0%}",
            f"{trial.inputs:,}",
            "–" if trial.tokens is None else f"{trial.tokens:,.0f}",
            tag(trial.status, _TONES.get(trial.status, "cancelled")),
        )
        for number, trial in enumerate(trials, 1)
    )
    return table(("Trial", measure_title(measure), "Inputs", "Tokens", "Result"), rows)
