"""The right of the page: what the last edit did, and a row of outputs for each input."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import streamlit as st

from workbench.core.words import count
from workbench.endpoints.demo import DEMO, RECORDED_RECIPES
from workbench.evaluation.columns import Outputs, read_outputs
from workbench.evaluation.display import figure_in_words, scored_part
from workbench.recipes.input_key import InputReader
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import diff, digest, lineage, readable_yaml
from workbench.render.diff import diff_html
from workbench.render.grid import Cell, cell_button, grid_table, input_name
from workbench.render.markup import dollars, duration, escape, fold, notice, quiet, tag
from workbench.running.jobs import ExperimentJob, Live
from workbench.ui import histories
from workbench.ui.components.grid import ROWS_ON_A_PAGE, clickable_grid
from workbench.ui.components.messages import show_html
from workbench.ui.components.panels import page_control, toolbar
from workbench.ui.components.session import fragment, memo, tied, workspace
from workbench.ui.labels.dataset import current_labels
from workbench.ui.navigation import ICONS, go_to
from workbench.ui.playground.columns import ShownColumn, baselines, sent_experiment, shown_columns, use_column
from workbench.ui.playground.run import show_run
from workbench.ui.playground.sending import running_job
from workbench.ui.workspace.experiments import VERSIONS
from workbench.ui.workspace.inputs import InputRows
from workbench.ui.workspace.section import Binding

_FEW = 8  # Rows that need no filter.


@dataclass(frozen=True, kw_only=True)
class _Screen:
    inputs: InputRows
    columns: Sequence[ShownColumn]
    outputs: Outputs
    job: ExperimentJob | None
    live: Mapping[tuple[str, str], Live]  # By the input's key and the variant.

    @property
    def current(self) -> ShownColumn:
        return next(each for each in self.columns if each.is_current)

    def is_sending(self, column: ShownColumn) -> bool:
        return bool(self.job and column.sent and column.sent.experiment == self.job.id)

    def live_run(self, position: int, column: ShownColumn) -> Live | None:
        if not (column.sent and self.is_sending(column)):
            return None
        return self.live.get((self.outputs.keys[position], column.sent.variant))


def open_position(inputs: InputRows) -> int | None:
    """Of the input whose run is drawn at full width. None while the grid is shown."""
    chosen = workspace().sheet.chosen_input
    if len(inputs.ids) == 1:
        return 0
    return inputs.ids.index(chosen) if chosen in inputs.ids else None


def show_outputs(inputs: InputRows) -> None:
    if (job := running_job()) is None:
        with st.container():
            _draw(inputs, None)
    else:  # Reading many runs takes longer, and would keep the app too busy to take the user's typing.
        fragment(run_every=0.3 if job.experiment.size <= 200 else 1.5)(_watch)(inputs, job, _choices())


def _choices() -> object:
    """What a click in the grid can change that is drawn outside it too."""
    return workspace().sheet.chosen_input, workspace().draft


def _watch(inputs: InputRows, job: ExperimentJob, choices: object) -> None:
    if job.finished or choices != _choices():
        st.rerun()
    _draw(inputs, job)


def _draw(inputs: InputRows, job: ExperimentJob | None) -> None:
    screen, position = _read(inputs, job), open_position(inputs)
    with st.container(gap="xsmall", key="pg-body"):
        if position is None or len(inputs.ids) == 1:
            _show_heading(screen)
        if position is None:
            _grid(screen)
            return
        chosen = workspace().sheet.chosen_column
        column = next((each for each in screen.columns if each.title == chosen), screen.current)
        if len(screen.columns) > 1:
            with st.container(key="pg-one-row"):
                _table(screen, [position], column)
        live = screen.live_run(position, column)
        show_run(inputs, position, column, screen.outputs, live, is_sending=screen.is_sending(column))


def _read(inputs: InputRows, job: ExperimentJob | None) -> _Screen:
    history, columns = histories.history(), shown_columns()
    labels = current_labels().since_rename(lineage(workspace().recipe))
    running = job.live if job else {}  # Read before the history, so that a run which ends is in one of them.
    sent = {each.title: (each.sent, each.recipe) for each in columns if each.sent}
    ids = [each.experiment for each, _ in sent.values()]
    version = (
        [(title, each) for title, (each, _) in sent.items()],
        ids and histories.version(history, experiment=ids),
        labels.version([workspace().recipe.name, *(each.recipe.name for each in columns)]),
        (compared := baselines(columns)),
        inputs,
    )
    outputs = memo("outputs", version, partial(read_outputs, history, labels, sent, compared, inputs.rows))
    if len(inputs.rows) > 1:  # The version before will never be sent the inputs that came after it.
        columns = [each for each in columns if each.is_current or each.added or outputs.has_runs(each.title)]
    live = {}
    for key, each in reversed(running.items()):
        assert job
        live[outputs.reader.key(job.experiment.rows[key.row]), key.variant] = each
    return _Screen(inputs=inputs, columns=columns, outputs=outputs, job=job, live=live)


def _edits(screen: _Screen) -> str:
    """What has been changed in the recipe since the current column was sent."""
    working, sent = workspace().recipe_as_sent, screen.current.recipe
    return memo("edits", (sent, working), lambda: ", ".join(each.summary for each in diff(sent, working)))


def _show_heading(screen: _Screen) -> None:
    if screen.current.sent is None:
        return
    version = screen.outputs, screen.job and screen.job.progress
    html = memo("heading", version, partial(_heading, screen))
    if edits := _edits(screen):
        html += f"<p>{quiet(f'Not sent yet: {edits}.')}</p>"
    show_html(f'<div class="wb-stack pg-heading">{html}</div>')


def _heading(screen: _Screen) -> str:
    current, outputs = screen.current, screen.outputs
    parts = [
        _finding(line, "" if screen.job else outputs.verdict(title))
        for title, line in outputs.headlines(current.title).items()
    ]
    if screen.job is None:
        reuse = outputs.reuse([each.title for each in screen.columns if each.is_current or each.added])
        remarks = " ".join(filter(None, [outputs.uncounted(current.title), reuse]))
        parts += [_why_unfinished(screen), f"<p>{quiet(remarks)}</p>"]
        if (figures := outputs.figures(current.title)) and figures.queue_note:
            parts.append(f"<p>{quiet(figures.queue_note)}</p>")
    elif screen.job.experiment.size > 1:
        done, size = screen.job.progress
        remark = f"{done:,} of {count(size, 'run')} done."
        parts += [f'<progress value="{done}" max="{size}"></progress>', f"<p>{quiet(remark)}</p>"]
    for before in (each for each in screen.columns if each.title == outputs.baselines.get(current.title)):
        earlier = before.recipe.model_copy(update={"name": current.recipe.name})  # A rename is no edit.
        if changes := diff(earlier, current.recipe):
            texts = readable_yaml(earlier), readable_yaml(current.recipe)
            html = diff_html(*texts, (before.title, current.title))
            parts.append(fold("The edit", html, aside=", ".join(each.summary for each in changes)))
    return "".join(parts)


def _finding(headline: str, verdict: str) -> str:
    """The verdict's gist stands beside the headline, and its interval opens on a click."""
    gist, _, evidence = verdict.partition(": ")
    if not evidence:
        return f'<p role="status"><b class="wb-finding">{escape(headline)}</b> {quiet(verdict)}</p>'
    html = fold(headline, f"<p>{quiet(evidence)}</p>", aside=gist)
    return f'<div class="pg-finding" role="status">{html}</div>'


