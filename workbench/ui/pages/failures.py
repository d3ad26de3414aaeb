"""Failures: see what goes wrong in saved replies, try fixes on them, and export the fixed recipe."""

import streamlit as st

from workbench.ui.components.messages import heading, message
from workbench.ui.components.panels import views
from workbench.ui.components.session import workspace
from workbench.ui.failures.export import show_export
from workbench.ui.failures.fixes import show_fixes
from workbench.ui.failures.overview import show_overview
from workbench.ui.failures.reply_source import Fixing
from workbench.ui.failures.sources import choose_source
from workbench.ui.failures.whatif import show_what_if
from workbench.ui.workspace.failures import (
    EXPORT,
    FIX,
    REPLAY,
    SEE,
    STEPS,
)

_FIXING_STEPS = {FIX: show_fixes, REPLAY: show_what_if, EXPORT: show_export}


def show() -> None:
    heading(
        "Failures", "Find what goes wrong in saved replies, and test fixes on them without calling a model."
    )
    # The container keeps the tabs below in one position. If they moved, Streamlit would redraw them.
    with st.container(gap="xsmall"):
        source = choose_source()
    if source is None:
        return
    ws = workspace()
    fixing = None if source.recipe is None else Fixing.of(ws, source, source.recipe)
    step, place = views(STEPS, ws.failures.bind("step"))
    with place:
        if step == SEE:
            show_overview(source, fixing)
        elif fixing is None:
            message("info", "Fixes are made for one schema at a time.", "Choose one beside the log's name.")
        else:
            _FIXING_STEPS[step](fixing)
