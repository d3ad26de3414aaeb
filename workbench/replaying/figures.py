"""Plotly figures, each drawn from the frame of the same name.

Streamlit reports a selection of bars and markers, but not of Sankey or heatmap traces, so everything
clickable here is a bar or a marker. Text and background colours are left to the page's theme.
"""

import html
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from workbench.core.values import shorten
from workbench.core.words import percent
from workbench.pipeline.catalogue import stage_order
from workbench.render.theme import OUTCOME_COLOURS, OUTCOME_SYMBOLS
from workbench.replaying.failures import CAUSES, field_name, fix_name
from workbench.scoring.verdicts import measure_title

_NEUTRAL = OUTCOME_COLOURS["cancelled"]
_GRID = "rgba(125, 133, 146, 0.22)"
# Each variant gets a marker shape and a colour that no outcome uses.
_VARIANTS = (
    ("#7d8592", "circle"), ("#0f9aa8", "diamond"), ("#a3805a", "square"), ("#7f9420", "triangle-up"),
    ("#5c6fb8", "cross"), ("#b06f8e", "star"), ("#4f8f7b", "triangle-down"), ("#b3a02c", "x"),
)  # fmt: skip
_TRIAL_MARKERS = {
    "start": (OUTCOME_COLOURS["repaired"], "square"),
    "kept": (OUTCOME_COLOURS["valid"], "diamond"),
    "not better": (_NEUTRAL, "circle"),
    "out of budget": (OUTCOME_COLOURS["fallback"], "circle-open"),
    "failed": (OUTCOME_COLOURS["failed"], "x"),
}
_MOST_BARS, _MOST_NUMBERS = 12, 20
# Label positions for the flow's three columns, chosen so that no ribbon covers them.
_FLOW_LABELS = (
    {"xanchor": "left", "yanchor": "bottom", "xshift": -10},
    {"xanchor": "center", "yanchor": "bottom", "yshift": -2},
    {"xanchor": "left", "xshift": 14},
)


def replies_behind(frame: pd.DataFrame, points: Iterable[Mapping[str, Any]]) -> list[str]:
    """The ids of the replies that the clicked points count. `frame` is the figure's own frame."""
    marks = [point["customdata"][0] for point in points if point.get("customdata")]
    rows = [int(row) for mark in marks for row in str(mark).split(",")]
    # A page may still hold a selection from before the frame shrank.
    return list(dict.fromkeys(id for row in rows if row < len(frame) for id in frame["ids"].iloc[row]))


def blank_figure() -> go.Figure:
    return _figure(height=20).update_xaxes(visible=False).update_yaxes(visible=False)


def flow_figure(flow: pd.DataFrame) -> go.Figure:
    """Ribbons from the first replies, through their fix or problem, to the outcome."""
    order = list(OUTCOME_COLOURS)
    rows = flow.reset_index(drop=True).assign(start="first replies")
    rows = rows.assign(size=rows.groupby("step")["replies"].transform("sum"))
    rows = rows.assign(
        by_verdict=rows["verdict"].map(order.index), by_outcome=rows["outcome"].map(order.index)
    )
    by_step = rows.sort_values(
        ["by_verdict", "size", "step", "by_outcome"], ascending=[True, False, True, True]
    )
    by_outcome = by_step.sort_values("by_outcome", kind="stable")
    total = int(rows["replies"].sum())
    gap = total * 0.11  # Room for the label of even the thinnest node.
    figure = _figure(height=max(300, 210 + 24 * rows["step"].nunique()))
    tops: list[dict[Any, float]] = []
    nodes = []
    for x, (column, ordered) in enumerate([("start", by_step), ("step", by_step), ("outcome", by_outcome)]):
        y = -(total + gap * (ordered[column].nunique() - 1)) / 2
        tops.append({})
        for name, members in ordered.groupby(column, sort=False):
            size = int(members["replies"].sum())
            tops[x] |= dict(y + members["replies"].cumsum() - members["replies"])
            colour = OUTCOME_COLOURS[members["verdict" if x == 1 else "outcome"].iloc[0]] if x else _NEUTRAL
            symbol = f"{OUTCOME_SYMBOLS[str(name)]} " if x == 2 else ""
            label = f"{symbol}{name} <b>{size:,}</b>" + (
                f" · {percent(size / total, digits=0)}" if x == 2 else ""
            )
            # A minimum height keeps a small node clickable.
            height = max(size, total * 0.025)
            nodes.append(
                (x, y + (size - height) / 2, height, colour, label, ",".join(map(str, members.index)))
            )
            at = (y, y + (size - height) / 2, y + size / 2)[x]
            figure.add_annotation(x=x, y=at, text=label, showarrow=False, **_FLOW_LABELS[x])
            y += size + gap
    for index, row in rows.iterrows():
        for x, outcome in enumerate((row["verdict"], row["outcome"])):
            figure.add_shape(_ribbon(x, tops[x][index], tops[x + 1][index], row["replies"], outcome))
    if nodes:
        xs, bases, heights, colours, labels, marks = zip(*nodes, strict=True)
        figure.add_bar(x=xs, base=bases, y=heights, width=0.06, marker_color=colours, **_marks(marks, labels))
    figure.update_xaxes(visible=False, range=[-0.05, 2.05])
    figure.update_yaxes(visible=False, autorange="reversed")
    return figure.update_layout(margin={"r": 150, "t": 24})


