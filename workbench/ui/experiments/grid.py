"""The grid: how each variant did on each input. A cell opens its run, with the label editor."""

from collections.abc import Mapping, Sequence
from functools import partial

import streamlit as st

from workbench.core.words import count
from workbench.evaluation.cells import cell_of
from workbench.evaluation.columns import failure_reasons
from workbench.evaluation.display import figure_in_words, scored_part
from workbench.evaluation.grid import FILTERS, SUSPECT, Doubts, GridRow, grid_rows
from workbench.evaluation.report import Report
from workbench.history.store import History
from workbench.render.grid import Cell, cell_button, grid_table, input_name
from workbench.render.markup import badge, escape, quiet
from workbench.reviewing.doubt import LIKELY_WRONG
from workbench.running.records import USABLE
from workbench.running.run_view import run_view, shown_outcome
from workbench.scoring.differences import in_brief
from workbench.scoring.expected import as_data
from workbench.scoring.results import field_name
from workbench.ui.components.grid import ROWS_ON_A_PAGE, clickable_grid
from workbench.ui.components.messages import caption, message, show_html
from workbench.ui.components.panels import page_control, toolbar
from workbench.ui.components.session import action, memo, saving, tied, workspace
from workbench.ui.labels.dataset import current_labels
from workbench.ui.labels.editor import GridLink, label_editor
from workbench.ui.workspace.section import Binding

_IF_EMPTY = {
    "Wrong": "No labelled input has a wrong run. Choose All to see every input.",
    "Variants differ": "The variants agree on every input. Choose All to see their answers.",
    SUSPECT: "No label looks wrong. Choose Wrong to see where the model and the labels differ.",
    "Unlabelled": "Every input has a right answer. Choose All, and click a cell to change one.",
}


def show_grid(report: Report, history: History, runs_version: tuple[str, str]) -> None:
    """`runs_version` starts with the experiment's id, and changes with its runs but not with their labels."""
    state = workspace().experiments
    every_row = memo("grid", report.variants, partial(grid_rows, report))
    doubts = memo("doubts", runs_version, partial(Doubts, report))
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
        rows = memo("listed", (report.variants, chosen), partial(_listed, every_row, chosen))
        labelled = len([row for row in every_row if row.answer is not None])
        caption(f"{len(rows):,} of {count(len(every_row), 'input')} shown, {labelled:,} labelled")
        first = page_control(len(rows), ROWS_ON_A_PAGE, state.bind("grid_page"))
    if chosen == "Unlabelled":
        rows = memo(
            "by-doubt",
            report.variants,
            lambda: sorted(rows, key=doubts.of_row, reverse=True),
            "Ranking by doubt…",
        )
    if rows:
        reasons = memo("reasons", runs_version, partial(failure_reasons, history, report, runs_version[:1]))
        lines = [_cells(report, row, doubts, reasons) for row in rows[first : first + ROWS_ON_A_PAGE]]
        figures = [
            f"{escape(each.name)}<br><b>{escape(figure_in_words(each, report.measure))}</b> "
            + quiet(scored_part(each, report.measure))
            for each in report.variants
        ]
        html = grid_table(["Input", *figures, "Right answer"], lines)
        clickable_grid(html, state.open_cell, page=f"{runs_version[0]} {chosen} {first}")
        caption(
            "✓ right · ✗ wrong · ? no right answer yet, and these fields are doubtful: not found in the "
            "input, or different in another run. Click a cell, or use the arrow keys and Enter, to see and "
            "label it."
        )
    else:
        message("info", _IF_EMPTY[chosen])
    if state.open_run and (
        opened := [row for row in every_row if any(run.run_id == state.open_run for _, run in row.runs)]
    ):
        # After a reload the open row may no longer be listed, because it has been labelled.
        listed = rows if opened[0] in rows else opened + rows
        # The order is kept while the cell is open, so that labelling a row does not move the others.
        _show_cell(report, history, memo("open-rows", (runs_version, state.openings), lambda: listed))


