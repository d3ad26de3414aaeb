"""The grid: how each variant did on each input. A cell opens its run in `cell.py`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import streamlit as st

from workbench.core.words import count
from workbench.evaluation.grid import FILTERS, Doubts, GridRow, GridRun, grid_rows
from workbench.render.grid import answer_cell, cell, grid_table, summary
from workbench.render.markup import quiet
from workbench.render.theme import OUTCOME_SYMBOLS
from workbench.running.records import USABLE
from workbench.scoring.doubt import LIKELY_WRONG
from workbench.scoring.expected import as_data
from workbench.scoring.results import field_name
from workbench.ui.components.cache import memo
from workbench.ui.components.messages import caption, message
from workbench.ui.components.panels import page_control, toolbar
from workbench.ui.components.session import action, tied, widget_value, workspace
from workbench.ui.experiments.cell import show_cell
from workbench.ui.experiments.shown import Shown
from workbench.ui.workspace.section import Binding

_PAGE = 50
_HERE = Path(__file__).parent
_grid = st.components.v2.component(
    "grid",
    html='<div class="wb"><div class="wb-grid" role="region"></div></div>',
    css=(_HERE / "grid.css").read_text(encoding="utf-8"),
    js=(_HERE / "grid.js").read_text(encoding="utf-8"),
    isolate_styles=False,  # Its cells use the page's `wb` classes.
)
_IF_EMPTY = {
    "Wrong": "No labelled input has a wrong run. Choose All to see every input.",
    "Variants differ": "The variants agree on every input. Choose All to see their answers.",
    "Unlabelled": "Every input has a right answer. Choose All, and click a cell to change one.",
}


def show_grid(shown: Shown, runs: pd.DataFrame, figures: Mapping[str, str]) -> None:
    """`figures` has the text under each variant's name, such as "62% right"."""
    state = workspace().experiments
    every_row = memo(
        "grid", shown.cache_key, lambda: grid_rows(runs, shown.read_inputs(), list(shown.recipes.values()))
    )
    doubts = memo("doubts", (shown.id, shown.version), lambda: Doubts(shown.recipes))
    with toolbar():
        chosen = st.pills(
            "Show",
            list(FILTERS),
            format_func=lambda name: f"{name}, most doubtful first" if name == "Unlabelled" else name,
            required=True,
            wrap=True,
            label_visibility="collapsed",
            **tied(Binding("grid-filter", state.grid_filter, state.filter_grid)),
        )
        rows = memo("listed", (shown.cache_key, chosen), lambda: list(filter(FILTERS[chosen], every_row)))
        labelled = sum(row.is_labelled for row in every_row)
        caption(f"{len(rows):,} of {count(len(every_row), 'input')} shown, {labelled:,} labelled")
        first = page_control(len(rows), _PAGE, state.bind("grid_page"))
    if chosen == "Unlabelled":
        rows = memo(
            "by-doubt",
            shown.cache_key,
            lambda: sorted(rows, key=doubts.of_row, reverse=True),
            "Ranking by doubt…",
        )
    if rows:
        lines = [(row.input, _cells(shown, row, doubts)) for row in rows[first : first + _PAGE]]
        html = grid_table({name: figures.get(name, "") for name in shown.recipes}, lines)
        _grid(
            key="grid",
            data={"label": "Grid", "html": html, "page": f"{shown.id} {chosen} {first}"},
            on_open_change=action(lambda: state.open_cell(widget_value("grid")["open"])),
        )
        caption(
            "✓ right · ✗ wrong · ? no right answer yet, and these fields are doubtful: not found in the "
            "input, or different in another run. Click a cell, or use the arrow keys and Enter, to see and "
            "label it."
        )
    else:
        message("info", _IF_EMPTY[chosen])
    if opened := [row for row in every_row if any(run.id == state.open_run for run in row.runs)]:
        # After a reload the open row may no longer be listed, because it has been labelled.
        listed = rows if opened[0] in rows else opened + rows
        # The order is kept while the cell is open, so that labelling a row does not move the others.
        show_cell(shown, memo("open-rows", (shown.id, shown.version, state.openings), lambda: listed))


def _cells(shown: Shown, row: GridRow, doubts: Doubts) -> list[str]:
    cells = [
        _cell(row, runs, doubts) if (runs := row.cell(name)) else quiet("not run") for name in shown.recipes
    ]
    best = min(row.runs, key=lambda run: (not run.finished, run.outcome not in USABLE))
    return [*cells, answer_cell(best.id, as_data(shown.answer_key.answer(row.whole_input)))]


def _cell(row: GridRow, runs: Sequence[GridRun], doubts: Doubts) -> str:
    run = runs[0]
    verdicts = [each.score.right for each in runs if each.score and each.score.right is not None]
    tally = f"{sum(verdicts)} of {len(verdicts)} right" * (len(verdicts) > 1)
    if run.outcome not in USABLE:
        words = {"failed": "no valid reply", "error": "endpoint error"}.get(run.outcome, run.outcome)
        return cell(run.id, run.outcome, OUTCOME_SYMBOLS[run.outcome], _joined(tally, words), "No value")
    if run.score and run.score.right is False:
        return cell(
            run.id, "wrong", "✗", _joined(tally, *(each.diff for each in run.score.mismatches[:5])), "Wrong"
        )
    if run.score and run.score.right:
        return cell(run.id, "valid", "✓", tally, "Right")
    if run.score:
        return cell(run.id, "cancelled", "", run.score.diff or "no field is scored", "No verdict")
    doubtful = sorted(
        (each for each in doubts.of(row, run) if each.score >= LIKELY_WRONG), key=lambda each: -each.score
    )
    if doubtful:
        return cell(
            run.id, "fallback", "?", ", ".join(field_name(each.path) for each in doubtful), "Doubtful"
        )
    return cell(run.id, "cancelled", "", summary(run.value), "Unlabelled")


def _joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))
