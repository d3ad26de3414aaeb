"""The label editor: a run's input beside its fields, where the value is accepted or corrected."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from workbench.core.attachments import as_written
from workbench.core.grounding import input_text
from workbench.core.label_columns import SomeFields
from workbench.core.values import Json, dump
from workbench.errors import InputError, WorkbenchError
from workbench.files.folder import short_path
from workbench.recipes.recipe import Recipe
from workbench.render.thumbnail import thumbnails
from workbench.running.records import USABLE, Run
from workbench.scoring.corrections import check_answer, corrected, form_fields
from workbench.scoring.doubt import doubts
from workbench.scoring.expected import as_label, filled_in
from workbench.ui.components.session import action, memory, widget_value, workspace
from workbench.ui.labels.dataset import current_labels, save_label, undo_label
from workbench.ui.labels.form import form_html

_HERE = Path(__file__).parent
_editor = st.components.v2.component(
    "label_editor",
    html='<div class="wb"><div class="wb-labeller" tabindex="0" role="group"></div></div>',
    css=(_HERE / "editor.css").read_text(encoding="utf-8"),
    js=(_HERE / "editor.js").read_text(encoding="utf-8"),
    isolate_styles=False,  # It uses the page's `wb` classes.
)


@dataclass(frozen=True, kw_only=True)
class GridLink:
    """What the editor needs in order to step through the grid."""

    move: Callable[[str], object]  # Takes "next", "previous", "left" or "right".
    open_run: Callable[[str], object]
    run_ids: Collection[str]
    recipes: Sequence[Recipe]
    opening: int  # Changes each time that a cell is opened, so that abandoned corrections do not come back.


def label_editor(
    run: Run, *, others: Sequence[Json] = (), show_input: bool = True, grid: GridLink | None = None
) -> None:
    """`others` are the values that other runs gave for this input. Draw at most one editor on a page."""
    if not (run.finished or grid):
        return
    labels, schema = current_labels(), run.recipe.json_schema
    key, answer = labels.key_of(run), labels.answer(run)
    score = key.score(run.outcome, run.value, answer)
    has_value, inputs = run.outcome in USABLE, key.inputs_of(run.input)
    value = run.value if has_value else None
    fields = form_fields(value, score, schema)
    accepted = as_label(value, schema)
    start = answer
    if start is None:  # With no value to start from, only the fields that are typed become labels.
        start = SomeFields() if accepted is None else accepted
    changes = workspace().labels.changes
    can_undo = bool(changes) and changes[-1].run_id in (grid.run_ids if grid else {run.id})

    def save(new: Json) -> None:
        save_label(run, new, grid.recipes if grid else ())

    def handle(event: dict[str, Any]) -> None:
        do = event["do"]
        if do == "undo" and can_undo:
            undone = changes[-1].run_id
            undo_label()
            if grid:
                grid.open_run(undone)
        elif do == "remove":
            save(None)
        elif do == "json":
            save(check_answer(_parse(event["text"]), schema))
        elif do == "correct":
            save(corrected(start, fields, {int(n): text for n, text in event["texts"].items()}, schema))
        elif do == "accept" and not (score and score.right):  # A label that it already matches is kept.
            if accepted is None:
                raise InputError("This run has no value to accept. Type the right answer instead.")
            save(accepted)
        if grid and do not in ("undo", "remove"):
            grid.move("next" if do in ("accept", "correct", "json") else do)

    def on_event() -> None:
        event, error = widget_value("label-editor")["event"], ""
        try:
            if event["run"] == run.id:  # Otherwise it was meant for a run that is no longer on screen.
                handle(event)
        except WorkbenchError as failure:
            error = str(failure)
        memory()["label-event"] = {"id": event["id"], "run": event["run"], "error": error}

    last = memory().get("label-event", {})
    html = form_html(
        source=input_text(as_written(inputs)) if show_input else None,
        images=thumbnails(inputs, 360),
        fields=fields,
        score=score,
        found=doubts(value, source=inputs, others=others, schema=schema) if has_value else [],
        answer_json=dump(filled_in(start, accepted), indent=2),
        file=short_path(key.file),
        can_accept=accepted is not None,
        can_undo=can_undo,
        can_move=grid is not None,
    )
    error = last["error"] if last.get("run") == run.id else ""
    data = {"label": "Right answer", "run": run.id, "html": html, "handled": last.get("id")}
    data["draft"] = f"{grid.opening if grid else ''} {run.id}"
    _editor(
        key="label-editor",
        data=data | {"error": error or key.error or "", "takesFocus": grid is not None},
        on_event_change=action(on_event),
    )


def _parse(text: str) -> Json:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise InputError(f"Not saved, because the text is not JSON: {error}.") from None