def _listed(rows: Sequence[GridRow], chosen: str) -> list[GridRow]:
    listed = list(filter(FILTERS[chosen], rows))
    if chosen == SUSPECT:
        listed.sort(key=lambda row: (-row.suspect.score if row.suspect else 0, row.case.key))
    return listed


def offer_review(report: Report) -> None:
    """Opens the label editor on the most suspect label. Its keys then go through the others."""
    if not (suspects := report.suspect_labels):
        return
    results = (each for variant in report.variants for each in variant.results)
    first = next(each for each in results if each.case.key == suspects[0].case.key and each.outcome in USABLE)
    st.button(
        f"Review {count(len(suspects), 'suspect label')}",
        icon=":material/rate_review:",
        on_click=action(workspace().experiments.review, SUSPECT, str(first.run_id)),
    )


def _cells(report: Report, row: GridRow, doubts: Doubts, reasons: Mapping[str, str]) -> list[str]:
    first, *others = (variant.name for variant in report.variants)
    best = min((run for _, run in row.runs), key=lambda run: (not run.finished, run.outcome not in USABLE))
    html = [cell_button(str(best.run_id), Cell("cancelled", "", input_name(row.input), "Input"))]
    for name in (first, *others):
        if (cell := cell_of(row, name, dict.fromkeys(others, first), reasons)) is None:
            html.append(quiet("not run"))
            continue
        run = row.cell(name)[0]
        if cell.meaning == "Unlabelled":  # Values that differ say more than doubts do.
            doubtful = sorted(doubts.of(row, name, run), key=lambda each: -each.score)
            if fields := [field_name(each.path) for each in doubtful if each.score >= LIKELY_WRONG]:
                cell = Cell("fallback", "?", ", ".join(fields), "Doubtful", detail=cell.text)
        html.append(cell_button(str(run.run_id), cell))
    answer = Cell("repaired", "+", "Label", "No right answer yet")
    if row.answer is not None:
        answer = Cell("cancelled", "", in_brief(as_data(row.answer)), "Right answer")
    return [*html, cell_button(str(best.run_id), answer)]


def _close_cell() -> None:
    workspace().experiments.open_run = None


@st.dialog("Is it right?", width="large", on_dismiss=_close_cell)
@saving()
def _show_cell(report: Report, history: History, rows: Sequence[GridRow]) -> None:
    """The label editor and the run's attempts, with keys to go to the next row."""
    state = workspace().experiments
    places = {
        str(run.run_id): (number, position)
        for number, row in enumerate(rows)
        for position, (_, run) in enumerate(row.runs)
    }
    if state.open_run not in places:
        _close_cell()
        st.rerun()
    number, position = places[state.open_run]
    row, run = rows[number], history.get(state.open_run)
    variant, _ = row.runs[position]

    def move(direction: str) -> None:
        step = 1 if direction in ("right", "next") else -1
        if direction in ("left", "right"):
            _, target = row.runs[(position + step) % len(row.runs)]
            state.open_run = target.run_id
        elif 0 <= number + step < len(rows):
            other = rows[number + step]
            state.open_run = (other.cell(variant) or [each for _, each in other.runs])[0].run_id

    where = f"Input {number + 1:,} of {len(rows):,}"
    if len(rows) > 1 and number == len(rows) - 1:
        where += " (the last)"
    where += f" · run {position + 1} of {len(row.runs)}"
    score = current_labels().score(run)
    title = f"{badge(shown_outcome(run.outcome, score))}<b>{escape(variant)}</b>"
    show_html(f'<div class="wb-heading">{title}{quiet(where)}</div>')
    if row.suspect:
        caption(row.suspect.sentence)
    recipes = [each.recipe for each in report.variants]
    link = GridLink(
        move=move,
        open_run=state.bind("open_run").set,
        run_ids=places,
        recipes=recipes,
    )
    label_editor(run, others=row.others(run.id), grid=link)
    show_html(run_view(run, score, with_diff=False))
