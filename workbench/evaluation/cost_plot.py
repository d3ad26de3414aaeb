"""The plot of each variant's score against its cost, as HTML that needs no script."""

from collections.abc import Callable, Sequence
from math import ceil, floor
from typing import NamedTuple

from workbench.core.words import percent
from workbench.evaluation.variant import VariantReport
from workbench.render.markup import dollars, duration, escape, quiet
from workbench.scoring.verdicts import measure_title

_LINE = 9  # The height of a name, in percent of the plot's.
_NEAR = 35  # Names whose points are closer than this, in percent of the width, could overlap.


class _Dot(NamedTuple):
    name: str
    score: float
    cost: float


def cost_plot(variants: Sequence[VariantReport], measure: str) -> str:
    """Against time where prices are unknown, as for local models. Empty for fewer than two points."""
    for figure, title, write in (
        ("cost_per_run", "cost for each run", dollars),
        ("seconds_p50", "median time of a run", duration),
    ):
        known = [(each.name, each.measure(measure), getattr(each, figure)) for each in variants]
        points = [
            _Dot(name, score, cost) for name, score, cost in known if score is not None and cost is not None
        ]
        if len(points) > 1 and any(point.cost for point in points):
            heading = f"<b>{escape(measure_title(measure))} against {title}</b> "
            heading += quiet("A hollow point is beaten on both.")
            if unknown := len(known) - len(points):
                heading += " " + quiet(f"{unknown} not shown, for lack of a figure.")
            return f"<div><p>{heading}</p>{_plot(points, write)}</div>"
    return ""


def _plot(points: list[_Dot], write: Callable[[float], str]) -> str:
    scores = [100 * point.score for point in points]
    low, high = max(10 * floor(min(scores) / 10 - 0.1), 0), min(10 * ceil(max(scores) / 10 + 0.1), 100)
    most = max(point.cost for point in points)
    marks = [
        f'<span class="wb-plot-level" style="top:{top}%">{high - (high - low) * top / 100:g}%</span>'
        for top in (0, 50, 100)
    ]
    for place, text in {0: "0", 50: write(most / 2), 100: write(most)}.items():
        marks.append(f'<span class="wb-plot-tick" style="left:{place}%">{escape(text)}</span>')
    taken: list[tuple[float, float]] = []
    for point in sorted(points, key=lambda each: -each.score):
        left, top = 100 * point.cost / most, 100 * (high - 100 * point.score) / (high - low)
        is_beaten = any(
            other.score >= point.score and other.cost <= point.cost and other[1:] != point[1:]
            for other in points
        )
        name_top = max([top, *(y + _LINE for x, y in taken if abs(x - left) < _NEAR)])
        taken.append((left, name_top))
        side = f"right:{100 - left:.1f}%" if left > 65 else f"left:{left:.1f}%"
        figures = f"{percent(point.score)}, {write(point.cost)}"
        marks.append(
            f'<span class="wb-plot-point{" wb-plot-beaten" if is_beaten else ""}" '
            f'style="left:{left:.1f}%;top:{top:.1f}%" title="{escape(point.name)}"></span>'
            f'<span class="wb-plot-name" style="{side};top:{name_top:.1f}%">'
            f"{escape(point.name, 40)} {quiet(figures)}</span>"
        )
    return f'<div class="wb-plot">{"".join(marks)}</div>'
