"""What `optimize` returns."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from workbench.core.words import count
from workbench.optimization.trial import Trial
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import readable_yaml
from workbench.scoring.intervals import Interval
from workbench.scoring.verdicts import measure_title

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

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
            "notes": list(self.notes),
        }

    @property
    def facts(self) -> list[str]:
        """Sentences to show below the verdict."""
        lines = []
        if self.before is not None and self.after is not None:
            lines.append(
                f"{measure_title(self.measure)} on {count(self.held_out, 'held-out input')}: "
                f"{self.before:.1%} before, {self.after:.1%} after."
            )
        cost = "" if self.cost is None else f", costing ${self.cost:.4f}"
        return [*lines, f"{count(len(self.trials), 'trial')} and {count(self.requests, 'request')}{cost}."]

    def __repr__(self) -> str:
        return "\n".join([self.verdict, *self.facts, *self.notes, "", self.diff]).rstrip()

    def _repr_html_(self) -> str:
        from workbench.optimization.display import notebook_html

        return notebook_html(self)


def trial_frame(trials: Sequence[Trial]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(list(map(_trial_row, trials)), columns=list(_TRIAL_COLUMNS))


def _trial_row(trial: Trial) -> dict[str, Any]:
    return {name: getattr(trial, name) for name in _TRIAL_COLUMNS}
