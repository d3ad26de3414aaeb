"""One stored experiment or shipped recording: its progress, the offer to resume it, and its results."""

from collections import Counter
from functools import partial
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from workbench.core.words import count
from workbench.evaluation.columns import ONE_INPUT
from workbench.evaluation.grading import grading_for
from workbench.evaluation.report import Report, stored_report
from workbench.examples import CREDIT, DESCRIPTIONS, EXPERIMENTS, example_history
from workbench.exports.html import export_report, recipes_html
from workbench.exports.snippets import report_cell
from workbench.files.folder import file_version, short_path
from workbench.history.store import ExperimentRow, History
from workbench.recipes.recipe import Recipe
from workbench.render.markup import MAX_ROWS, escape, fold, quiet, table, when
from workbench.running.connection import model_names
from workbench.running.experiment import Experiment
from workbench.running.jobs import ExperimentJob, start_job
from workbench.ui import histories
from workbench.ui.components.choice import choice
from workbench.ui.components.confirm import delete_button
from workbench.ui.components.connection import connection_control
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, guarded, message, plain, show_html
from workbench.ui.components.panels import notebook_button, outcome_bar, toolbar
from workbench.ui.components.session import action, fragment, is_ready, memo, tied, workspace
from workbench.ui.experiments.comparison import show_statistics, show_verdict
from workbench.ui.experiments.grid import offer_review, show_grid
from workbench.ui.labels.dataset import current_labels
from workbench.ui.navigation import open_in_playground
from workbench.ui.playground.sending import stop_button
from workbench.ui.workspace.experiments import GRID, IMPROVE, PANELS, STATISTICS
from workbench.ui.workspace.section import Binding

_QUICK = 20_000  # An experiment with more runs is read only on request, so that the page opens at once.
_SCORING_EXAMPLE = "$.total: {within: 0.01}\n$.tags: unordered\n$.note: ignore"
_SHOWN = 12  # Of the runs that are in flight.


def show_results() -> None:
    state = workspace().experiments
    own = {
        row.id: row
        for row in histories.history().experiments()
        if (row.name, row.variants, row.inputs) != (ONE_INPUT, 1, 1)
    }
    options = {id: f"{row.name or 'unnamed'} · {when(row.created)} · {id[:4]}" for id, row in own.items()}
    options |= {task: f"Recorded from a real model: {task}" for task in EXPERIMENTS}
    with (bar := toolbar()):
        chosen = choice(
            "Experiment", options, Binding("experiment", state.experiment_id, state.choose), width=330
        )
    if chosen is None:
        message("info", "The experiment that was open has been deleted.", "Choose another one above.")
    elif chosen in own:
        _stored(histories.history(), own[chosen], bar)
    else:
        _recording(chosen, bar)


def _recording(task: str, bar: DeltaGenerator) -> None:
    if task in DESCRIPTIONS:
        title = f"The {task} example"
        about = f"{DESCRIPTIONS[task]} The replies are recorded."
    else:
        title = f"Rules against a worked example: {task}"
        about = f"A prompt with written rules, compared with one that has a worked example. {CREDIT}"
    with bar:
        caption(about)
    history = example_history()
    recipe_names = history.choices(experiment=EXPERIMENTS[task])["recipe"]
    _results(history, EXPERIMENTS[task], recipe_names, title, bar)


def _stored(history: History, row: ExperimentRow, bar: DeltaGenerator) -> None:
    experiment = memo("experiment", row.id, partial(history.experiment, row.id))
    sizes = f"{count(row.variants, 'variant')} × {count(row.inputs, 'row')}"
    if row.repeats > 1:
        sizes += f" × {row.repeats:,} repeats"
    with bar:
        caption(f"{sizes}, on {', '.join(model_names(experiment.recipes)) or 'the demo model'}")
    if _show_if_running(history, experiment):
        return
    with st.container():
        _offer_resume(history, row, experiment)
        if experiment.dataset and not Path(experiment.dataset).exists():
            remedy = "The right answers stored with the runs are used until the file is back."
            message("warning", f"The dataset {experiment.dataset} is gone.", remedy)
    is_wanted = row.finished <= _QUICK or is_ready("large", row.id)
    if not row.finished:
        message("info", "No run has finished, so there is nothing to compare yet.")
        _recipes({variant.name: variant.recipe for variant in experiment.variants})
    elif is_wanted or st.button(f"Compare all {row.finished:,} runs", type="primary"):
        memo("large", row.id, lambda: True)
        _results(history, row.id, [recipe.name for recipe in experiment.recipes], row.name, bar)
    with bar:
        what = (
            f"the experiment {row.name} ({when(row.created)}) and its {count(row.finished, 'finished run')}"
        )
        delete_button("Delete", row.id, lambda: (what, partial(_delete, history, row.id)))


