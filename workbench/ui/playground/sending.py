"""Below the editors: the input, the settings that change most, and Send."""

from time import monotonic
from uuid import uuid4

import streamlit as st

from workbench.core.values import dump, shorten
from workbench.recipes.editor_texts import cell_text
from workbench.recipes.prompt import variables
from workbench.ui import histories, state
from workbench.ui.components.connection import job_connection, with_connection
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import guarded, plain, toast
from workbench.ui.playground import controls
from workbench.ui.playground.batch import Batch, find_batch, send
from workbench.ui.playground.controls import bound
from workbench.ui.playground.work import Work, choose_row, example_row, keep_input

LATEST, PREVIOUS = "playground.latest", "playground.previous"  # Drafts: the ids of two batches,
SHOWN = "playground.shown"  # and which run of which is in view.

_REPEATS, _USUAL_REPEATS = "playground.repeats", 4
_MODES = {"text": "Plain text", "json": "JSON mode", "strict": "Strict schema", "tool": "Tool call"}
_DOUBLE_CLICK = 1.0  # Seconds. Quick replies bring Send back between the two clicks.


def batch(which: str) -> Batch | None:
    return find_batch(state.draft(which), histories.history)


def composer(work: Work, *, is_busy: bool) -> None:
    _inputs(work)
    model = work.recipe.model
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall", key="pg-settings"):
        tie = bound("model.mode", model.mode)
        st.selectbox("Mode", list(_MODES), format_func=_MODES.__getitem__, width=136, **tie)
        tie = bound("model.temperature", model.temperature)
        st.number_input("Temperature", 0.0, 2.0, None, 0.1, "%g", placeholder="Default", width=90, **tie)
        tie = bound("model.max_tokens", model.max_tokens)
        st.number_input("Max tokens", 1, controls.MOST, None, placeholder="Default", width=96, **tie)
        st.number_input("Runs", 1, 20, width=54, **state.kept(_REPEATS, _USUAL_REPEATS))
        # A ticket is the id of one batch, so a second click on this same button starts nothing new.
        scratch = state.scratch()
        ticket = scratch.setdefault("ticket", uuid4().hex)
        # A typo does not disable it: the edit that mends one reaches the server only with the click.
        st.button(
            "Send",
            key=f"send-{ticket}",
            type="primary",
            shortcut="Mod+Enter",
            disabled=is_busy,
            on_click=lambda: scratch.update(wanted=(ticket, monotonic()), ticket=uuid4().hex),
        )


def _inputs(work: Work) -> None:
    names, example, rows = variables(work.recipe), example_row(work.recipe), work.recipe.inputs
    with st.container(gap="xxsmall"):
        with controls.header("input"):
            hint = (
                ""
                if len(names) > 1
                else f"fills {{{{ {names[0]} }}}}"
                if names
                else "the prompt has no variables"
            )
            controls.title("Input", hint)
            typed = {name: work.row[name] for name in names}
            is_known = any(typed.items() <= row.items() for row in rows)
            if any(typed.values()) and not is_known and not work.typos:
                st.button(
                    "Keep this input",
                    type="tertiary",
                    size="small",
                    icon=":material/bookmark_add:",
                    help="Adds it to the recipe's example inputs, which experiments can run on.",
                    on_click=guarded()(keep_input),
                )
            if rows:
                labels = [plain(shorten(" · ".join(map(cell_text, row.values())), 70)) for row in rows]
                st.menu_button(
                    "Example inputs",
                    range(len(rows)),
                    format_func=lambda index: f"{index + 1}\\. {labels[index]}",
                    key="example-input",
                    type="tertiary",
                    size="small",
                    on_click=lambda: choose_row(rows[state.widget_value("example-input")]),
                )
        for start in range(0, len(names), 3):
            some = names[start : start + 3]
            for column, name in zip(st.columns(len(some), gap="xsmall"), some, strict=True):
                with column:
                    code_editor(
                        name,
                        key=f"recipe.input.{name}",
                        default=cell_text(example[name]),
                        language="text" if isinstance(example[name], str) else "yaml",
                        height=58,
                        show_label=len(names) > 1,
                    )


def send_if_wanted(work: Work, hindrance: str | None) -> None:
    """Act on a click of Send. Streamlit may cut any run short, so the click stands until this has ended."""
    if click := state.scratch().get("wanted"):
        ticket, clicked = click
        with guarded():
            if hindrance:
                toast(f"Nothing was sent. {hindrance}", icon="block")
            else:
                _send(ticket, clicked, work)
        del state.scratch()["wanted"]


def _send(ticket: str, clicked: float, work: Work) -> None:
    if (latest := batch(LATEST)) and latest.running:
        return
    recipe, repeats = with_connection(work.recipe), state.draft(_REPEATS, _USUAL_REPEATS)
    design = dump([recipe.to_dict(), work.row, repeats])
    last_design, last_time = state.scratch().get("sent", (None, 0.0))
    if design == last_design and clicked - last_time < _DOUBLE_CLICK:
        return
    job = send(ticket, recipe, work.row, repeats, history=histories.history(), connection=job_connection())
    if state.draft(LATEST) != ticket:
        has_replies = latest and any(run.finished for run in latest.runs.values())
        previous = state.draft(LATEST if has_replies else PREVIOUS)
        state.set_drafts({LATEST: ticket, PREVIOUS: previous, SHOWN: None})
    job.wait(0.25)  # Quick replies appear at once, with no flash of "waiting".
    state.scratch()["sent"] = design, monotonic()
