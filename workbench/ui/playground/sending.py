"""Below the editors: the input, the settings that change most, and Send."""

from time import monotonic
from uuid import uuid4

import streamlit as st

from workbench.pipeline.values import dump, shorten
from workbench.recipes.prompt import variables
from workbench.ui import state, stored
from workbench.ui.components.connection import job_options, with_connection
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import guarded, plain
from workbench.ui.playground import controls
from workbench.ui.playground.batch import Batch, find_batch, send
from workbench.ui.playground.controls import bound
from workbench.ui.playground.texts import cell_text
from workbench.ui.playground.work import Work, choose_row, example_row

LATEST, PREVIOUS = "playground.latest", "playground.previous"  # Drafts: the ids of two batches,
SHOWN = "playground.shown"  # and which run of which is in view.

_REPEATS, _USUAL_REPEATS = "playground.repeats", 4
_MODES = {"text": "Plain text", "json": "JSON mode", "strict": "Strict schema", "tool": "Tool call"}
_DOUBLE_CLICK = 1.0  # Seconds. Quick replies bring Send back between the two clicks.


def batch(which: str) -> Batch | None:
    return find_batch(state.draft(which), stored.history)


def composer(work: Work, *, can_send: bool) -> None:
    _inputs(work)
    model = work.recipe.model
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False, gap="xsmall"):
        tie = bound("model.mode", model.mode)
        st.selectbox("Mode", list(_MODES), format_func=_MODES.__getitem__, width=160, **tie)
        tie = bound("model.temperature", model.temperature)
        st.number_input("Temperature", 0.0, 2.0, None, 0.1, "%g", placeholder="Default", width=130, **tie)
        st.number_input("Runs", 1, 20, width=70, **state.kept(_REPEATS, _USUAL_REPEATS))
        st.space("stretch")
        # A ticket is the id of one batch, so a second click on this same button starts nothing new.
        clicks = _clicks()
        ticket = clicks["ticket"]
        st.button(
            "Send",
            key=f"send-{ticket}",
            type="primary",
            shortcut="Mod+Enter",
            disabled=not can_send,
            on_click=lambda: clicks.update(wanted=ticket, ticket=uuid4().hex),
        )


def _clicks() -> dict[str, str]:
    """A plain dict: any use of the session's state may end the run, and so cut a callback in half."""
    clicks: dict[str, str] = st.session_state.setdefault("clicks", {"ticket": uuid4().hex})
    return clicks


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
            if rows:
                labels = [plain(shorten(" · ".join(map(cell_text, row.values())), 70)) for row in rows]
                st.menu_button(
                    "Example inputs",
                    range(len(rows)),
                    format_func=lambda index: f"{index + 1}\\. {labels[index]}",
                    key="example-input",
                    type="tertiary",
                    size="small",
                    on_click=lambda: choose_row(rows[st.session_state["example-input"]]),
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


def send_if_wanted(work: Work, *, can_send: bool) -> None:
    """Act on a click of Send. Streamlit may cut any run short, so the click stands until this has ended."""
    if ticket := _clicks().get("wanted"):
        with guarded():
            if can_send:
                _send(ticket, work)
        _clicks().pop("wanted")


def _send(ticket: str, work: Work) -> None:
    recipe, repeats = with_connection(work.recipe), state.draft(_REPEATS, _USUAL_REPEATS)
    design = dump([recipe.to_dict(), work.row, repeats])
    last_design, last_time = st.session_state.get("sent", (None, 0.0))
    if design == last_design and monotonic() - last_time < _DOUBLE_CLICK:
        return
    job = send(ticket, recipe, work.row, repeats, history=stored.history(), **job_options())
    if state.draft(LATEST) != ticket:
        latest = batch(LATEST)
        has_replies = latest and any(run.finished for run in latest.runs.values())
        previous = state.draft(LATEST if has_replies else PREVIOUS)
        state.set_drafts({LATEST: ticket, PREVIOUS: previous, SHOWN: None})
    job.wait(0.25)  # Quick replies appear at once, with no flash of "waiting".
    st.session_state["sent"] = design, monotonic()
