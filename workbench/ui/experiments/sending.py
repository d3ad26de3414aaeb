"""Starting and resuming, with this tab's connection."""

from typing import Any

from workbench.errors import InputError
from workbench.running.design import model_names
from workbench.running.experiment import Experiment
from workbench.running.jobs import start_job
from workbench.ui import histories, state
from workbench.ui.components.connection import job_options
from workbench.ui.playground.batch import check_model


def checked_options(experiment: Experiment) -> dict[str, Any]:
    """What `start_job` needs. Raises now for a model that could not be reached."""
    options, held = job_options(), state.connection()
    # A variant may name another provider's model. The key that was typed for this one must not go there.
    strangers = [name for name in model_names(experiment) if name.partition("/")[0] != held.address]
    if held.api_key and not held.base_url and strangers:
        raise InputError(
            f"The key in this tab is for {held.address}, but a variant asks {strangers[0]}. "
            "Under Model, forget the key; each provider's own key variable is then used."
        )
    for variant in experiment.variants:
        check_model(variant.recipe, held.base_url, held.api_key)
    return options


def start(experiment: Experiment) -> None:
    """No finished run is sent again, and neither is an experiment that is under way."""
    job = start_job(experiment, history=histories.history(), **checked_options(experiment))
    job.wait(0.25)  # A scripted one ends at once, with no flash of progress.


def resume(experiment: Experiment) -> None:
    """The address is not stored, so the tab has to be connected as it was at the start."""
    names, chosen = model_names(experiment), state.connection().model
    if names and chosen and chosen not in names:
        raise InputError(
            f"This experiment asks {', '.join(names)}, but this tab is set to {chosen}. "
            "Under Model, choose the one that it began with."
        )
    start(experiment)
