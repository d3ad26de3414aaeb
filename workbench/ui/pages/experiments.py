"""Experiments: variants of a recipe, side by side."""

from workbench.ui import state
from workbench.ui.components.messages import guarded, heading
from workbench.ui.components.panels import views
from workbench.ui.experiments.design import show_design
from workbench.ui.experiments.results import show_results
from workbench.ui.experiments.shown import RESULTS, VIEW, VIEWS


def show() -> None:
    heading(
        "Experiments",
        "One reply proves nothing. Run variants on many inputs, and see if one is really better.",
    )
    view, place = views(VIEWS, state.binding(VIEW, RESULTS))
    with place, guarded():
        (show_results if view == RESULTS else show_design)()
