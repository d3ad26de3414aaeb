"""The review view: a run's document beside its value, which is accepted or corrected there."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from workbench.core.values import Json, Location, dump
from workbench.errors import InputError, WorkbenchError
from workbench.evaluation.results import InvalidReply
from workbench.files.folder import short_path
from workbench.history.labels import AnswerKey
from workbench.recipes.recipe import Recipe
from workbench.reviewing.doubt import LIKELY_WRONG, Doubt, doubts
from workbench.running.records import USABLE, Run
from workbench.scoring.corrections import AnswerForm, check_answer
from workbench.scoring.expected import as_label, to_paths
from workbench.ui.components.session import action, fragment, memo, memory, widget_value, workspace
from workbench.ui.labels.dataset import current_labels, label_file, save_label, undo_label
from workbench.ui.labels.document import DocumentView
from workbench.ui.labels.form import FormView

_HERE = Path(__file__).parent
_editor = st.components.v2.component(
    "label_editor",
    html='<div class="wb"><div class="wb-labeller" tabindex="0" role="group"></div></div>',
    css=(_HERE / "editor.css").read_text(encoding="utf-8"),
    js=(_HERE / "editor.js").read_text(encoding="utf-8"),
    isolate_styles=False,  # It uses the page's `wb` classes.
)
_pictures = st.components.v2.component(
    "page_pictures", js=(_HERE / "pictures.js").read_text(encoding="utf-8")
)
_MOVES = (("previous", "Previous", "↑"), ("next", "Next", "↓"))


@dataclass(frozen=True, kw_only=True)
class GridLink:
    """What the view needs in order to step through a grid, or through the review queue."""

    move: Callable[[str], object]  # Takes "next", "previous", "left" or "right".
    open_run: Callable[[str], object]
    run_ids: Collection[str]
    recipes: Sequence[Recipe] = ()
    is_queue: bool = False  # Its labels go to a file of their own.


class _ReviewScreen(NamedTuple):
    form: AnswerForm
    document: DocumentView
    accepted: Json  # The label that accepting saves. None if the model gave no value.
    is_right: bool
    html: str
    version: str  # Of the form. What was typed in another does not fit this one.


def label_editor(run: Run, *, others: Sequence[Json] = (), grid: GridLink | None = None) -> None:
    """`others` are the values that other runs gave for this input. Draw at most one editor on a page."""
    if not (run.finished or grid):
        return
    labels, schema, is_queue = current_labels(), run.recipe.json_schema, bool(grid and grid.is_queue)
    key, answer = labels.key_of(run), labels.answer(run)
    identity = run.id, dump(to_paths(answer)), others, is_queue, labels.version([])
    with st.container():  # So that a spinner does not move the editor.
        review = memo("review", identity, lambda: _review(run, key, answer, others, is_queue=is_queue))
    changes = workspace().labels.changes
    can_undo = bool(changes) and changes[-1].run_id in (grid.run_ids if grid else {run.id})

    def save(new: Json) -> None:
        save_label(run, new, grid.recipes if grid else (), is_queue=is_queue)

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
            save(review.form.corrected(_by_location(event["texts"]), _by_location(event.get("rows", {}))))
        elif do == "accept" and is_queue and answer is not None:
            save(answer)  # The label on screen is from another page. With this, it leaves the queue.
        elif do == "accept" and not review.is_right:  # A label that it already matches is kept.
            if review.accepted is None:
                raise InputError("This run has no value to accept. Type the right answer instead.")
            save(review.accepted if run.outcome in USABLE else check_answer(review.accepted, schema))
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
    data = {
        "label": "Right answer",
        "run": run.id,
        "draft": f"{run.id} {review.version}",
        "html": review.html,
        "buttons": _buttons(review, is_labelled=answer is not None, can_undo=can_undo, grid=grid),
        "file": short_path(label_file(labels, run, is_queue=is_queue)),
        "handled": last.get("id"),
        "error": (last["error"] if last.get("run") == run.id else "") or key.error or "",
        "takesFocus": grid is not None,
    }
    _editor(key="label-editor", data=data, on_event_change=action(on_event))
    if review.document.pictures:
        _send_pictures(run.id, review.document)


@fragment()
def _send_pictures(run_id: str, document: DocumentView) -> None:
    """Only the pages in sight are drawn, and scrolling to others reruns nothing else."""
    asked = (widget_value("page-pictures") or {}).get("wanted") or {}
    wanted = asked["pages"] if asked.get("run") == run_id else document.pictures[:1]
    pages = {page: document.picture_html(page) for page in document.pictures if page in wanted}
    _pictures(key="page-pictures", data={"run": run_id, "pages": pages}, on_wanted_change=lambda: None)


def _review(
    run: Run, key: AnswerKey, answer: Json, others: Sequence[Json], *, is_queue: bool
) -> _ReviewScreen:
    schema, inputs, value = run.recipe.json_schema, key.inputs_of(run.input), run.value
    found: list[Doubt] = []
    if run.outcome not in USABLE:
        # A rejected reply is mostly right, so it is quicker to correct than retype.
        value, reason, _ = InvalidReply.of_run(run) or InvalidReply(None)
        value = value if isinstance(value, dict | list) else None
        reasons = ("The model gave no valid value.", reason)
        found = [Doubt(location=(), value=value, score=1.0, reasons=reasons, span=None)]
    elif is_queue:
        found = run.doubts
    else:
        found = doubts(value, source=inputs, others=others, schema=schema)
        found = sorted((each for each in found if each.score >= LIKELY_WRONG), key=lambda each: -each.score)
    score = key.score("valid", value, answer)
    form = AnswerForm(value, answer, schema, key.scorer)
    document = DocumentView(inputs, {field.location: field.answer for field in form.fields})
    fields = FormView(form, score=score, doubts=found, places=document.places, schema=schema)
    title = "The model's answer" if answer is None and value is not None else "The right answer"
    html = (
        f'<div class="wb-source" role="region" aria-label="Document">{document.html()}</div>'
        f'<div class="wb-answer"><p class="wb-page-name">{title}</p>{fields.html()}</div>'
    )
    version = sha256(dump([[field.location, field.text] for field in form.fields]).encode()).hexdigest()[:12]
    return _ReviewScreen(form, document, as_label(value, schema), bool(score and score.right), html, version)


def _buttons(review: _ReviewScreen, *, is_labelled: bool, can_undo: bool, grid: GridLink | None) -> str:
    buttons = []
    if is_labelled and grid and grid.is_queue:
        buttons.append(_button("accept", "Keep this label", "A", is_primary=True))
    elif review.accepted is not None and not review.is_right:
        accept = "Use the model's value" if is_labelled else "Accept"
        buttons.append(_button("accept", accept, "A", is_primary=not is_labelled))
    buttons += [
        _button("save", "Save", "Enter", is_primary=True),
        _button("discard", "Discard changes"),
        _button("edit", "Correct", "E"),
        _button("toggle", "JSON"),
    ]
    if is_labelled and not (grid and grid.is_queue):
        buttons.append(_button("remove", "Remove the label"))
    if can_undo:
        buttons.append(_button("undo", "Undo", "Z"))
    if grid:
        moves = [*_MOVES, ("right", "Next variant", "→")] if len(grid.recipes) > 1 else _MOVES
        buttons.append(f'<span class="wb-label-moves">{"".join(_button(*move) for move in moves)}</span>')
    return "".join(buttons)


def _button(do: str, label: str, key: str = "", *, is_primary: bool = False) -> str:
    hint = f"<kbd>{key}</kbd>" if key else ""
    primary = " data-primary" if is_primary else ""
    return f'<button type="button" data-do="{do}"{primary}>{label}{hint}</button>'


def _by_location(changes: dict[str, Any]) -> dict[Location, Any]:
    return {tuple(json.loads(location)): change for location, change in changes.items()}


def _parse(text: str) -> Json:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise InputError(f"Not saved, because the text is not JSON: {error}.") from None
