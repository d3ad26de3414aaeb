"""Read and write right answers for this tab."""

from collections.abc import Iterable
from pathlib import Path

from workbench.calibration.queue import label_from_queue, queue_answer
from workbench.core.label_columns import without_labels
from workbench.core.values import Json
from workbench.files.labels import write_label
from workbench.history.labels import Labels
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import lineage
from workbench.running.records import Run
from workbench.scoring.expected import from_paths, to_paths
from workbench.ui import histories
from workbench.ui.components.session import workspace
from workbench.ui.workspace.labels import LabelChange


def current_labels() -> Labels:
    """The label files as they are now, scored by the working recipe's settings where those apply."""
    return Labels(histories.history(), workspace().recipe)


def save_label(run: Run, answer: Json, other_recipes: Iterable[Recipe] = ()) -> None:
    """Make `answer` the right answer for the run's input. None removes the label.

    `other_recipes` are the experiment's other variants, which may each have a label file of their own.
    """
    labels, recipes = current_labels(), [run.recipe, *other_recipes]
    if lineage(run.recipe) in workspace().labels.names.get(workspace().draft.id, ())[:-1]:
        recipes.append(workspace().recipe)  # The run is from before the working recipe was renamed.
    sent = labels.sent_label(run)
    keys = [labels.key_for(recipe, sent.experiment) for recipe in recipes]
    spellings = [key.cells_to_label(without_labels(run.input), sent.answer) for key in keys]
    before = labels.answer(run)
    change = LabelChange(
        run_id=run.id,
        files=list(dict.fromkeys(str(key.file) for key in keys)),
        inputs={name: cell for first, *_ in spellings for name, cell in first.items()},
        other_spellings=spellings[0][1:],
        before_by_path=to_paths(before),
    )
    if answer is None:
        _write(change, before)  # A label that came with an upload has no row yet that could be emptied.
    _write(change, answer)
    workspace().labels.record(change)


def save_queue_label(run: Run, answer: Json) -> None:
    change = LabelChange(run_id=run.id, is_from_queue=True, before_by_path=to_paths(queue_answer(run)))
    label_from_queue(run, answer)
    workspace().labels.record(change)


def undo_label() -> None:
    changes = workspace().labels.changes
    last = changes[-1]
    before = last.before if last.before_by_path is None else from_paths(last.before_by_path)
    if last.is_from_queue:
        label_from_queue(histories.history().get(last.run_id), before)
    else:
        _write(last, before)
    changes.pop()


def _write(change: LabelChange, answer: Json) -> None:
    for file in change.files:
        for cells in (change.inputs, *change.other_spellings):
            write_label(Path(file), cells, answer)
