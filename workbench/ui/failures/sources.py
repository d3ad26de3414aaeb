"""The choice of replies: from the history, an imported log, the example log or the recordings."""

from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from workbench.core.messages import SavedReply
from workbench.core.words import count
from workbench.evaluation.failures import LoggedReplies, StoredReplies
from workbench.examples import CREDIT, EXPERIMENTS, TASKS, example_history, recorded_recipe
from workbench.exports.snippets import log_cell, runs_cell
from workbench.files.folder import short_path
from workbench.history.store import Filters
from workbench.logs import read_log
from workbench.paths import shipped_samples
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import lineage
from workbench.render.markup import escape
from workbench.replaying.check import Task
from workbench.traffic.tasks import with_requests
from workbench.traffic.to_dataset import MAX_CALLS, SavedTestSet, recipe_of_calls, save_test_set
from workbench.ui import histories
from workbench.ui.components.choice import choice, preference
from workbench.ui.components.messages import caption, guarded, message, show_html
from workbench.ui.components.panels import notebook_button, toolbar
from workbench.ui.components.session import dialog, memo, tied, workspace
from workbench.ui.failures.logs import log_source, offer_import
from workbench.ui.failures.reply_source import Fixing, ReplySource
from workbench.ui.navigation import go_to
from workbench.ui.workspace.failures import LOG

_CALLS_FOR_RECIPE = 20
_WINDOW = 5000  # The charts count more runs than this only on request, so that the page opens at once.


def choose_source() -> ReplySource | None:
    """None if the source has gone, or if the user must first say how to read a log."""
    state = workspace().failures
    options = {LOG: f"Your log: {state.log.file.name}"} if state.log else {}
    own = histories.history()
    recipes = own.lineages(trial=False)
    newest = [lineage(own.get(row.id).recipe) for row in own.search(newest=1, finished=True, trial=False)]
    options |= {f"history:{name}": f"History: {name}" for name in dict.fromkeys([*newest, *recipes])}
    options |= {f"recorded:{task}": f"Recorded from a real model: {task}" for task in reversed(TASKS)}
    options["example"] = "Example log: trading, with no rules yet"
    bar = toolbar()
    with bar:
        chosen = choice("Replies from", options, state.bind("source"), width=300)
        offer_import()
    if chosen is None:
        message("info", "The replies that were shown here are gone.", "Choose others above, or import a log.")
        return None
    kind, _, name = chosen.partition(":")
    if state.log and kind == LOG:
        source = log_source(state.log, bar)
    elif kind == "history":
        with bar:
            source = _stored(name, recipes[name])
    else:
        source = _recorded(name) if kind == "recorded" else _example()
    if source:
        with (below := toolbar()):
            caption(source.note)
        _offer_test_set(source, below)
        with bar:
            notebook_button(partial(_cell, source))
    return source


def _cell(source: ReplySource) -> str:
    fixing = source.recipe and Fixing.of(workspace(), source, source.recipe)
    return source.cell(fixing.current if fixing and fixing.changes_verdicts else None)


