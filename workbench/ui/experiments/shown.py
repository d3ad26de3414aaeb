"""Which view and which experiment the page shows. Both survive a reload."""

from workbench.ui import state

VIEW, CHOSEN = "experiments.view", "experiments.chosen"
RESULTS = "Results"
VIEWS = (RESULTS, "New experiment")


def show_experiment(id: str) -> None:
    state.set_drafts({VIEW: RESULTS, CHOSEN: id})