def fixes_figure(fixes: pd.DataFrame) -> go.Figure:
    """A bar for each kind of change, in the order of the stages."""
    shown = fixes.reset_index(drop=True).head(20)
    shown = shown.sort_values("stage", key=lambda stages: stages.map(stage_order), kind="stable")
    names = zip(shown["stage"], map(fix_name, shown["stage"], shown["kind"]), strict=True)
    labels = [f"<b>{stage}</b> · {_label(name, 42)}" for stage, name in names]
    return _bars(shown.assign(verdict="repaired"), labels, labels)


def mistakes_figure(mistakes: pd.DataFrame, top: int = _MOST_BARS) -> go.Figure:
    shown = mistakes.reset_index(drop=True).head(top)
    hovers = [
        f"{_label(name, 90)}<br>{percent(share)} of replies"
        + (f"<br>{_label(example, 90)}" if example else "")
        for name, share, example in zip(
            shown["mistake"], shown["share"], shown["example"].fillna(""), strict=True
        )
    ]
    figure = _bars(shown, [_path_label(name, 48) for name in shown["mistake"]], hovers)
    return figure.update_layout(showlegend=True, height=figure.layout.height + 30)


def over_time_figure(over_time: pd.DataFrame) -> go.Figure:
    """A bar for each period, divided by verdict."""
    figure, starts = _figure(height=240), pd.to_datetime(over_time["group"].drop_duplicates())
    # Plotly cannot infer a width from a single bar.
    width = (starts.diff().min().total_seconds() if len(starts) > 1 else 60) * 800
    for own, looks in _share_bars(over_time):
        figure.add_bar(x=own["group"].to_list(), y=own["share"].to_list(), width=width, **looks)
    figure.update_xaxes(type="date")
    if len(starts) == 1:
        around = [starts.iloc[0] + pd.Timedelta(minutes=minutes) for minutes in (-3, 3)]
        figure.update_xaxes(range=around, tickvals=[starts.iloc[0]], ticktext=[over_time["group"].iloc[0]])
    figure.update_yaxes(tickformat=".0%", range=[0, 1], showgrid=True)
    return figure.update_layout(barmode="stack", showlegend=True, legend={"traceorder": "normal"})


def by_model_figure(by_model: pd.DataFrame) -> go.Figure:
    """A bar for each model, divided by verdict."""
    totals = by_model.groupby("group", sort=False)["replies"].sum()
    figure, places = _figure(height=60 + 36 * len(totals)), list(totals.index)
    for own, looks in _share_bars(by_model):
        figure.add_bar(
            orientation="h",
            x=own["share"].to_list(),
            y=[places.index(name) for name in own["group"]],
            width=0.66,
            text=[percent(share, digits=0) if share >= 0.06 else "" for share in own["share"]],  # If it fits.
            textposition="inside",
            insidetextanchor="middle",
            textfont_color="white",
            **looks,
        )
    figure.update_xaxes(visible=False, range=[0, 1])
    figure.update_yaxes(_rows([f"{_label(str(name), 32)} ({total:,})" for name, total in totals.items()]))
    return figure.update_layout(barmode="stack", showlegend=True, legend={"traceorder": "normal"})


