"""One input's run at full width: as it happens, then with every stage, or beside its document."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st

from workbench.core.values import dump
from workbench.core.words import count
from workbench.errors import WorkbenchError
from workbench.evaluation.columns import Outputs
from workbench.evaluation.grid import GridRow
from workbench.evaluation.results import Result
from workbench.exports.html import export_html
from workbench.files.folder import short_path
from workbench.recipes.prompt import build_prompt
from workbench.recipes.recipe import Recipe
from workbench.render.diff import diff_html
from workbench.render.markup import (
    MAX_ROWS,
    badge,
    escape,
    fold,
    quiet,
    table,
    visible,
)
from workbench.render.scores import field_value
from workbench.render.theme import OUTCOME_SYMBOLS
from workbench.replaying.samples import pin
from workbench.reviewing.doubt import LIKELY_WRONG, doubts
from workbench.running.jobs import Live
from workbench.running.records import USABLE, Run
from workbench.running.run_view import rejection_view, request_view, run_view, shown_outcome
from workbench.scoring.differences import differences
from workbench.scoring.expected import as_label
from workbench.scoring.results import Score, field_name
from workbench.ui import histories
from workbench.ui.components.copy import copy_button
from workbench.ui.components.messages import caption, message, show_html, toast
from workbench.ui.components.panels import toolbar
from workbench.ui.components.session import action, memo, tied, workspace
from workbench.ui.labels.dataset import current_labels, label_file, save_label, undo_label
from workbench.ui.labels.editor import GridLink, label_editor
from workbench.ui.navigation import ICONS, go_to, open_in_inspect
from workbench.ui.playground.columns import ShownColumn, sent_experiment
from workbench.ui.workspace.inputs import InputRows
from workbench.ui.workspace.section import Binding

_TAIL = 3_000  # How many characters to show from the end of a reply that is arriving.
_OUTCOMES = {
    "valid": "Valid as the model sent it.",
    "repaired": "Fixed in code, with no second request.",
    "retried": "Sent back with its errors, then valid.",
    "fallback": "No valid reply, so the fallback value is used.",
    "failed": "No valid reply, and the recipe has no fallback value.",
}


def show_run(
    inputs: InputRows,
    position: int,
    column: ShownColumn,
    outputs: Outputs,
    live: Live | None,
    *,
    is_sending: bool,
) -> None:
    row = outputs.rows[position]
    results = sorted(row.cells.get(column.title, ()) if row else (), key=lambda each: each.repeat)
    if live or (is_sending and not results):
        # Each in an element of its own, so that new text does not close what the user has opened.
        for html in live_views(live or Live(state="waiting", detail="for its turn"), column.recipe):
            show_html(html)
    elif row and results:
        result = _choose_repeat(results, row.cell(column.title)[0])
        run = memo("run", result.run_id, partial(histories.history().get, str(result.run_id)))
        _actions(run, result.score)
        if workspace().playground.is_reviewing and run.finished:
            label_editor(run, others=row.others(run.id), grid=_link(inputs, position, column, outputs))
        else:
            _attempts(run, result.score, row, outputs.baselines.get(column.title), outputs)
    elif earlier := _run_before_the_edit(inputs, position, column):
        caption("The input has been edited. This is the run of its earlier text.")
        show_html(memo("run-view", earlier.id, partial(run_view, earlier, in_full=True)))
    else:
        show_html(_welcome(workspace().recipe, inputs.rows[position]))


def live_views(live: Live, recipe: Recipe) -> list[str]:
    """A run that is under way: what it is doing, the text beside the value so far, and each rejection."""
    progress = ""
    if live.current_part:
        progress = f'<span class="wb-place">{live.parts_done:,} of {live.part_count:,} parts done</span>'
        live = live.current_part
    title = f"{escape(live.part_name)} · attempt" if live.part_name else "Attempt"
    title += f" {live.attempt}"
    if live.rejections:
        title += f" of {recipe.retry.attempts}"
    why = ""
    if live.rejections:
        reason = live.rejections[-1].trace.summary.removeprefix("Rejected: ")
        why = f"<br>{quiet(f'Attempt {len(live.rejections)} was rejected: {reason}')}"
    status = (
        f'<div class="wb-verdict wb-live wb-{"retried" if why else "repaired"}" role="status">'
        f'<span class="wb-symbol">●</span><p>{title}: {escape(live.activity)}{why}</p>{progress}</div>'
    )
    value = "" if live.value is None else dump(live.value, indent=2)
    panes = "".join(
        f'<div>{quiet(name)}<div class="wb-code"><pre>{visible(text[-_TAIL:])}</pre></div></div>'
        for name, text in (
            ("The reply as it arrives", live.text),
            ("The value so far, not yet checked", value),
        )
    )
    entries = [
        rejection_view(number, trace, feedback) for number, (trace, feedback) in enumerate(live.rejections, 1)
    ]
    return [status, f'<div class="wb-streams">{panes}</div>', *entries]


def _run_before_the_edit(inputs: InputRows, position: int, column: ShownColumn) -> Run | None:
    sheet, experiment = workspace().sheet, sent_experiment(column.sent)
    is_typed = sheet.inputs and any(
        each.id == inputs.ids[position] and each.texts for each in sheet.inputs.own
    )
    if not (is_typed and column.sent and experiment and len(experiment.rows) == len(inputs.rows)):
        return None
    for key, id in histories.history().finished_runs(experiment.id).items():
        if (key.variant, key.row) == (column.sent.variant, position):
            return memo("run", id, partial(histories.history().get, id))
    return None


def _choose_repeat(results: Sequence[Result], worst: Result) -> Result:
    if len(results) == 1:
        return worst
    sheet, by_repeat = workspace().sheet, {each.repeat: each for each in results}
    outcomes = {repeat: shown_outcome(each.outcome, each.score) for repeat, each in by_repeat.items()}
    chosen = sheet.chosen_repeat if sheet.chosen_repeat in by_repeat else results[0].repeat
    st.pills(
        "Runs",
        list(by_repeat),
        format_func=lambda repeat: f"{repeat + 1} {OUTCOME_SYMBOLS[outcomes[repeat]]} {outcomes[repeat]}",
        required=True,
        wrap=True,
        size="small",
        label_visibility="collapsed",
        **tied(Binding(f"repeat-{hash(tuple(outcomes.items())):x}", chosen, sheet.bind("chosen_repeat").set)),
    )
    return by_repeat[chosen or 0]


def _actions(run: Run, score: Score | None) -> None:
    page, has_value = workspace().playground, run.outcome in (*USABLE, "fallback")
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="pg-actions"):
        view = Binding(
            "run-view",
            "Review" if page.is_reviewing else "Attempts",
            lambda name: page.bind("is_reviewing").set(name == "Review"),
        )
        st.segmented_control(
            "View", ["Attempts", "Review"], required=True, label_visibility="collapsed", **tied(view)
        )
        if run.finished and not page.is_reviewing:
            _offer_label(run, score)
        st.space("stretch")
        traces = {f"Attempt {n}: {each.trace.outcome}": each.trace for n, each in enumerate(run.attempts, 1)}
        replies = {name: (trace.text, trace.finish_reason) for name, trace in traces.items()}
        if run.unfinished and (stopped := run.unfinished[-1].reply).text:
            replies["The unfinished reply"] = stopped.text, stopped.finish_reason
        if chosen := _one_of("Inspect", list(replies), ":material/frame_inspect:", run.id):
            open_in_inspect(*replies[chosen], recipe=run.recipe, input=run.input)
        if chosen := _one_of("Save as sample", list(traces), ":material/push_pin:", run.id):
            pin(traces[chosen], run.recipe, input=run.input)
            toast("Saved as a sample. Inspect lists it.")
        st.download_button(
            "HTML",
            partial(export_html, run, labels=current_labels()),
            f"run-{run.id[:8]}.html",
            "text/html",
            key="pg-icon-html",
            help="Download this run as an HTML file",
            on_click="ignore",
            icon=":material/download:",
        )
        copy_button("Copy value", dump(run.value, indent=2) if has_value else None, key="copy")


def _one_of(label: str, options: list[str], icon: str, run_id: str) -> str | None:
    """A button if there is one option, and a menu if there are several. Returns the option clicked."""
    key = f"{label}-{run_id}" if label == "Inspect" else f"pg-icon-pin-{run_id}"
    if len(options) > 1:
        return st.menu_button(label, options, icon=icon, key=key, help=label)
    return options[0] if st.button(label, icon=icon, key=key, help=label, disabled=not options) else None


def _offer_label(run: Run, score: Score | None) -> None:
    changes = workspace().labels.changes
    if run.outcome in USABLE and not (score and score.right):
        st.button(
            "Accept instead" if score else "Accept as right",
            key=f"accept-{run.id}",
            icon=":material/check:",
            help="Saves this value as the input's right answer.",
            on_click=action(save_label, run, as_label(run.value, run.recipe.json_schema)),
        )
    elif changes and changes[-1].run_id == run.id:
        # The text comes first, so that a double click on Accept does not take the label back.
        st.caption(
            "Saved as the right answer.", width="content", help=short_path(label_file(current_labels(), run))
        )
        st.button("Undo the label", key=f"undo-label-{run.id}", type="tertiary", on_click=action(undo_label))


def _attempts(run: Run, score: Score | None, row: GridRow, baseline: str | None, outputs: Outputs) -> None:
    if error := current_labels().key_of(run).error:
        message("warning", error)

    def html() -> str:
        earlier = next(iter(row.cell(baseline or "")), None)
        findings = _doubts(run, row) if score is None and run.outcome in USABLE else ""
        if earlier and baseline and earlier.outcome in USABLE and run.outcome in USABLE:
            findings = _beside(run, earlier, baseline) + findings
        return run_view(run, score, in_full=True, findings=findings)

    show_html(memo("run-view", (run.id, outputs), html))
    has_rejection = not run.scripted and any(not attempt.trace.ok for attempt in run.attempts)
    with toolbar():
        if has_rejection and st.button(
            "See common errors on Failures", icon=ICONS["failures"], type="tertiary"
        ):
            go_to("failures")


def _beside(run: Run, earlier: Result, title: str) -> str:
    if not (found := list(differences(earlier.value, run.value))):
        return ""
    html = diff_html(dump(earlier.value, indent=2), dump(run.value, indent=2), (title, "this run"))
    return fold(f"{count(len(found), 'difference')} from {title}", html, is_open=True)


def _doubts(run: Run, row: GridRow) -> str:
    source = current_labels().key_of(run).inputs_of(run.input)
    found = doubts(run.value, source=source, others=row.others(run.id), schema=run.recipe.json_schema)
    likely = sorted((each for each in found if each.score >= LIKELY_WRONG), key=lambda each: -each.score)
    if not likely or run.scripted:  # A scripted reply ignores the input, so doubts would say nothing.
        return ""
    rows = [
        (escape(field_name(each.path)), field_value(each.value), quiet(" ".join(each.reasons[:2])))
        for each in likely[:MAX_ROWS]
    ]
    names = ", ".join(field_name(each.path) for each in likely[:5])
    return fold(
        count(len(likely), "doubtful field"), table(("Field", "Value", "Why"), rows, len(likely)), aside=names
    )


def _link(inputs: InputRows, position: int, column: ShownColumn, outputs: Outputs) -> GridLink:
    """Lets the keys of the review step through the inputs and the columns."""
    sheet, titles = workspace().sheet, [each.name for each in outputs.report.variants]
    places = {
        str(run.run_id): (id, title)
        for id, row in zip(inputs.ids, outputs.rows, strict=True)
        for title, run in (row.runs if row else ())
    }

    def move(direction: str) -> None:
        step = 1 if direction in ("right", "next") else -1
        if direction in ("left", "right"):
            sheet.choose(inputs.ids[position], titles[(titles.index(column.title) + step) % len(titles)])
        elif 0 <= position + step < len(inputs.ids):
            sheet.choose(inputs.ids[position + step], sheet.chosen_column)

    return GridLink(
        move=move,
        open_run=lambda id: sheet.choose(*places[id]),
        run_ids=places,
        recipes=[each.recipe for each in outputs.report.variants],
    )


def _welcome(recipe: Recipe, row: Mapping[str, Any]) -> str:
    absent = "failed" if recipe.fallback else "fallback"
    tiles = "".join(
        f"<div>{badge(name)}<p>{quiet(text)}</p></div>" for name, text in _OUTCOMES.items() if name != absent
    )
    prompt, reading = None, ""
    with suppress(WorkbenchError):  # The advice above says why it cannot be built.
        prompt = build_prompt(recipe, row)
    if prompt and (messages := [message for message in prompt.messages if message["content"]]):
        hint = f"on the route {prompt.route}" if prompt.route else "it follows your edits"
        reading = fold("What the model will read", request_view(messages), aside=hint)
    return (
        '<div class="wb-stack"><h2>Press Send to try the prompt on the input</h2>'
        "<p>Each run ends in one of these ways, and you can open it to see why.</p>"
        f'<div class="pg-tiles">{tiles}</div>{reading}</div>'
    )
