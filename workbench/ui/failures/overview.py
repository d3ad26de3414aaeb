"""Step 1: charts of what goes wrong. A click on a chart lists the replies that it counts."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st
from plotly.graph_objects import Figure

from workbench.core.messages import SavedReply
from workbench.core.words import count, percent
from workbench.history.labels import queue_file
from workbench.pipeline.trace_view import trace_view
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import lineage
from workbench.render.markup import MAX_ROWS, badge, code, escape, fold, table
from workbench.render.scores import mismatch_table
from workbench.replaying import failures, figures
from workbench.replaying.frames import Frames
from workbench.replaying.sources import learned_note
from workbench.ui.components.messages import caption, message, show_html
from workbench.ui.components.panels import finding, outcome_bar, page_control, section, show_figure, toolbar
from workbench.ui.components.picker import item, picker
from workbench.ui.components.session import is_ready, memo, saving, workspace
from workbench.ui.failures.reply_source import Fixing, ReplySource, next_button
from workbench.ui.labels.dataset import current_labels
from workbench.ui.navigation import open_in_inspect
from workbench.ui.workspace.failures import (
    FIX,
)

_PAGE = 25
_PANELS = (
    (
        "Recurring mistakes",
        "Click a bar for its replies",
        "No mistakes.",
        failures.mistakes,
        figures.mistakes_figure,
    ),
    ("From reply to outcome", "Click a node", "No replies.", failures.flow, figures.flow_figure),
    (
        "Field by cause",
        "Click a square",
        "No reply was rejected.",
        failures.field_causes,
        figures.field_causes_figure,
    ),
    (
        "Which stage fixed what",
        "Click a bar",
        "No reply was repaired.",
        failures.fixes,
        figures.fixes_figure,
    ),
    (
        "Over time",
        "First replies, in UTC",
        "No times are recorded.",
        failures.over_time,
        figures.over_time_figure,
    ),
    (
        "By model",
        "Validity of first replies, without labels",
        "No models are recorded.",
        failures.by_model,
        figures.by_model_figure,
    ),
)


@dataclass(frozen=True, kw_only=True)
class _Overview:
    frames: Frames
    verdicts: Counter[str]
    drawn: list[tuple[pd.DataFrame, Figure]]  # In the order of the panels.


def show_overview(source: ReplySource, fixing: Fixing | None) -> None:
    """The charts follow the current recipe. If it has changed, the earlier count is given beside them."""
    changed = fixing.current if fixing and fixing.changes_verdicts else None
    labels = current_labels()
    recipes = [changed, fixing.before] if fixing and changed else []
    key = (
        source.cache_key(source.recipe, *recipes),
        labels.version([source.recipe.name] if source.recipe else []),
    )
    placeholder = st.empty()
    if not is_ready("overview", key):
        # An empty chart makes the browser load Plotly now, while the replies are being counted.
        placeholder.plotly_chart(figures.blank_figure(), config={"displayModeBar": False})
    overview = memo(
        "overview", key, lambda: _overview(source.replies.frames(labels, *recipes)), "Checking the replies…"
    )
    placeholder.empty()
    frames = overview.frames
    if frames.learned_runs:
        caption(learned_note(frames.learned_runs))
    if frames.replies.empty:
        why = (
            "They asked for no structured output, their endpoint failed, or they were stopped. "
            "A reply that was reused counts under the recipe that first asked for it."
        )
        if frames.learned_runs:
            why = "Run the recipe on other inputs."
        message("info", "These runs have no replies to check.", why)
        return
    total = f"{len(frames.replies):,} {'reply' if len(frames.replies) == 1 else 'replies'}"
    outcome_bar(overview.verdicts, f"{total}, with your changes" if changed else total)
    if fixing and changed:
        before = memo("before", key, lambda: _verdicts(source.replies.frames(labels, *reversed(recipes))))
        caption(
            f"Before your changes: {', '.join(f'{n:,} {verdict}' for verdict, n in before.most_common())}."
        )
    if source.id.startswith("history:") and source.recipe and queue_file(lineage(source.recipe)).is_file():
        caption("Labels from Review count here. It picks doubtful answers, so these counts give no accuracy.")
    clicked = _top_failure(overview)
    if bad := frames.bad_rows:
        lines = [
            (f'<span class="wb-place">{row.line:,}</span>', escape(row.message)) for row in bad[:MAX_ROWS]
        ]
        title = f"{count(len(bad), 'row')} could not be used"
        show_html(fold(title, table(("Line", "Why"), lines, len(bad)), aside="not counted in any chart"))
    charts = st.container(key="charts")
    cells = [*charts.columns(2, border=True), *charts.columns(2, border=True)]
    (over_time, _), (by_model, _) = overview.drawn[-2:]
    if not over_time.empty or by_model["group"].nunique() > 1:
        cells += charts.columns(2, border=True)
    for cell, (title, hint, if_empty, *_), (frame, figure) in zip(
        cells, _PANELS, overview.drawn, strict=False
    ):
        with cell:
            section(title, "" if frame.empty else hint)
            if frame.empty:
                caption(if_empty)
            else:
                if points := show_figure(figure, key=title.split()[0].lower(), is_clickable=True):
                    clicked = _name(frame, points[0]), figures.replies_behind(frame, points)
    if clicked:
        workspace().failures.reply_page = 1
        _show_replies(frames, lambda reply: changed or source.recipe_of(reply), *clicked)


def _overview(frames: Frames) -> _Overview:
    drawn = [(frame := tally(frames), draw(frame)) for *_, tally, draw in _PANELS]
    return _Overview(frames=frames, verdicts=_verdicts(frames), drawn=drawn)


def _verdicts(frames: Frames) -> Counter[str]:
    is_wrong = frames.replies["id"].isin(frames.wrong["reply"])
    return Counter(frames.replies["verdict"].mask(is_wrong, "wrong").to_list())


def _top_failure(overview: _Overview) -> tuple[str, Sequence[str]] | None:
    """Returns the failure's name and its replies' ids if the user asks to see them."""
    mistakes = overview.drawn[0][0]
    failed = mistakes[mistakes["verdict"] != "repaired"]
    if failed.empty:
        scored = len([score for score in overview.frames.scores.values() if score.right])
        unknown = "None has a right answer, so whether the values are right is not known."
        message(
            "success",
            "No reply was rejected.",
            f"The {scored:,} that have a right answer match it." if scored else unknown,
        )
        return None
    top = failed.iloc[0]
    with toolbar():
        share = percent(top["share"], digits=0)
        evidence = f"In {share} of the replies ({top['replies']:,}). For example: {top['example']}"
        finding(f"Top failure · {top['mistake']}", evidence)
        is_clicked = st.button("See the replies")
        if (failed["verdict"] == "rejected").any():
            next_button("Find fixes", FIX)
    if top["verdict"] == "wrong":
        caption("These values fit the schema, so no repair applies. Try another prompt in Experiments.")
    return (top["mistake"], top["ids"]) if is_clicked else None


def _name(frame: pd.DataFrame, point: dict[str, Any]) -> str:
    """A name for the clicked bar, node or square."""
    row = frame.iloc[int(str(point["customdata"][0]).partition(",")[0])]
    if "group" in row:
        return f"{row['group']}: {row['verdict']}"
    if "step" in row:
        return ("First replies", row["step"], f"Ended as {row['outcome']}")[round(point["x"])]
    if "cause" in row:
        return f"{failures.field_name(row['path'])}: {failures.CAUSES[row['cause']]}"
    return failures.fix_name(row["stage"], row["kind"]) if "stage" in row else str(row["mistake"])


@st.dialog("Replies", width=760, position="right")
@saving()
def _show_replies(
    frames: Frames, recipe_of: Callable[[SavedReply], Recipe], name: str, ids: Sequence[str]
) -> None:
    section(name)
    rows, state = st.container(), workspace().failures
    with toolbar():
        caption(f"{len(ids):,} in all")
        first = page_control(len(ids), _PAGE, state.bind("reply_page"))
        is_leaving = st.button("Open in Inspect", type="primary", icon=":material/frame_inspect:")
    traces = {id: frames.trace(id) for id in ids[first : first + _PAGE]}
    shown = frames.replies[frames.replies["id"].isin(traces)]
    lines = {
        id: f"line {line:,}" for id, line in zip(shown["id"], shown["line"], strict=True) if pd.notna(line)
    }
    wrong = frames.wrong_scores
    items = {
        id: item(
            badge("wrong" if id in wrong else trace.outcome),
            wrong[id].diff if id in wrong else trace.summary.removeprefix("Rejected: "),
            " ".join(trace.text[:400].split()),
            lines.get(id, ""),
        )
        for id, trace in traces.items()
    }
    with rows:
        chosen = picker("Replies", items, state.bind("reply_id"), height="27vh")
    trace = traces[chosen]
    if is_leaving:
        reply = frames.reply(chosen)
        open_in_inspect(trace.text, trace.finish_reason, recipe=recipe_of(reply), input=reply.input)
    came = fold("The reply as it came", code(trace.text))
    mismatches = mismatch_table(wrong[chosen]) if chosen in wrong else ""
    show_html(f'<div class="wb-stack">{mismatches}{trace_view(trace)}{came}</div>')