def field_causes_figure(field_causes: pd.DataFrame, top: int = 15) -> go.Figure:
    """A grid of squares that grow with their count, for the `top` fields."""
    rows = field_causes.reset_index(drop=True)
    paths = list(rows.groupby("path", sort=False)["replies"].sum().nlargest(top).index)
    rows = rows[rows["path"].isin(paths)]
    causes = [cause for cause in CAUSES if cause in set(rows["cause"])]
    hovers = [
        f"{_label(field_name(path), 90)}: {CAUSES[cause]}<br>{replies:,} replies"
        for path, cause, replies in zip(rows["path"], rows["cause"], rows["replies"], strict=True)
    ]
    figure = _figure(height=100 + 32 * max(len(paths), 1))
    figure.add_scatter(
        x=list(map(causes.index, rows["cause"])),
        y=list(map(paths.index, rows["path"])),
        mode="markers+text",
        text=[f"{replies:,}" for replies in rows["replies"]],
        textposition="middle right",
        cliponaxis=False,
        marker={
            "symbol": "square",
            "color": OUTCOME_COLOURS["rejected"],
            "opacity": 1,
            "line_width": 0,
            "size": [max(9, 28 * (replies / rows["replies"].max()) ** 0.5) for replies in rows["replies"]],
        },
        **_marks(rows.index, hovers),
    )
    slant = -40 if len(causes) > 5 else 0
    figure.update_xaxes(
        _ticks([CAUSES[cause] for cause in causes]), side="top", tickangle=slant, showgrid=True
    )
    figure.update_layout(margin={"r": 48})
    return figure.update_yaxes(_rows([_path_label(field_name(path), 40) for path in paths]), showgrid=True)


def accuracy_figure(accuracy: pd.DataFrame, top: int = _MOST_BARS) -> go.Figure:
    """How often each variant had the whole value right, and each of the `top` least accurate fields."""
    paths = accuracy[accuracy["path"] != ""].groupby("path", sort=False)["rate"].mean().nsmallest(top).index
    labels = {"": "<b>every field</b>"} | {path: _path_label(field_name(path), 40) for path in paths}
    rows = accuracy[accuracy["path"].isin(labels)]
    return _intervals(rows, "path", labels).update_xaxes(title="Runs that are right, with 95% intervals")


def field_values_figure(field_values: pd.DataFrame, path: str) -> go.Figure:
    """One field's distribution in each variant: numbers in order or in ranges, other values by count."""
    rows = field_values[field_values["path"] == path]
    numbers, others = rows[rows["number"].notna()].sort_values("number"), rows[rows["number"].isna()]
    if numbers["number"].nunique() > _MOST_NUMBERS:
        ranges = numbers.groupby(pd.cut(numbers["number"], 10, labels=False, duplicates="drop"))["number"]
        bounds = zip(ranges.transform("min"), ranges.transform("max"), strict=True)
        numbers = numbers.assign(value=[f"{a:g}" if a == b else f"{a:g} to {b:g}" for a, b in bounds])
    common = list(others.groupby("value", sort=False)["count"].sum().nlargest(_MOST_BARS).index)
    others = others.assign(value=others["value"].where(others["value"].isin(common), "all others"))
    values = [*dict.fromkeys([*numbers["value"], *common, *others["value"]])]
    rows, variants = pd.concat([numbers, others]), list(field_values["variant"].unique())
    # Numbers get vertical bars. Text gets horizontal ones, which leave room for the labels.
    is_upright = not numbers.empty and len(common) <= 1
    figure = _figure(height=300 if is_upright else 90 + len(values) * (10 + 13 * len(variants)))
    along, across = ("x", "y") if is_upright else ("y", "x")
    for number, variant in enumerate(variants):
        sums = rows[rows["variant"] == variant].groupby("value")[["share", "count"]].sum()
        figure.add_bar(
            name=_label(variant),
            orientation="v" if is_upright else "h",
            **{across: sums["share"].to_list(), along: list(map(values.index, sums.index))},
            marker_color=_VARIANTS[number % len(_VARIANTS)][0],
            hovertext=[f"{_label(value, 90)}: {count:,}" for value, count in sums["count"].items()],
            hoverinfo="text+name",
        )
    axes = {
        f"{across}axis": {"tickformat": ".0%", "showgrid": True},
        f"{along}axis": (_ticks if is_upright else _rows)(list(map(_label, values))),
    }
    return figure.update_layout(axes, showlegend=True, barmode="group")


