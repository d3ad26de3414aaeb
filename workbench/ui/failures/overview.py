"""Step 1: the four figures, and the replies behind any mark of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
from plotly.graph_objects import Figure

from workbench.analysis import failures, figures
from workbench.analysis.frames import Frames
from workbench.core.words import count
from workbench.render.markup import MAX_ROWS, badge, code, escape, fold, table
from workbench.render.trace import trace_view
from workbench.ui import state
from workbench.ui.components.cache import memo
from workbench.ui.components.messages import caption, guarded, message
from workbench.ui.components.panels import finding, outcome_bar, section, show_figure
from workbench.ui.components.picker import item, picker
from workbench.ui.components.views import show_html
from workbench.ui.failures.reply_source import Subject
from workbench.ui.failures.steps import FIX, next_button

_CLICKED = "_clicked-replies"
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
)


@dataclass(frozen=True, kw_only=True)
class _Overview:
    frames: Frames
    verdicts: Counter[str]
    drawn: list[tuple[pd.DataFrame, Figure]]  # In the order of the panels.


def show_overview(subject: Subject) -> None:
    overview = memo("overview", subject.identity, partial(_overview, subject), "Judging the replies…")
    frames = overview.frames
    if frames.replies.empty:
        message("info", "These runs hold no reply to judge.", "Their endpoint failed, or they were stopped.")
        return
    outcome_bar(
        overview.verdicts, f"{len(frames.replies):,} {'reply' if len(frames.replies) == 1 else 'replies'}"
    )
    _top_failure(overview)
    if bad := frames.bad_rows:
        lines = [
            (f'<span class="wb-place">{row.line:,}</span>', escape(row.message)) for row in bad[:MAX_ROWS]
        ]
        title = f"{count(len(bad), 'row')} could not be used"
        show_html(fold(title, table(("Line", "Why"), lines, len(bad)), aside="left out of every figure"))
    cells = [*st.columns(2, border=True), *st.columns(2, border=True)]
    for cell, (title, hint, if_empty, *_), (frame, figure) in zip(
        cells, _PANELS, overview.drawn, strict=True
    ):
        with cell:
            section(title, "" if frame.empty else hint)
            if frame.empty:
                caption(if_empty)
            else:
                show_figure(figure, key=title.split()[0].lower(), on_click=partial(_take_click, frame))
    if clicked := st.session_state.pop(_CLICKED, None):
        _show_replies(subject, frames, *clicked)


def _overview(subject: Subject) -> _Overview:
    frames = subject.frames()
    drawn = [(frame := tally(frames), draw(frame)) for *_, tally, draw in _PANELS]
    return _Overview(frames=frames, verdicts=Counter(frames.replies["verdict"].to_list()), drawn=drawn)


def _top_failure(overview: _Overview) -> None:
    mistakes = overview.drawn[0][0]
    rejected = mistakes[mistakes["verdict"] == "rejected"]
    if rejected.empty:
        message("success", "No reply was rejected, so there is nothing to fix.")
        return
    top = rejected.iloc[0]
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, gap="xsmall"):
        evidence = f"In {top['share']:.0%} of the replies ({top['replies']:,}). For example: {top['example']}"
        finding(f"Top failure · {top['mistake']}", evidence)
        if st.button("See the replies"):
            st.session_state[_CLICKED] = top["mistake"], top["ids"]
        next_button("Find fixes", FIX)


def _take_click(frame: pd.DataFrame, points: list[dict[str, Any]]) -> None:
    if ids := figures.replies_behind(frame, points):
        st.session_state[_CLICKED] = _name(frame, points[0]), ids


def _name(frame: pd.DataFrame, point: dict[str, Any]) -> str:
    """The clicked mark, in words."""
    row = frame.iloc[int(str(point["customdata"][0]).partition(",")[0])]
    if "step" in row:
        return ("First replies", row["step"], f"Ended as {row['outcome']}")[round(point["x"])]
    if "cause" in row:
        return f"{failures.field_name(row['path'])}: {failures.CAUSES[row['cause']]}"
    return failures.fix_name(row["stage"], row["kind"]) if "stage" in row else str(row["mistake"])


@st.dialog("Replies", width=760, position="right")
@guarded()
def _show_replies(subject: Subject, frames: Frames, name: str, ids: Sequence[str]) -> None:
    section(name)
    rows, page = st.container(), 1
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        caption(f"{len(ids):,} in all")
        if len(ids) > _PAGE:
            page = st.pagination(-(-len(ids) // _PAGE), width=260, key=f"behind-{len(ids)}")
        is_leaving = st.button("Open in Inspect", type="primary", icon=":material/frame_inspect:")
    traces = {id: frames.trace(id) for id in ids[(page - 1) * _PAGE :][:_PAGE]}
    shown = frames.replies[frames.replies["id"].isin(traces)]
    lines = {
        id: f"line {line:,}" for id, line in zip(shown["id"], shown["line"], strict=True) if pd.notna(line)
    }
    items = {
        id: item(
            badge(trace.outcome),
            trace.summary.removeprefix("Rejected: "),
            " ".join(trace.text[:400].split()),
            lines.get(id, ""),
        )
        for id, trace in traces.items()
    }
    with rows:
        chosen = picker("Replies", items, state.binding("failures.reply"), height="27vh")
    trace = traces[chosen]
    if is_leaving:
        state.open_in_inspect(trace.text, trace.finish_reason, recipe=subject.recipe_of(frames.reply(chosen)))
    came = fold("The reply as it came", code(trace.text))
    show_html(f'<div class="wb-stack">{trace_view(trace)}{came}</div>')
