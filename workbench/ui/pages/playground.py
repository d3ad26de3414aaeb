"""The Playground page: the recipe on the left, and on the right its outputs for every input."""

from dataclasses import replace
from importlib.resources import files

import streamlit as st

from workbench.core.words import count
from workbench.render.markup import quiet
from workbench.ui.components.messages import guarded, show_html
from workbench.ui.components.session import action, workspace
from workbench.ui.playground.advice import advice_for, show_advice, show_promise, show_void
from workbench.ui.playground.editors import instructions_and_schema
from workbench.ui.playground.groups import setting_groups
from workbench.ui.playground.inputs import (
    about_inputs,
    add_inputs_button,
    drop_zone,
    edit_input,
    input_rows,
    labelled_count,
    remove_input,
)
from workbench.ui.playground.outputs import open_position, show_outputs
from workbench.ui.playground.recipe_bar import offer_last_tab, recipe_bar
from workbench.ui.playground.sending import model_row, send_buttons, send_if_clicked
from workbench.ui.start.ways import show_start
from workbench.ui.workspace.inputs import InputRows

_STYLE = files("workbench.ui.playground").joinpath("style.css").read_text(encoding="utf-8")


def show() -> None:
    st.html(f"<style>{_STYLE}</style>")
    show_start()
    left, right = st.columns([42, 58], gap="medium")
    right = right.container(key="pg-outputs", gap="xsmall")
    bar = right.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="pg-bar")
    pane = right.container(key="pg-pane", gap="xsmall")
    notices = pane.container(gap="xsmall", key="pg-notices")
    with notices:
        inputs = input_rows()
    position, work = open_position(inputs), workspace().draft.read()
    if inputs.rows:
        errors = next(iter(inputs.errors.values()), {})
        work = replace(work, row=dict(inputs.rows[position or 0]), errors=work.errors | dict(errors))
    advice = advice_for(work, inputs)
    with notices:
        send_if_clicked(inputs, next((each.blocker for each in advice if each.blocker), None))
    with left.container(key="pg-recipe", gap="xsmall"):
        recipe_bar(work)
        with st.container(key="pg-editors", gap="xsmall"):
            with st.container(key="pg-promise"):  # Drawn even when empty, so that the editors stay put.
                show_promise()
            instructions_and_schema(work)
            setting_groups(work)
        model_row()
    with bar, guarded():
        _title(inputs, position)
        add_inputs_button()
        send_buttons(inputs)
    with notices:
        offer_last_tab()
        show_void()
        about_inputs(inputs)
    with pane, guarded():
        with st.container(gap="xsmall", key="pg-input"):
            if position is not None and not (
                workspace().playground.is_reviewing and workspace().sheet.current
            ):
                edit_input(inputs.ids[position], inputs.rows[position])
        show_advice(advice)  # Below the input's editor, which would otherwise move as it is typed in.
        if inputs.rows:
            show_outputs(inputs)
    with right:
        drop_zone()


def _title(inputs: InputRows, position: int | None) -> None:
    sheet, size = workspace().sheet, len(inputs.ids)
    if position is None or size == 1:
        labelled = labelled_count(inputs, with_queue=True)
        aside = quiet(f"{labelled:,} labelled" if labelled else "")
        show_html(f'<div class="wb-heading"><h1>{count(size, "input")}</h1>{aside}</div>')
        return
    st.button("All inputs", icon=":material/arrow_back:", on_click=action(sheet.choose, None))
    for name, icon, other in (("Previous input", "up", position - 1), ("Next input", "down", position + 1)):
        st.button(
            name,
            key=f"pg-icon-{icon}",
            icon=f":material/keyboard_arrow_{icon}:",
            help=name,
            disabled=not 0 <= other < size,
            on_click=action(sheet.choose, inputs.ids[other % size], sheet.chosen_column),
        )
    if not (id := inputs.ids[position]).startswith("row-"):
        label = "Remove this input"
        st.button(
            label,
            key=f"pg-icon-remove-{id}",
            icon=":material/delete:",
            help=label,
            on_click=action(remove_input, id),
        )
    show_html(f'<p class="wb-place">{position + 1:,} of {size:,}</p>')
