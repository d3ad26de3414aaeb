"""One cell of the grid, opened: the label editor and the run's attempts, with keys to go to the next row."""

from collections.abc import Sequence

import streamlit as st

from workbench.evaluation.grid import GridRow
from workbench.render.markup import badge, escape, quiet
from workbench.running.run_view import run_view, shown_outcome
from workbench.ui.components.session import saving, workspace
from workbench.ui.components.views import show_html
from workbench.ui.experiments.shown import Shown
from workbench.ui.labels.dataset import current_score
from workbench.ui.labels.editor import GridLink, label_editor


def _close() -> None:
    workspace().experiments.open_run = None


@st.dialog("Is it right?", width="large", on_dismiss=_close)
@saving()
def show_cell(shown: Shown, rows: Sequence[GridRow]) -> None:
    state = workspace().experiments
    places = {run.id: (number, run) for number, row in enumerate(rows) for run in row.runs}
    if state.open_run not in places:
        _close()
        st.rerun()
    number, opened = places[state.open_run]
    row, run = rows[number], shown.get_run(opened.id)
    position = row.runs.index(opened)

    def move(direction: str) -> None:
        if direction in ("left", "right"):
            state.open_run = row.runs[(position + (1 if direction == "right" else -1)) % len(row.runs)].id
        elif 0 <= (target := number + (1 if direction == "next" else -1)) < len(rows):
            state.open_run = (rows[target].cell(opened.variant) or rows[target].runs)[0].id

    where = f"Input {number + 1:,} of {len(rows):,}" + " (the last)" * (0 < number == len(rows) - 1)
    score = current_score(run)
    title = f"{badge(shown_outcome(run.outcome, score))}<b>{escape(opened.variant)}</b>"
    where += f" · run {position + 1} of {len(row.runs)}"
    show_html(f'<div class="wb-heading">{title}{quiet(where)}</div>')
    link = GridLink(
        move=move, open_run=state.bind("open_run").set, run_ids=places, recipes=list(shown.recipes.values())
    )
    label_editor(run, others=row.others(run.id), grid=link)
    show_html(run_view(run, score, with_diff=False))