def _results(history: History, id: str, recipe_names: list[str], title: str, bar: DeltaGenerator) -> None:
    labels = current_labels()
    runs_version = id, histories.version(history, experiment=id)
    report = memo(
        "report",
        (runs_version, labels.version(recipe_names)),
        partial(Report.from_history, history, labels, experiment=id),
        "Reading the runs…",
    )
    with st.container():
        _offer_grading(report, history, id)
        report = show_verdict(report, "f1" if id in DESCRIPTIONS else report.measure)
    with bar:
        st.download_button(
            "Export as HTML",
            partial(export_report, report, title, history),
            "experiment.html",
            "text/html",
            on_click="ignore",
            icon=":material/download:",
        )
        notebook_button(partial(report_cell, history, {"experiment": id}))
    with toolbar():
        tie = tied(workspace().experiments.bind("panel"))
        panel = st.segmented_control("View", PANELS, required=True, label_visibility="collapsed", **tie)
        if report.is_labelled:
            _offer_scoring(report, history, id)
            offer_review(report)
        else:
            caption(_why_unscored(report))
    if panel == GRID:
        show_grid(report, history, runs_version)
    elif panel == STATISTICS:
        show_statistics(report)
    else:
        _recipes(_recipes_as_run(report, history))


def _why_unscored(report: Report) -> str:
    variants = report.variants
    if any(variant.biased_inputs for variant in variants):
        return "The labels from Review give no score, so only validity is compared. Label others to score it."
    if any(each.case.expected is not None for variant in variants for each in variant.learned):
        why = "The labelled inputs do not count, because the recipe learned from them"
        return f"{why}. Label others to score it."
    if any(each.case.expected is not None for variant in variants for each in variant.left_out):
        return "No labelled input has a finished run, so only validity is compared."
    if any(each.expected is not None for variant in variants for each in variant.results):
        return "The right answers have no field that is scored, so only validity is compared."
    return "No input has a right answer yet, so only validity is compared. Click Label to add one."


def _recipes_as_run(report: Report, history: History) -> dict[str, Recipe]:
    """The report's own recipes have the `scoring` section that they are scored by now."""
    recipes = {}
    for variant in report.variants:
        first = next((each.run_id for each in variant.results), None)
        recipes[variant.name] = history.get(first).recipe if first else variant.recipe
    return recipes


def _offer_grading(report: Report, history: History, id: str) -> None:
    """A rubric needs a model's verdict on each value that differs from its label."""
    ungraded = [result for variant in report.variants for result in variant.ungraded]
    if not ungraded:
        return
    recipes, box = [variant.recipe for variant in report.variants], st.container(gap="xsmall")
    with box, toolbar():
        message(
            "warning",
            f"No score yet: a rubric needs a model's grade on {count(len(ungraded), 'run')}.",
            "Grade asks the model that is chosen here, once for each value that differs from its label.",
        )
        connection_control(recipes[0].model.name)
        is_clicked = st.button("Grade", type="primary")
    if is_clicked:
        with box, guarded(), st.spinner("Grading…", show_time=True):
            grading = grading_for(recipes, workspace().model.connection, None, is_sending=True)
            graded = stored_report(history, current_labels(), {"experiment": id}, grading=grading)
            if any(variant.ungraded for variant in graded.variants):
                message("error", grading.failure)
            else:
                st.rerun()


def _offer_scoring(report: Report, history: History, id: str) -> None:
    """Say where the right answers come from, and let the user change how they are compared."""
    ws, first, dataset = workspace(), report.variants[0].recipe, history.datasets().get(id)
    recipes = memo("as-run", report.variants, partial(_recipes_as_run, report, history))
    own = next((recipe for recipe in recipes.values() if recipe.name == ws.recipe.name), None)
    file = current_labels().key_for(first, id).file
    if file == dataset:
        source = short_path(file)
    else:
        source = "the experiment's inputs"
        if file_version(file):
            source += f", and your labels in {short_path(file)}"
    if own and ws.recipe.scoring and own.scoring != ws.recipe.scoring:
        source += ", scored by the working recipe's settings"
    caption(f"Right answers from {source}")
    with st.popover("Scoring", icon=":material/tune:", key="scoring"), st.container(width=440):
        caption("Change how a field is compared, by its path. The runs are scored again with no request.")
        if own:
            _edit_scoring(own)
        else:
            st.button(
                plain(f"Make {first.name} the working recipe, to edit its scoring"),
                on_click=action(ws.open_recipe, first),
            )
    if own:
        improve = action(_improve_on, dataset)
        st.button("Search for a better prompt", icon=":material/trending_up:", on_click=improve)