def _stored(name: str, own: Filters) -> ReplySource:
    history = histories.history()
    is_scripted = not history.count(
        **own | {"scripted": False, "finished": True, "trial": False, "newest": 1}
    )
    filters: Filters = own | {"scripted": None if is_scripted else False, "trial": False}
    size, recorded = history.count(**filters), history.count(**filters | {"recorded": True})
    if 0 < recorded < size:
        is_calls = _choose_calls(name, recorded, size - recorded)
        filters["recorded"], size = is_calls, recorded if is_calls else size - recorded
    [newest] = history.search(**filters | {"newest": 1})
    version, recipe = f"{size} {newest.id}", history.get(newest.id).recipe
    of_calls: Filters = filters | {"recorded": True}
    if recorded and filters.get("recorded") is not False:
        newest_calls = partial(with_requests, history, of_calls | {"newest": _CALLS_FOR_RECIPE})
        recipe = memo("app-recipe", (name, version), lambda: recipe_of_calls(newest_calls(), recipe))
    count_all = workspace().failures.bind("count_all")
    is_partial = size > _WINDOW and not st.toggle(f"Count all {size:,} runs", **tied(count_all))
    replies = StoredReplies(history, filters | {"replaced": False}, recipe, _WINDOW if is_partial else None)
    note = f"The charts count the newest {_WINDOW:,} runs. " if is_partial else ""
    if is_scripted and history.count(**own | {"scripted": True, "newest": 1}):
        note += "These replies are scripted: they say nothing about any prompt or model."
    else:
        note += "Scripted runs are left out."
    return ReplySource(
        id=f"history:{name}:runs" if filters.get("recorded") is False else f"history:{name}",
        version=f"{version} {is_partial}",
        size=size,
        replies=replies,
        cell=lambda changed: runs_cell(history, replies.charted(is_checked_again=bool(changed)), changed),
        recipe=recipe,
        recipe_of=lambda reply: Task.of().for_reply(reply).recipe,
        note=note,
        calls=partial(with_requests, history, of_calls, MAX_CALLS) if recorded else None,
    )


def _choose_calls(name: str, calls: int, others: int) -> bool:
    """An application's calls are counted apart from the runs that tried other prompts on its inputs."""
    options = {"calls": f"Your application's calls ({calls:,})", "runs": f"Runs sent from here ({others:,})"}
    return (
        preference("Sent by", options, workspace().failures.bind("sent_by", key=name), width=250) == "calls"
    )


def _recorded(task: str) -> ReplySource:
    history, recipe = example_history(), memo("recorded", task, partial(recorded_recipe, task))
    filters: Filters = {"experiment": EXPERIMENTS[task]}
    return ReplySource(
        id=f"recorded:{task}",
        size=history.count(**filters),
        replies=StoredReplies(history, filters, recipe),
        cell=partial(runs_cell, history, filters),
        recipe=recipe,
        recipe_of=lambda _: recipe,
        note=CREDIT,
    )


def _example() -> ReplySource:
    log = shipped_samples() / "logs" / "trading-slips.jsonl"

    def read() -> tuple[list[SavedReply], Recipe]:
        return [each for each in read_log(log) if isinstance(each, SavedReply)], Recipe.load("trading").edit(
            {"rules": []}
        )

    replies, recipe = memo("example", None, read)
    return ReplySource(
        id="example",
        size=len(replies),
        replies=LoggedReplies(replies, recipe),
        cell=lambda changed: log_cell(log, changed or recipe),
        recipe=recipe,
        recipe_of=lambda _: recipe,
        note="These replies are scripted, with known mistakes mixed in: they say nothing about any model.",
    )


def _offer_test_set(source: ReplySource, place: DeltaGenerator) -> None:
    """The button is drawn in `place`, and any error below."""
    if source.calls is None:
        return
    hint = "Save a recipe that sends this task's request, and a dataset of its inputs."
    if place.button("Make a test set", key=f"test-set-{source.id}", icon=":material/checklist:", help=hint):
        recipe = None if source.recipe is None else Fixing.of(workspace(), source, source.recipe).current
        with guarded():
            with st.spinner("Saving the recipe and the dataset…"):
                saved = save_test_set(source.calls(), checked_by=recipe)
            _show_saved(saved)


@dialog("Test set saved", width="medium")
def _show_saved(saved: SavedTestSet) -> None:
    recipe, dataset = short_path(saved.recipe_path), short_path(saved.dataset_path)
    files = f"The recipe is {recipe}, and the dataset is {dataset}."
    message("success", f"{count(len(saved.rows), 'input')} from the task {saved.recipe.name}", files)
    if saved.notes:
        show_html(f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in saved.notes)}</ul>")
    caption(
        f"The recipe's model is {saved.recipe.model.name}. In the Playground, send the inputs to it or to "
        "another model or prompt, and label the right answers there."
    )
    if st.button("Open in the Playground", type="primary", icon=":material/play_circle:"):
        workspace().open_recipe(saved.recipe)
        workspace().use_dataset(saved.dataset_path)
        go_to("playground")
