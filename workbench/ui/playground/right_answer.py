"""Whether the run in view is right: its doubtful fields, and the controls that label its input."""

import streamlit as st

from workbench.core.values import Json
from workbench.core.words import count
from workbench.files.folder import short_path
from workbench.render.markup import MAX_ROWS, escape, fold, quiet, table
from workbench.render.scores import field_value
from workbench.running.batch import Batch
from workbench.running.records import USABLE, Run
from workbench.scoring.doubt import LIKELY_WRONG, doubts
from workbench.scoring.expected import as_label
from workbench.scoring.results import Score, field_name
from workbench.ui.components.messages import caption, message
from workbench.ui.components.session import action, tied, workspace
from workbench.ui.components.views import show_html
from workbench.ui.labels.dataset import current_labels, save_label, undo_label
from workbench.ui.labels.editor import label_editor


def show_right_answer(run: Run, batch: Batch, score: Score | None) -> None:
    if not run.finished:
        return
    page, key, has_value = workspace().playground, current_labels().key_of(run), run.outcome in USABLE
    others = [value for id, value in batch.model_values.items() if id != run.id]
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        changes = workspace().labels.changes
        if changes and changes[-1].run_id == run.id and not page.is_correcting:
            # On the left, away from Accept, so that a double click does not take the label back.
            st.button("Undo the label", key=f"undo-label-{run.id}", size="small", on_click=action(undo_label))
            caption(f"The right answer was saved in {short_path(key.file)}.")
        else:
            caption("This input has a right answer." if score else "This input has no right answer yet.")
        if has_value and not (score and score.right) and not page.is_correcting:
            st.button(
                "Accept this value instead" if score else "Accept as the right answer",
                key=f"accept-{run.id}",
                icon=":material/check:",
                size="small",
                on_click=action(save_label, run, as_label(run.value, run.recipe.json_schema)),
            )
        st.toggle("Edit fields", **tied(page.bind("is_correcting")))
    if page.is_correcting:
        label_editor(run, others=others)
    elif key.error:
        message("warning", key.error)
    elif score is None and has_value and (html := _doubts(run, key.inputs_of(run.input), others)):
        show_html(html)


def _doubts(run: Run, inputs: dict[str, Json], others: list[Json]) -> str:
    found = doubts(run.value, source=inputs, others=others, schema=run.recipe.json_schema)
    likely = sorted((each for each in found if each.score >= LIKELY_WRONG), key=lambda each: -each.score)
    if not likely or run.scripted:  # A scripted reply ignores the input, so doubts would say nothing.
        return ""
    rows = [
        (escape(field_name(each.path)), field_value(each.value), quiet(" ".join(each.reasons[:2])))
        for each in likely[:MAX_ROWS]
    ]
    html = table(("Field", "Value", "Why it is doubtful"), rows, len(likely))
    return fold(count(len(likely), "doubtful field"), html, aside="worth checking first", is_open=True)
