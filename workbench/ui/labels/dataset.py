"""Read and write right answers for this tab."""

from collections.abc import Iterable
from pathlib import Path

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


def save_label(
    run: Run, answer: Json, other_recipes: Iterable[Recipe] = (), *, is_queue: bool = False
) -> None:
    """Make `answer` the right answer for the run's input, wherever that is kept. None removes the label.

    `other_recipes` are the experiment's other variants, which may each have a label file of their own.
    A label that began in the review queue stays in its file, so that correcting it does not make it count.
    """
    labels, recipes = current_labels(), [run.recipe, *other_recipes]
    if lineage(run.recipe) in workspace().labels.names.get(workspace().draft.id, ())[:-1]:
        recipes.append(workspace().recipe)  # The run is from before the working recipe was renamed.
    sent, before = labels.sent_label(run), labels.answer_outside_queue(run)
    keys = [labels.key_for(recipe, sent.experiment) for recipe in recipes]
    change = LabelChange(run_id=run.id, before_by_path=to_paths(before))
    if is_queue or any(key.is_in_queue_file(run.input) for key in keys):
        change.queue_rows = {str(key.queue_file): key.cells_in_queue(run) for key in keys}
        earlier = (key.queue_answer(run.input) for key in keys)
        change.queue_before_by_path = to_paths(next((each for each in earlier if each is not None), None))
    if before is not None or not change.queue_rows:
        spellings = [key.cells_to_label(without_labels(run.input), sent.answer) for key in keys]
        change.files = list(dict.fromkeys(str(key.file) for key in keys))
        change.inputs = {name: cell for first, *_ in spellings for name, cell in first.items()}
        change.other_spellings = spellings[0][1:]
    if answer is None:
        _write(change, before)  # A label that came with an upload has no row yet that could be emptied.
    _write(change, answer)
    _write_to_queue(change, answer)
    workspace().labels.record(change)


def label_file(labels: Labels, run: Run, *, is_queue: bool = False) -> Path:
    """Where `save_label` puts the run's right answer."""
    key = labels.key_of(run)
    if (is_queue or key.is_in_queue_file(run.input)) and labels.answer_outside_queue(run) is None:
        return key.queue_file
    return key.file


def undo_label() -> None:
    changes = workspace().labels.changes
    last = changes[-1]
    _write(last, last.before if last.before_by_path is None else from_paths(last.before_by_path))
    _write_to_queue(last, from_paths(last.queue_before_by_path))
    changes.pop()


def _write_to_queue(change: LabelChange, answer: Json) -> None:
    for file, cells in change.queue_rows.items():
        write_label(Path(file), cells, answer)


def _write(change: LabelChange, answer: Json) -> None:
    for file in change.files:
        for cells in (change.inputs, *change.other_spellings):
            write_label(Path(file), cells, answer)
