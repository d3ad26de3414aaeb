"""What `calibrate` found: the recipe, its promise, and the curve of error against share accepted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from workbench.calibration.bound import RISK, lower_bound, upper_bound
from workbench.calibration.curve import Point, choose, more_labels
from workbench.core.words import count, percent
from workbench.errors import InputError
from workbench.recipes.promise import made_for
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import Review
from workbench.render.markup import dollars, escape, quiet
from workbench.render.theme import OUTCOME_COLOURS

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

_BAND = "rgba(125, 133, 146, 0.22)"
_HOVER = "Accepts %{x:.0%}: %{y:.1%} wrong, at most %{customdata[0]:.1%}<extra></extra>"


def check_max_error(max_error: object) -> None:
    if not isinstance(max_error, float) or not 0 < max_error < 1:
        raise InputError(f"`max_error` is {max_error!r}. Give a share between 0 and 1, such as 0.05 for 5%.")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Policy:
    """Shares run from 0 to 1, and are of answers or of fields, as `per` says."""

    fitted: Recipe  # With the weights, and no threshold yet.
    curve: Sequence[Point]
    max_error: float
    inputs: int  # That the bound rests on.
    notes: Sequence[str] = ()
    caveats: Sequence[str] = ()  # The notes that limit the promise, and so are saved with it.
    failed: int = 0  # Runs that ended in an error, and were left out.
    costs: Sequence[float | None] = ()  # US dollars for a run of the first model, and of the second.

    def at(self, max_error: float) -> Self:
        """The policy for another error, from the same runs."""
        check_max_error(max_error)
        return replace(self, max_error=max_error)

    def reaching(self, point: Point) -> Self:
        """The policy with the least error, in tenths of a percent, that accepts as much as the point does."""
        lowest = max(upper_bound(each.accepted, each.wrong) for each in point.counts)
        policies = (self.at(step / 1000) for step in range(max(math.floor(lowest * 1000), 1), 1000))
        return next((each for each in policies if each.accepted >= point.share), self)

    @cached_property
    def point(self) -> Point | None:
        return choose(self.curve, self.max_error)

    @property
    def per(self) -> str:
        return self._review.per

    @property
    def accepted(self) -> float:
        return self.point.share if self.point else 0.0

    @property
    def accepted_error(self) -> float | None:
        """As measured on the held-out answers."""
        return self.point.error if self.point else None

    @cached_property
    def more_labels(self) -> int | None:
        """If nothing can be promised: about how many more inputs to label, or None if that would not help."""
        return None if self.point else more_labels(self.curve, self.inputs, self.max_error)

    @cached_property
    def recipe(self) -> Recipe:
        promise = " ".join([self.verdict, *self.caveats]) if self.point else self.verdict
        changes: dict[str, Any] = {"review.max_error": self.max_error, "review.promise": promise}
        if self.point:
            changes["review.threshold"] = self.point.threshold
            changes["review.most_fields"] = self.point.most_fields if self.per == "field" else None
        recipe = self.fitted.edit(changes)
        return recipe.edit({"review.made_for": made_for(recipe)})

    @property
    def verdict(self) -> str:
        limit, confidence = f"{self.max_error * 100:g}%", f"{1 - RISK:.0%} confidence"
        if self.point:
            share = math.floor(self.accepted * 100 + 1e-9)
            return (
                f"Accepts {share}% of {self.per}s. With {confidence}, at most {limit} of those are wrong, on "
                "inputs like these."
            )
        start = f"Accepts nothing: {count(self.inputs, 'labelled input')} cannot show an error under {limit}"
        if self.more_labels is not None:
            would = "would" if any(point.error < self.max_error for point in self.curve) else "might"
            verdict = (
                f"{start} with {confidence}. About {count(self.more_labels, 'more label')} {would} help."
            )
            if any(point.passes(self.max_error) for point in self.curve):
                verdict += " A point of the curve is under the limit, but the best of many may be so by luck."
            return verdict
        errors = [point.error for point in self.curve if point.share >= 0.1]
        surest = (
            f", as even the surest {self.per}s are wrong {percent(min(errors))} of the time" if errors else ""
        )
        return f"{start}. More labels are unlikely to help{surest}. Improve the recipe, or allow more error."

    @property
    def escalated(self) -> float:
        """The share of inputs that also go to the second model."""
        if self.point is None or not self._review.second_model:
            return 0.0
        return self.point.escalated if self._review.ask == "in_doubt" else 1.0

    @property
    def cost_per_run(self) -> float | None:
        """US dollars, for the whole chain."""
        known = [cost for cost in self.costs if cost is not None]
        if not known or len(known) < len(self.costs):
            return None
        return known[0] + self.escalated * sum(known[1:])

    @property
    def second_model_cost(self) -> float | None:
        """US dollars for a run of the second model alone."""
        return self.costs[1] if len(self.costs) > 1 else None

    @property
    def chain_note(self) -> str:
        review = self._review
        if not self.escalated:
            return ""
        note = f"{percent(self.escalated, digits=0)} of inputs also go to {review.second_model}."
        if self.cost_per_run is None or self.second_model_cost is None:
            return f"{note} The cost is unknown, for lack of a price."
        chain, alone = dollars(self.cost_per_run * 1000), dollars(self.second_model_cost * 1000)
        return f"{note} 1,000 runs cost {chain}, against {alone} with that model alone."

    def frame(self) -> "pd.DataFrame":
        """A row for each threshold. `low` and `high` are each a 95% bound on that row's error."""
        import pandas as pd

        rows = [
            (
                point.threshold,
                point.share,
                point.error,
                max(lower_bound(each.accepted, each.wrong) for each in point.counts),
                max(upper_bound(each.accepted, each.wrong) for each in point.counts),
                point is self.point,
            )
            for point in self.curve
        ]
        return pd.DataFrame(rows, columns=["threshold", "accepted", "error", "low", "high", "chosen"])

    def figure(self) -> "Figure":
        """A Plotly figure of the error against the share accepted, with its band."""
        import plotly.graph_objects as go

        frame, colour = self.frame(), OUTCOME_COLOURS["repaired"]
        chosen = frame[frame["chosen"].astype(bool)]
        edge = {"x": frame["accepted"], "mode": "lines", "line_width": 0, "hoverinfo": "skip"}
        figure = go.Figure(
            [
                go.Scatter(y=frame["low"], showlegend=False, **edge),
                go.Scatter(y=frame["high"], name="95% bounds", fill="tonexty", fillcolor=_BAND, **edge),
                go.Scatter(
                    x=frame["accepted"], y=frame["error"], name="Measured", mode="lines+markers",
                    line_color=colour, marker_size=6, cliponaxis=False, customdata=frame[["high"]],
                    hovertemplate=_HOVER,
                ),
                go.Scatter(
                    x=chosen["accepted"], y=chosen["error"], name="Chosen", mode="markers", hoverinfo="skip",
                    marker={"color": OUTCOME_COLOURS["valid"], "size": 13, "symbol": "diamond"},
                    cliponaxis=False,
                ),
            ]
        )  # fmt: skip
        figure.add_hline(
            y=self.max_error, line={"dash": "dash", "width": 1, "color": OUTCOME_COLOURS["failed"]}
        )
        top = 1.3 * max([self.max_error * 2, *frame["error"]])
        figure.update_xaxes(title=f"{self.per.capitalize()}s accepted", tickformat=".0%", range=[0, 1.02])
        figure.update_yaxes(title="Wrong among those", tickformat=".0%", range=[0, min(top, 1)])
        return figure.update_layout(margin={"t": 30, "r": 10}, legend={"orientation": "h", "y": 1.1})

    def to_dict(self) -> dict[str, Any]:
        """What `workbench calibrate --json` prints."""
        names = (
            "verdict per max_error accepted accepted_error inputs more_labels cost_per_run second_model_cost"
        )
        risk = self._review.risk
        return {name: getattr(self, name) for name in names.split()} | {
            "weights": risk.weights if risk else {},
            "notes": list(self.notes),
        }

    @property
    def _review(self) -> Review:
        assert self.fitted.review
        return self.fitted.review

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self.verdict, self.chain_note, *self.notes]))

    def _repr_html_(self) -> str:
        from workbench.render.page import styled

        notes = "".join(f"<p>{quiet(note)}</p>" for note in (self.chain_note, *self.notes) if note)
        return styled(f"<p><b>{escape(self.verdict)}</b></p>{notes}")