def _why_unfinished(screen: _Screen) -> str:
    sent, history = screen.current.sent, histories.history()
    if not (sent and (experiment := sent_experiment(sent))):
        return ""
    job = ExperimentJob.find(sent.experiment)
    missing = experiment.size - history.count(experiment=sent.experiment)
    if job and job.error and (missing or job.unsaved):
        unsent = f"{missing:,} of {count(experiment.size, 'run')} were not sent." if missing else ""
        is_in_open_run = len(screen.inputs.ids) == 1 and any(
            run.error and run.error in job.error for run in job.runs
        )
        return notice("warning", unsent) if is_in_open_run and unsent else notice("error", job.error, unsent)
    if not missing:
        return ""
    how = "Stopped" if job and job.cancelled else "Interrupted"
    text = f"{how}: {missing:,} of {count(experiment.size, 'run')} gave no result."
    return notice("warning", text, "Send asks only for what is missing.")


def _grid(screen: _Screen) -> None:
    sheet, outputs, everything = workspace().sheet, screen.outputs, range(len(screen.inputs.ids))
    filters: dict[str, Callable[[int], object]] = {"All": lambda at: True}
    if outputs.baselines and len(screen.columns) > 1:
        filters["Changed"] = lambda at: any(own[at] not in (None, "same") for own in outputs.effects.values())
    if screen.current.sent:
        filters["Wrong or invalid"] = partial(outputs.has_fault, column=screen.current.title)
        filters["Unlabelled"] = lambda at: (row := outputs.rows[at]) and row.answer is None
    if screen.current.title in outputs.for_review:
        filters["Needs review"] = partial(outputs.needs_review, column=screen.current.title)
    chosen, first = sheet.shown if sheet.shown in filters and len(everything) > _FEW else "All", 0
    positions = [at for at in everything if filters[chosen](at)]
    if len(everything) > _FEW and (len(filters) > 1 or len(positions) > ROWS_ON_A_PAGE):
        with toolbar():
            tie = tied(Binding(f"pg-filter-{'-'.join(filters)}", chosen, sheet.set_filter))
            st.pills("Show", list(filters), required=True, label_visibility="collapsed", size="small", **tie)
            if screen.current.sent and st.button("Statistics", icon=ICONS["experiments"], type="tertiary"):
                _open_statistics(screen, screen.current.sent.experiment)
            st.space("stretch")
            first = page_control(len(positions), ROWS_ON_A_PAGE, sheet.bind("page"))
    _table(screen, positions[first : first + ROWS_ON_A_PAGE], None, page=f"{chosen} {first}")


