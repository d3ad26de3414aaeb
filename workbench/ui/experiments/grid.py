"""The grid: how each variant did on each input. A cell opens its run, with the label editor."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import streamlit as st

from workbench.core.words import count
from workbench.evaluation.display import figure_in_words
from workbench.evaluation.grid import FILTERS, SUSPECT, Doubts, GridRow, grid_rows
from workbench.evaluation.report import Report
from workbench.evaluation.summary import short_diff
from workbench.history.store import History
from workbench.render.grid import answer_cell, cell, grid_table, summary
from workbench.render.markup import badge, escape, quiet
from workbench.render.theme import OUTCOME_SYMBOLS
from workbench.running.records import USABLE
from workbench.running.run_view import run_view, shown_outcome
from workbench.scoring.doubt import LIKELY_WRONG
from workbench.scoring.results import field_name
from workbench.ui.components.cache import memo
from workbench.ui.components.messages import caption, message
from workbench.ui.components.panels import page_control, toolbar
from workbench.ui.components.session import action, saving, tied, widget_value, workspace
from workbench.ui.components.views import show_html
from workbench.ui.labels.dataset import current_score
from workbench.ui.labels.editor import GridLink, label_editor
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
        first = page_control(len(rows), _PAGE, state.bind("grid_page"))
    if chosen == "Unlabelled":
        rows = memo(
            "by-doubt",
            report.variants,
            lambda: sorted(rows, key=doubts.of_row, reverse=True),
            "Ranking by doubt…",
        )
    if rows:
        lines = [(row.input, _cells(report, row, doubts)) for row in rows[first : first + _PAGE]]
        html = grid_table(
            {each.name: figure_in_words(each, report.measure) for each in report.variants}, lines
        )
        _grid(
            key="grid",
            data={"label": "Grid", "html": html, "page": f"{runs_version[0]} {chosen} {first}"},
            on_open_change=action(lambda: state.open_cell(widget_value("grid")["open"])),
        )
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


def _cells(report: Report, row: GridRow, doubts: Doubts) -> list[str]:
    cells = [_cell(row, variant.name, doubts) for variant in report.variants]
    best = min((run for _, run in row.runs), key=lambda run: (not run.finished, run.outcome not in USABLE))
    return [*cells, answer_cell(str(best.run_id), row.answer)]


def _cell(row: GridRow, variant: str, doubts: Doubts) -> str:
    if not (runs := row.cell(variant)):
        return quiet("not run")
    run = runs[0]
    button = partial(cell, str(run.run_id))
    verdicts = [each.score.right for each in runs if each.score and each.score.right is not None]
    tally = f"{verdicts.count(True)} of {len(verdicts)} right" if len(verdicts) > 1 else ""
    if run.outcome not in USABLE:
        words = {"failed": "no valid reply", "error": "endpoint error"}.get(run.outcome, run.outcome)
        if run.finished and run.invalid:
            words = _joined(*short_diff(run).splitlines())
        return button(run.outcome, OUTCOME_SYMBOLS[run.outcome], _joined(tally, words), "No value")
    if variant in row.learned_by:
        return button("cancelled", "", "learned from this input", "Not counted")
    if run.score and run.is_wrong:
        return button("wrong", "✗", _joined(tally, *short_diff(run).splitlines()), "Wrong")
    if run.score and run.score.right:
        return button("valid", "✓", tally, "Right")
    if run.score:
        return button("cancelled", "", run.score.diff or "no field is scored", "No verdict")
    doubtful = [each for each in doubts.of(row, variant, run) if each.score >= LIKELY_WRONG]
    if doubtful:
        doubtful.sort(key=lambda each: -each.score)
        return button("fallback", "?", ", ".join(field_name(each.path) for each in doubtful), "Doubtful")
    return button("cancelled", "", summary(run.value), "Unlabelled")


def _joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))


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
    score = current_score(run)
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
