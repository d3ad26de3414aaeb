"""One stored run, with the buttons that open, export or delete it."""

from functools import partial

import streamlit as st

from workbench.core.messages import Reply
from workbench.core.values import dump, shorten
from workbench.exports.html import export_html
from workbench.history.store import History
from workbench.pipeline.trace import Trace
from workbench.render.markup import code, fold
from workbench.running.records import Run
from workbench.running.request_import import restore_run
from workbench.running.run_view import run_view
from workbench.ui.components.confirm import delete_button
from workbench.ui.components.messages import message, plain, toast
from workbench.ui.components.panels import toolbar
from workbench.ui.components.views import show_html
from workbench.ui.history.listing import when
from workbench.ui.labels.dataset import current_labels
from workbench.ui.labels.editor import label_editor
from workbench.ui.navigation import open_in_inspect, open_in_playground
from workbench.ui.workspace.history import HistoryState


def show_detail(store: History, state: HistoryState, run_id: str, *, can_delete: bool) -> None:
    """Every button's key holds the run's id, so a click acts on the run that was on screen or on none."""
    if not store.count(id=run_id):
        message("info", "The run that was open has been deleted.", "Choose another one from the list.")
        return
    run = store.get(run_id)
    name, labels = _name(run), current_labels()
    with toolbar():
        _offer_inspect(run)
        hint = plain(f"Open the recipe and input of {name} in the Playground")
        if st.button("Restore recipe", key=f"restore-{run.id}", icon=":material/play_circle:", help=hint):
            restored = restore_run(run)
            toast(" ".join([f"Restored the recipe and input of {name}.", *restored.differences]))
            open_in_playground(restored.recipe, restored.row)
        page = partial(export_html, run, labels=labels)
        st.download_button(
            "HTML", page, "run.html", "text/html", on_click="ignore", icon=":material/download:"
        )
        if can_delete:
            delete_button("Delete run", run.id, lambda: (name, partial(_delete, store, state, run.id)))
    label_editor(run)
    parts = (
        run_view(run, labels.score(run), with_diff=False),
        fold("Input row", code(dump(dict(run.input), indent=2), is_json=True), is_open=not run.finished),
        fold("Recipe", code(run.recipe.to_yaml()), aside=f"{run.recipe.name}, as it was for this run"),
    )
    show_html(f'<div class="wb-stack">{"".join(parts)}</div>')


def _name(run: Run) -> str:
    asked = shorten(" · ".join(map(str, run.input.values())), 60)
    return f'the {run.outcome} run of {run.recipe.name} on "{asked}" ({when(run.started)})'


def _delete(store: History, state: HistoryState, run_id: str) -> None:
    store.delete(run_id)
    state.run_id = None


def _offer_inspect(run: Run) -> None:
    replies: dict[str, Trace | Reply] = {
        f"Attempt {n}: {each.trace.outcome}": each.trace for n, each in enumerate(run.attempts, 1)
    }
    if run.unfinished and run.unfinished[-1].reply.text:
        replies["The reply that was not checked"] = run.unfinished[-1].reply
    label, icon = "Open in Inspect", ":material/frame_inspect:"
    if len(replies) > 1:
        chosen = st.menu_button(label, list(replies), key=f"inspect-{run.id}", icon=icon)
    else:
        is_clicked = st.button(label, key=f"inspect-{run.id}", icon=icon, disabled=not replies)
        chosen = next(iter(replies)) if is_clicked else None
    if chosen:
        reply = replies[chosen]
        open_in_inspect(reply.text, reply.finish_reason, recipe=run.recipe, input=run.input)
