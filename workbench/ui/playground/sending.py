"""Below the editors: the input, the temperature, the number of runs, and Send."""

from time import monotonic
from typing import Any

import streamlit as st

from workbench.core.attachments import attachment_name
from workbench.core.values import dump, shorten
from workbench.history.batches import find_batch
from workbench.recipes.editor_texts import cell_text
from workbench.recipes.prompt import variables
from workbench.running.batch import Batch, start_batch
from workbench.ui import histories
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import guarded, plain, toast
from workbench.ui.components.session import action, tied, widget_value, workspace
from workbench.ui.playground import controls
from workbench.ui.playground.attachments import attach_button, attached_files
from workbench.ui.workspace.draft import Work
from workbench.ui.workspace.playground import SentFrom

_DOUBLE_CLICK = 1.0  # Seconds. A fast reply can re-enable Send between the two clicks of a double click.


def batch(batch_id: str | None) -> Batch | None:
    return find_batch(batch_id, histories.history)


def is_sending(latest: Batch | None) -> bool:
    """Whether this tab's own batch is running. A copied tab need not wait for the original's."""
    return bool(latest and latest.running and workspace().owns_job(latest.experiment.id))


def composer(work: Work, *, is_busy: bool) -> None:
    _inputs(work)
    page = workspace().playground
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="pg-settings"):
        beside: dict[str, Any] = {"label_visibility": "collapsed"}  # A label above would take a second row.
        st.text("Temperature")
        controls.number("model.temperature", step=0.1, format="%g", placeholder="Default", width=90, **beside)
        st.text("Runs")
        st.number_input("Runs", step=1, width=54, **beside, **tied(page.bind("repeats")))
        batch_id = page.next_batch
        # An error in an editor does not disable Send: the edit that fixes it may arrive only with the click.
        st.button(
            "Send",
            key=f"send-{batch_id}",
            type="primary",
            shortcut="Mod+Enter",
            disabled=is_busy,
            on_click=lambda: page.click_send(batch_id, monotonic()),
        )


def _inputs(work: Work) -> None:
    names, example, rows = variables(work.recipe), workspace().draft.example_row, work.recipe.inputs
    typed = {name: work.row[name] for name in names}
    names = tuple(name for name in names if name not in work.recipe.prompt.attachment_columns)
    with st.container(gap="xxsmall", key="pg-inputs"):
        with controls.header("input"):
            hint = f"fills {{{{ {names[0]} }}}}" if names else "" if typed else "the prompt has no variables"
            controls.title("Input", hint if len(names) < 2 else "")
            attach_button(work)
            is_known = any(typed.items() <= row.items() for row in rows)
            if any(typed.values()) and not is_known and not work.errors:
                st.button(
                    "Keep this input",
                    type="tertiary",
                    size="small",
                    icon=":material/bookmark_add:",
                    help="Adds it to the recipe's example inputs, which experiments can run on.",
                    on_click=action(workspace().keep_input),
                )
            if rows:
                labels = [
                    plain(shorten(" · ".join(attachment_name(cell_text(cell)) for cell in row.values()), 70))
                    for row in rows
                ]
                st.menu_button(
                    "Example inputs",
                    range(len(rows)),
                    format_func=lambda index: f"{index + 1}\\. {labels[index]}",
                    key="example-input",
                    type="tertiary",
                    size="small",
                    on_click=action(lambda: workspace().choose_input(rows[widget_value("example-input")])),
                )
        for start in range(0, len(names), 3):
            some = names[start : start + 3]
            for column, name in zip(st.columns(len(some), gap="xsmall"), some, strict=True):
                with column:
                    code_editor(
                        name,
                        workspace().bind_input(name),
                        language="text" if isinstance(example[name], str) else "yaml",
                        height=78,
                        show_label=len(names) > 1,
                    )
        attached_files(work)


def send_if_clicked(work: Work, blocker: str | None) -> None:
    """Act on a click of Send. Streamlit may end a rerun early, so the click is cleared only at the end."""
    page = workspace().playground
    if page.send_click:
        with guarded():
            if blocker:
                toast(f"Nothing was sent. {blocker}", icon="block")
            else:
                _send(*page.send_click, work)
        page.send_click = None


def _send(batch_id: str, clicked_at: float, work: Work) -> None:
    page = workspace().playground
    if is_sending(latest := batch(page.latest)):
        return
    recipe = workspace().model.apply_to(work.recipe)
    design = dump([recipe.to_dict(), work.row, page.repeats, workspace().model.base_url])
    last_design, last_time = page.last_sent or (None, 0.0)
    if design == last_design and clicked_at - last_time < _DOUBLE_CLICK:
        return
    job = start_batch(
        batch_id,
        recipe,
        work.row,
        page.repeats,
        history=histories.history(),
        connection=workspace().model.connection,
    )
    workspace().claim_job(batch_id)
    page.show_batch(
        batch_id,
        SentFrom(draft_id=workspace().draft.id, base_url=workspace().model.base_url),
        latest_has_replies=bool(latest and any(run.finished for run in latest.runs.values())),
    )
    job.wait(0.25)  # Quick replies then appear at once, with no flash of "waiting".
    page.last_sent = design, monotonic()
