"""One stored run, and where it can be taken."""

from functools import partial

import streamlit as st

from workbench.analysis.export_html import export_html
from workbench.core.values import dump
from workbench.history.store import History
from workbench.render.markup import code, fold
from workbench.render.run import run_view
from workbench.running.records import Run
from workbench.ui import state
from workbench.ui.components.confirm import confirm_deletion
from workbench.ui.components.views import show_html


def show_detail(store: History, id: str, *, can_delete: bool) -> None:
    run = store.get(id)
    with st.container(horizontal=True, gap="xsmall"):
        _offer_inspect(run)
        if st.button(
            "Restore recipe", icon=":material/play_circle:", help="To the Playground, with this input"
        ):
            state.open_in_playground(run.recipe, run.input)
        page = partial(export_html, run)
        st.download_button(
            "HTML", page, "run.html", "text/html", on_click="ignore", icon=":material/download:"
        )
        if can_delete and st.button("Delete run", icon=":material/delete:"):
            confirm_deletion("the run", partial(store.delete, id))
    text = run.input.get("input") if len(run.input) == 1 else None
    asked = code(text) if isinstance(text, str) else code(dump(dict(run.input), indent=2), is_json=True)
    parts = (
        fold("Input", asked, is_open=True),
        run_view(run),
        fold("Recipe", code(run.recipe.to_yaml()), aside=f"{run.recipe.name}, as it was for this run"),
    )
    show_html(f'<div class="wb-stack">{"".join(parts)}</div>')


def _offer_inspect(run: Run) -> None:
    traces = {f"Attempt {n}: {each.trace.outcome}": each.trace for n, each in enumerate(run.attempts, 1)}
    label, icon = "Open in Inspect", ":material/frame_inspect:"
    if len(traces) > 1:
        chosen = st.menu_button(label, list(traces), icon=icon)
    else:
        chosen = next(iter(traces)) if st.button(label, icon=icon, disabled=not traces) else None
    if chosen:
        state.open_in_inspect(traces[chosen].text, traces[chosen].finish_reason, recipe=run.recipe)