def _open_statistics(screen: _Screen, experiment_id: str) -> None:
    """The version before is no part of the last experiment, so those two are compared under Versions."""
    state, (first, *others) = workspace().experiments, screen.columns
    state.show_statistics(experiment_id)
    if others == [screen.current] and first.recipe.name == screen.current.recipe.name:
        state.versions.choose(first.recipe.name, digest(first.recipe), digest(screen.current.recipe))
        state.view = VERSIONS
    go_to("experiments")


def _table(screen: _Screen, positions: Sequence[int], chosen: ShownColumn | None, page: str = "") -> None:
    inputs, reader = screen.inputs, InputReader(workspace().recipe)
    rows = []
    for at in positions:
        id, name = inputs.ids[at], input_name(reader.cells(inputs.rows[at])) or "(empty)"
        cells = [
            cell_button(f"open {id} {each.title}", _cell(screen, at, each), is_chosen=each is chosen)
            for each in screen.columns
        ]
        rows.append(
            [cell_button(f"open {id} {screen.current.title}", Cell("cancelled", "", name, "Input")), *cells]
        )
    headers = ["Input", *(_header(screen, each) for each in screen.columns)]
    clickable_grid(grid_table(headers, rows), partial(_clicked, screen.columns), page=page)


def _cell(screen: _Screen, position: int, column: ShownColumn) -> Cell:
    if live := screen.live_run(position, column):
        return Cell("retried" if live.rejections else "repaired", "●", live.doing, "Running")
    if cell := screen.outputs.cell(position, column.title):
        return cell
    return Cell("cancelled", "", "waiting its turn" if screen.is_sending(column) else "not sent", "No run")


def _header(screen: _Screen, column: ShownColumn) -> str:
    figures, title = screen.outputs.figures(column.title), escape(column.title)
    actions = tag("the recipe", "repaired") if column.is_current and not _edits(screen) else ""
    if not actions:
        actions = f'<button type="button" value="use - {title}">Use this</button>'
    if not column.is_current:
        actions += f'<button type="button" value="remove - {title}" aria-label="Remove {title}">✕</button>'
    html = f'<div class="wb-column"><span title="{title}">{title}</span> {actions}</div>'
    if figures is None:
        return html
    has_rival = len({each.recipe.model.name for each in screen.columns}) > 1
    is_named = f": {column.recipe.model.name}" in column.title
    for_review = screen.outputs.for_review.get(column.title)
    facts = [
        _model_name(column.recipe) if has_rival and not is_named else "",
        "" if for_review is None else f"{len(for_review):,} for review",
        scored_part(figures, screen.outputs.report.measure),
        f"{dollars(figures.cost_per_run)} a run" if figures.cost_per_run else "",
        duration(figures.seconds_p50) if figures.seconds_p50 else "",
    ]
    figure = figure_in_words(figures, screen.outputs.report.measure)
    return f"{html}<p><b>{escape(figure)}</b> {quiet(' · '.join(filter(None, facts)))}</p>"


def _model_name(recipe: Recipe) -> str:
    is_first_recording = recipe.model.name == DEMO and recipe.name in RECORDED_RECIPES
    return f"{DEMO}/{RECORDED_RECIPES[recipe.name].models[0]}" if is_first_recording else recipe.model.name


def _clicked(columns: Sequence[ShownColumn], value: str) -> None:
    what, input_id, title = value.split(" ", 2)
    if (column := next((each for each in columns if each.title == title), None)) is None:
        return
    if what == "open":
        workspace().sheet.choose(input_id, None if column.is_current else title)
    elif what == "use":
        use_column(column)
    else:
        workspace().sheet.remove(column.sent, column.added)
