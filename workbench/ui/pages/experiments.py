"""Experiments: compare variants of a recipe, search for a better one, and look back on its versions."""

import streamlit as st

from workbench.ui.components.messages import guarded, heading
from workbench.ui.components.panels import views
from workbench.ui.components.session import workspace
from workbench.ui.experiments.calibrate import show_calibrate
from workbench.ui.experiments.improve import show_improve
from workbench.ui.experiments.results import show_results
from workbench.ui.experiments.versions import show_versions
from workbench.ui.workspace.experiments import CALIBRATE, IMPROVE, RESULTS, VERSIONS, VIEWS

_VIEWS = {RESULTS: show_results, IMPROVE: show_improve, CALIBRATE: show_calibrate, VERSIONS: show_versions}


def show() -> None:
    with st.container(key="titled-views"):
        heading("Experiments")
        view, place = views(VIEWS, workspace().experiments.bind("view"))
    with place, guarded():
        _VIEWS[view]()
