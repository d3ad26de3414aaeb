"""Read and write right answers for this tab."""

from collections.abc import Iterable
from pathlib import Path

from workbench.core.values import Json
from workbench.files.labels import write_label
from workbench.history.labels import Labels
from workbench.recipes.recipe import Recipe
from workbench.running.records import Run
from workbench.scoring.expected import as_data
from workbench.scoring.results import Score
from workbench.ui import histories
from workbench.ui.components.session import workspace
from workbench.ui.workspace.labels import LabelChange


def current_labels() -> Labels:
    """The label files as they are now, scored by the working recipe's settings where those apply."""
    return Labels(histories.history(), workspace().recipe)


def current_score(run: Run) -> Score | None:
    return current_labels().score(run)


def save_label(run: Run, answer: Json, other_recipes: Iterable[Recipe] = ()) -> None:
    """Make `answer` the right answer for the run's input. None removes the label.

    `other_recipes` are the experiment's other variants, which may each have a label file of their own.
    """
    labels, experiment = current_labels(), run.key.experiment if run.key else None
    keys = [labels.key_for(recipe, experiment) for recipe in (run.recipe, *other_recipes)]
    change = LabelChange(
        run_id=run.id,
        files=list(dict.fromkeys(str(key.file) for key in keys)),
        inputs={name: cell for key in keys for name, cell in key.cells_to_label(run.input)[0].items()},
        before=as_data(labels.answer(run)),
    )
    _write(change, answer)
    workspace().labels.record(change)


def undo_label() -> None:
    changes = workspace().labels.changes
    _write(changes[-1], changes[-1].before)
    changes.pop()


def _write(change: LabelChange, answer: Json) -> None:
    for file in change.files:
        write_label(Path(file), change.inputs, answer)
