"""Experiments: design a comparison of recipe variants, and read its results."""

from workbench.ui.components.messages import guarded, heading
from workbench.ui.components.panels import views
from workbench.ui.components.session import workspace
from workbench.ui.experiments.design import show_design
from workbench.ui.experiments.results import show_results
from workbench.ui.workspace.experiments import RESULTS, VIEWS


def show() -> None:
    heading("Experiments", "Run variants of a recipe on many inputs, and see whether one is really better.")
    view, place = views(VIEWS, workspace().experiments.bind("view"))
    with place, guarded():
        (show_results if view == RESULTS else show_design)()
