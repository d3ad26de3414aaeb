"""Find the value in a model's reply, show every change made on the way, and refuse to guess.

The names below and `workbench.stages` are the public API. Every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbench.calibration.api import calibrate
    from workbench.errors import WorkbenchError
    from workbench.evaluation.api import evaluate
    from workbench.evaluation.report import Report
    from workbench.history.store import History
    from workbench.optimization.api import optimize
    from workbench.pipeline.pipeline import Pipeline
    from workbench.recipes.recipe import Recipe
    from workbench.recipes.tables import from_table
    from workbench.replaying.replay import replay
    from workbench.reviewing.doubt import doubts
    from workbench.running.api import arun, astream, run, stream
    from workbench.serving.many import run_many
    from workbench.suggestions import suggest

__all__ = [
    "History",
    "Pipeline",
    "Recipe",
    "Report",
    "WorkbenchError",
    "arun",
    "astream",
    "calibrate",
    "doubts",
    "evaluate",
    "from_table",
    "optimize",
    "replay",
    "run",
    "run_many",
    "stream",
    "suggest",
]

# Each name is imported on first use, so a program that only repairs replies does not load pandas or an SDK.
_MODULES = {
    "History": "history.store",
    "Pipeline": "pipeline.pipeline",
    "Recipe": "recipes.recipe",
    "Report": "evaluation.report",
    "WorkbenchError": "errors",
    "arun": "running.api",
    "astream": "running.api",
    "calibrate": "calibration.api",
    "doubts": "reviewing.doubt",
    "evaluate": "evaluation.api",
    "from_table": "recipes.tables",
    "optimize": "optimization.api",
    "replay": "replaying.replay",
    "run": "running.api",
    "run_many": "serving.many",
    "stream": "running.api",
    "suggest": "suggestions",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    return getattr(import_module(f"workbench.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