def trials_figure(trials: pd.DataFrame, measure: str) -> go.Figure:
    """A search's trials, by score and tokens. Each is labelled with its number, from 1."""
    rows = trials.assign(number=range(1, len(trials) + 1)).dropna(subset=["score", "tokens"])
    figure, labels = _figure(height=340), _trial_labels(rows)
    for status, own in rows.groupby("status", sort=False):
        colour, symbol = _TRIAL_MARKERS.get(str(status), (_NEUTRAL, "circle-open"))
        figure.add_scatter(
            name=status,
            x=own["tokens"].to_list(),
            y=own["score"].to_list(),
            mode="markers+text",
            text=[labels.get(number, "") for number in own["number"]],
            textposition="top center",
            cliponaxis=False,
            marker={"color": colour, "symbol": symbol, "size": 11},
            hovertext=[
                f"{_label(name, 60)}<br>{percent(score, digits=0)} on {inputs:,} inputs, "
                f"{tokens:,.0f} tokens a run"
                for name, score, inputs, tokens in own[["name", "score", "inputs", "tokens"]].to_numpy()
            ],
            hoverinfo="text",
        )
    figure.update_xaxes(title="Tokens a run", rangemode="tozero", showgrid=True)
    figure.update_yaxes(title=measure_title(measure), range=[-0.04, 1.1], tickformat=".0%", showgrid=True)
    return figure.update_layout(showlegend=True)


def _trial_labels(trials: pd.DataFrame) -> dict[int, str]:
    """By a trial's number. Trials that lie close together share one label, above the highest of them."""
    near_tokens, near_score = 0.08 * trials["tokens"].max(), 0.08
    clusters: dict[tuple[int, float, float], list[int]] = {}  # By the highest trial.
    by_height = trials.sort_values("score", ascending=False, kind="stable")
    for number, tokens, score in zip(
        by_height["number"], by_height["tokens"], by_height["score"], strict=True
    ):
        near = (
            top for top in clusters if abs(top[1] - tokens) <= near_tokens and top[2] - score <= near_score
        )
        clusters.setdefault(next(near, (number, tokens, score)), []).append(number)
    return {top[0]: ", ".join(map(str, sorted(numbers))) for top, numbers in clusters.items()}


def _figure(height: int) -> go.Figure:
    axis = {"showgrid": False, "gridcolor": _GRID, "zeroline": False, "automargin": True, "fixedrange": True}
    layout = {
        # Plotly's own templates would add 7 KB to every figure in a notebook.
        "template": {"layout": {"font": {"family": "system-ui, sans-serif", "size": 13}}},
        "height": height,
        "margin": {"l": 8, "r": 16, "t": 8, "b": 8},
        "xaxis": axis,
        "yaxis": axis,
        "showlegend": False,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {"namelength": -1},  # Plotly would cut a variant's name to 15 characters.
        "barmode": "overlay",
    }
    return go.Figure(layout=layout)


def _bars(rows: pd.DataFrame, labels: Sequence[str], hovers: Sequence[str]) -> go.Figure:
    figure = _figure(height=30 + 30 * max(len(rows), 1))
    placed = rows.assign(place=range(len(rows)), hover=hovers)
    for verdict, own in placed.groupby("verdict"):
        figure.add_bar(
            name=f"{OUTCOME_SYMBOLS[str(verdict)]} {verdict}",
            orientation="h",
            x=own["replies"].to_list(),
            y=own["place"].to_list(),
            width=0.66,
            text=[f"{replies:,}" for replies in own["replies"]],
            textposition="outside",
            cliponaxis=False,
            marker_color=OUTCOME_COLOURS[str(verdict)],
            **_marks(own.index, own["hover"]),
        )
    figure.update_xaxes(visible=False)
    return figure.update_yaxes(_rows(labels)).update_layout(margin={"r": 48})


