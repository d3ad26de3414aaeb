"""Failures: what goes wrong, where, and the fix for it."""

import streamlit as st

from workbench.ui import state
from workbench.ui.components.messages import heading, message
from workbench.ui.components.panels import views
from workbench.ui.failures.export import show_export
from workbench.ui.failures.fixes import show_fixes
from workbench.ui.failures.overview import show_overview
from workbench.ui.failures.reply_source import Fixing
from workbench.ui.failures.sources import choose_subject
from workbench.ui.failures.steps import EXPORT, FIX, REPLAY, SEE, STEP, STEPS
from workbench.ui.failures.whatif import show_what_if

_FIXING_STEPS = {FIX: show_fixes, REPLAY: show_what_if, EXPORT: show_export}


def show() -> None:
    heading("Failures", "From saved replies to a proven fix in your own service, with no tokens spent.")
    # In a container, so that what comes and goes here does not move the steps, which would redraw them.
    with st.container(gap="xsmall"):
        subject = choose_subject()
    if subject is None:
        return
    step, place = views(STEPS, state.binding(STEP, SEE))
    with place:
        if step == SEE:
            show_overview(subject)
        elif subject.recipe is None:
            message("info", "A fix belongs to one schema.", "Choose one above, beside the log's name.")
        else:
            _FIXING_STEPS[step](Fixing.of(subject, subject.recipe))