def _improve_on(dataset: Path | None) -> None:
    ws = workspace()
    if dataset and not (ws.sheet.inputs and ws.sheet.inputs.table == str(dataset)):
        ws.use_dataset(dataset)
    ws.experiments.view = IMPROVE


def _edit_scoring(as_run: Recipe) -> None:
    ws = workspace()
    code_editor(
        "Scoring of the working recipe",
        ws.bind_text("scoring"),
        language="yaml",
        height=150,
        placeholder=_SCORING_EXAMPLE,
    )
    if error := ws.draft.read().errors.get("scoring"):
        message("error", error)
    elif as_run.scoring and not ws.recipe.scoring:
        caption("While this is empty, the runs are scored by the settings that they were run with.")


def _delete(history: History, experiment_id: str) -> None:
    history.delete_experiment(experiment_id)
    workspace().experiments.choose(None)


def _recipes(recipes: dict[str, Recipe]) -> None:
    chosen = st.menu_button(
        "Open one in the Playground", list(recipes), format_func=plain, icon=":material/play_circle:"
    )
    if chosen is not None:
        open_in_playground(recipes[chosen])
    show_html(recipes_html(recipes))


def _show_if_running(history: History, experiment: Experiment) -> bool:
    job = ExperimentJob.find(experiment.id)
    if job and not job.finished:
        _show_job(job)
    elif history.is_running(experiment.id):
        _show_other_process(history, experiment)
    else:
        return False
    return True


@fragment(run_every=2)
def _show_other_process(history: History, experiment: Experiment) -> None:
    if not history.is_running(experiment.id):
        st.rerun()
    outcomes = Counter[str](history.run_rows(experiment=experiment.id, replaced=False)["outcome"])
    del outcomes["cancelled"]
    outcome_bar(
        outcomes, f"{outcomes.total():,} of {count(experiment.size, 'run')} done", total=experiment.size
    )
    message(
        "info",
        "Another program, such as `workbench run`, is running this experiment.",
        "Its results appear here when it ends. To stop it, stop that program.",
    )


@fragment(run_every=0.7)
def _show_job(job: ExperimentJob) -> None:
    if job.finished:
        st.rerun()
    (ended, size), live = job.progress, job.live
    waiting = sum(1 for each in live.values() if each.state == "waiting")
    with toolbar():
        outcomes = Counter[str](run.outcome for run in job.runs)
        lead = f"{ended:,} of {count(size, 'run')} done" + (f", {waiting:,} waiting" if waiting else "")
        outcome_bar(outcomes, lead, total=size - (ended - outcomes.total()))
        stop_button(job)
    rows = [
        (escape(key.variant), quiet(f"{key.row + 1}"), escape(each.doing))
        for key, each in list(live.items())[:_SHOWN]
    ]
    note = quiet(
        "It runs in the background, so you can change page or reload. The results appear when it ends."
    )
    flight = table(("Variant", "Input", "In flight"), rows, len(live)) if rows else ""
    show_html(f'<div class="wb-stack">{note}{flight}</div>')


def _offer_resume(history: History, row: ExperimentRow, experiment: Experiment) -> None:
    left = experiment.size - row.finished
    if left <= 0:
        return
    job = ExperimentJob.find(row.id)
    why = (job and job.error) or ("It was stopped." if job and job.cancelled else "")
    box = st.container(gap="xsmall")
    with box, toolbar():
        rest = "The figures leave them out. Resume sends only those."
        message(
            "warning",
            f"Unfinished: {left:,} of {count(experiment.size, 'run')} to go.",
            f"{why} {rest}".strip(),
        )
        if names := model_names(experiment.recipes):
            connection_control(names[0])
        # The key changes with each job, so the second click of a double click does nothing.
        is_clicked = st.button("Resume", key=f"resume-{id(job)}", type="primary")
    with box, guarded():
        _show_errors(history, row.id)
        if is_clicked:
            connection = workspace().model.connection
            connection.check_resume(experiment.recipes)
            job = start_job(experiment, history=history, connection=connection)
            workspace().claim_job(job.id)
            job.wait(0.25)  # A scripted experiment ends within this time, so no progress bar flashes up.
            st.rerun()


def _show_errors(history: History, experiment_id: str) -> None:
    version = experiment_id, histories.version(history, experiment=experiment_id)
    if errors := memo("left-out", version, partial(history.left_out, experiment_id)):
        rows = [
            (escape(each.key.variant), escape(f"{each.key.row + 1}: {each.input}", 120), escape(each.reason))
            for each in errors[:MAX_ROWS]
        ]
        title = f"Left out: {count(len(errors), 'run')} that ended in an endpoint error"
        html = table(("Variant", "Input", "Error"), rows, len(errors))
        show_html(fold(title, html, is_open=len(errors) <= 3))
