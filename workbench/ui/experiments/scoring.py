"""Say where an experiment's right answers come from, and let the user change how they are compared."""

import streamlit as st

from workbench.files.folder import file_version, short_path
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, message, plain
from workbench.ui.components.session import action, workspace
from workbench.ui.experiments.shown import Shown

_EXAMPLE = "$.total: {within: 0.01}\n$.tags: unordered\n$.note: ignore"


def offer_scoring(shown: Shown, *, is_scored: bool) -> None:
    ws, file = workspace(), shown.answer_key.file
    own = next((recipe for recipe in shown.recipes.values() if recipe.name == ws.recipe.name), None)
    if not is_scored:
        caption("No input has a right answer yet, so only validity is compared. Click Label to add one.")
        return
    source = short_path(file) if file_version(file) else "the experiment's inputs"
    is_rescored = own and ws.recipe.scoring and own.scoring != ws.recipe.scoring
    caption(f"Right answers from {source}" + ", scored by the working recipe's settings" * bool(is_rescored))
    with st.popover("Scoring", icon=":material/tune:", key="scoring"), st.container(width=440):
        caption(
            "Text is compared without letter case, and numbers and dates by value. Change that by path "
            "here, and the runs are scored again with no request."
        )
        if own is None:
            recipe = shown.variants[0].recipe
            st.button(
                plain(f"Make {recipe.name} the working recipe, to edit its scoring"),
                on_click=action(ws.open_recipe, recipe),
            )
            return
        code_editor(
            "Scoring of the working recipe",
            ws.bind_text("scoring"),
            language="yaml",
            height=150,
            placeholder=_EXAMPLE,
        )
        if error := ws.draft.read().errors.get("scoring"):
            message("error", error)
        elif own.scoring and not ws.recipe.scoring:
            caption("While this is empty, the runs are scored by the settings that they were run with.")
