"""What `optimize` returns, and its HTML for Jupyter and the Experiments page."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from workbench.core.words import count, percent
from workbench.optimization.trial import Trial
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest, readable_yaml
from workbench.render.diff import diff_html
from workbench.render.markup import Level, escape, fold, notice, quiet, table, tag
from workbench.render.page import styled
from workbench.scoring.intervals import Interval
from workbench.scoring.verdicts import measure_title

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

TRIALS_CAVEAT = "These scores chose the winner, so they prove nothing. Only the held-out inputs do."
_TONES = {"start": "repaired", "kept": "valid", "out of budget": "fallback", "failed": "failed"}
_KEYS = "improved before after measure held_out verdict requests cost stopped diff"
_TRIAL_COLUMNS = ("name", "inputs", "score", "tokens", "status")


@dataclass(frozen=True, kw_only=True, repr=False)
class Optimization:
    """`before` and `after` are on the held-out inputs. They are None if the search was stopped first."""

    recipe: Recipe
    start: Recipe
    measure: str
    improved: bool = False  # The gain on the held-out inputs is too large to be chance.
    before: float | None = None
    after: float | None = None
    interval: Interval | None = None  # Of `after` minus `before`, at 95%.
    held_out: int = 0
    verdict: str
    trials: Sequence[Trial] = ()
    requests: int = 0  # Sent by this call. Runs that were reused from the history are not counted.
    cost: float | None = None  # US dollars, for those requests.
    stopped: bool = False
    experiment_id: str | None = None  # The final test, in the history.
    notes: Sequence[str] = ()

    @property
    def diff(self) -> str:
        """The changes to the recipe, as a unified diff of its YAML."""
        before, after = (readable_yaml(each).splitlines() for each in (self.start, self.recipe))
        return "\n".join(difflib.unified_diff(before, after, "before", "after", lineterm="", n=2))

    def frame(self) -> "pd.DataFrame":
        """A row for each trial."""
        return trial_frame(self.trials)

    def figure(self) -> "Figure":
        """A Plotly figure of each trial's score against its tokens."""
        from workbench.replaying.figures import trials_figure

        return trials_figure(self.frame(), self.measure)

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _KEYS.split()} | {
            "interval": self.interval and [self.interval.low, self.interval.high],
            "trials": list(map(_trial_row, self.trials)),
            "notes": [*self.notes, *filter(None, [self.sharing_note])],
        }

    @property
    def facts(self) -> list[str]:
        """Sentences to show below the verdict."""
        lines = []
        if self.before is not None and self.after is not None:
            lines.append(
                f"{measure_title(self.measure)} on {count(self.held_out, 'held-out input')}: "
                f"{percent(self.before)} before, {percent(self.after)} after."
            )
        if self.sharing_note:
            lines.append(self.sharing_note)
        cost = "" if self.cost is None else f", costing ${self.cost:.4f}"
        return [*lines, f"{count(len(self.trials), 'trial')} and {count(self.requests, 'request')}{cost}."]

    @property
    def sharing_note(self) -> str:
        """Says what the search copied from the dataset into the recipe. Empty if nothing."""
        own = [example.input for example in self.start.prompt.examples]
        examples = [example for example in self.recipe.prompt.examples if example.input not in own]
        held = [f"{count(len(examples), 'row')} as examples"] if examples else []
        if any(rule.action == "keywords" and rule not in self.start.rules for rule in self.recipe.rules):
            held.append("right answers as keywords")
        if self.recipe.json_schema != self.start.json_schema:
            held.append("values in the field descriptions")
        if self.recipe.prompt.instructions != self.start.prompt.instructions:
            held.append("instructions that may quote it")
        if not held:
            return ""
        return f"From your dataset, the recipe now holds {' and '.join(held)}. Mind whom you share it with."

    def __repr__(self) -> str:
        return "\n".join([self.verdict, *self.facts, *self.notes, "", self.diff]).rstrip()

    def _repr_html_(self) -> str:
        trials = fold("Trials", trials_table(self.trials, self.measure), aside=TRIALS_CAVEAT, is_open=True)
        return styled(f'<div class="wb-stack">{verdict_view(self)}{trials}{changes_view(self)}</div>')


def trial_frame(trials: Sequence[Trial]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(list(map(_trial_row, trials)), columns=list(_TRIAL_COLUMNS))


def _trial_row(trial: Trial) -> dict[str, Any]:
    return {name: getattr(trial, name) for name in _TRIAL_COLUMNS}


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
            "–" if trial.score is None else f"{percent(trial.score, digits=0)}",
            f"{trial.inputs:,}",
            "–" if trial.tokens is None else f"{trial.tokens:,.0f}",
            tag(trial.status, _TONES.get(trial.status, "cancelled")),
        )
        for number, trial in enumerate(trials, 1)
    )
    return table(("Trial", measure_title(measure), "Inputs", "Tokens", "Result"), rows)
