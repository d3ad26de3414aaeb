"""The button that turns the calls on show into a recipe and a dataset."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from workbench.core.words import count
from workbench.files.folder import short_path
from workbench.render.markup import escape
from workbench.traffic.to_recipe import SavedTestSet, save_test_set
from workbench.ui.components.messages import caption, guarded, message
from workbench.ui.components.session import dialog, workspace
from workbench.ui.components.views import show_html
from workbench.ui.failures.reply_source import Fixing, ReplySource
from workbench.ui.navigation import go_to
from workbench.ui.workspace.experiments import DESIGN, FROM_FILE
from workbench.ui.workspace.user_file import UserFile


def offer_test_set(source: ReplySource, place: DeltaGenerator) -> None:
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
        f"The recipe's model is {saved.recipe.model.name}. In Experiments, send the inputs to it or to "
        "another model or prompt, and label the right answers there."
    )
    if st.button("Open in Experiments", type="primary", icon=":material/science:"):
        workspace().open_recipe(saved.recipe)
        state = workspace().experiments
        state.view, state.inputs_from, state.inputs_encoding = DESIGN, FROM_FILE, None
        state.inputs_file = UserFile.at_path(saved.dataset_path)
        go_to("experiments")