def _intervals(rates: pd.DataFrame, column: str, labels: Mapping[str, str]) -> go.Figure:
    """A row for each value of `column` that `labels` names, with each variant's rate and interval."""
    places, variants = list(labels), rates["variant"].nunique()
    figure = _figure(height=90 + len(places) * (20 + 13 * variants))
    for number, (variant, own) in enumerate(rates.groupby("variant", sort=False)):
        colour, symbol = _VARIANTS[number % len(_VARIANTS)]
        shift = (number - (variants - 1) / 2) * 0.6 / variants
        hovers = [
            f"{_label(str(variant))}: {percent(rate, digits=0)} ({hits:,} of {runs:,} runs)"
            + (
                ""
                if pd.isna(low)
                else f"<br>95% interval {percent(low, digits=0)} to {percent(high, digits=0)}"
            )
            for rate, low, high, hits, runs in own[["rate", "low", "high", "hits", "runs"]].itertuples(
                index=False
            )
        ]
        above, below = (own["high"] - own["rate"]).fillna(0), (own["rate"] - own["low"]).fillna(0)
        figure.add_scatter(
            name=_label(str(variant)),
            x=own["rate"].to_list(),
            y=[places.index(key) + shift for key in own[column]],
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 10},
            error_x={"array": above.to_list(), "arrayminus": below.to_list(), "width": 0, "thickness": 2.5},
            hovertext=hovers,
            hoverinfo="text",
        )
    figure.update_xaxes(range=[-0.02, 1.02], tickformat=".0%", showgrid=True)
    figure.update_yaxes(_rows(list(labels.values())))
    return figure.update_layout(showlegend=True)


def _share_bars(shares: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    """The rows of each verdict, with the name, colour and hover text of its bars."""
    rows = shares.reset_index(drop=True)
    for verdict in ("valid", "repaired", "rejected"):
        if not (own := rows[rows["verdict"] == verdict]).empty:
            hovers = [
                f"{_label(group, 90)}<br>{verdict}: {replies:,} ({percent(share)})"
                for group, replies, share in zip(own["group"], own["replies"], own["share"], strict=True)
            ]
            looks = {
                "name": f"{OUTCOME_SYMBOLS[verdict]} {verdict}",
                "marker_color": OUTCOME_COLOURS[verdict],
            }
            yield own, looks | _marks(own.index, hovers)


def _marks(rows: Iterable[object], hovers: Iterable[str]) -> dict[str, Any]:
    """Each point carries its row numbers in the frame, for `replies_behind`."""
    return {"customdata": [[str(row)] for row in rows], "hovertext": list(hovers), "hoverinfo": "text"}


def _ticks(labels: Sequence[str]) -> dict[str, Any]:
    """Ticks are placed by number, as Plotly would merge labels that are shortened to the same text."""
    places = list(range(len(labels)))
    return {"tickvals": places, "ticktext": list(labels), "range": [-0.5, len(labels) - 0.5]}


def _rows(labels: Sequence[str]) -> dict[str, Any]:
    return _ticks(labels) | {"range": [len(labels) - 0.5, -0.5], "ticklabelstandoff": 8}


def _ribbon(x: int, left: float, right: float, size: float, outcome: str) -> dict[str, Any]:
    middle, end = x + 0.5, x + 1
    upper = f"M{x},{left} C{middle},{left} {middle},{right} {end},{right}"
    lower = f"L{end},{right + size} C{middle},{right + size} {middle},{left + size} {x},{left + size}"
    style = {"fillcolor": OUTCOME_COLOURS[outcome], "opacity": 0.28, "line_width": 0, "layer": "below"}
    return {"type": "path", "path": f"{upper} {lower} Z", **style}


def _path_label(text: str, limit: int) -> str:
    """Shorten a long path in the middle, because deep paths differ at their ends."""
    head = limit // 3
    return _label(text if len(text) <= limit else f"{text[:head]}…{text[head + 1 - limit :]}", limit)


def _label(text: str, limit: int = 40) -> str:
    """Escaped, because Plotly interprets HTML in labels and a notebook interprets $…$ as TeX."""
    return html.escape(shorten(" ".join(text.split()), limit), quote=False).replace("$", "&#36;")
