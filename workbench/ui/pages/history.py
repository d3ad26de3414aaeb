"""History: search every run, and open one in Inspect or the Playground."""

from functools import partial

import streamlit as st

from workbench.core.messages import Reply
from workbench.core.values import dump, shorten
from workbench.core.words import count
from workbench.examples import example_history
from workbench.exports.html import export_html
from workbench.exports.runs import MAX_RUNS, runs_csv, runs_jsonl
from workbench.history.store import Filters, History, RunRow
from workbench.pipeline.trace import Trace
from workbench.recipes.input_key import InputReader
from workbench.recipes.versions import shown_yaml
from workbench.render.grid import input_name
from workbench.render.markup import badge, code, duration, fold, when
from workbench.render.theme import OUTCOME_COLOURS
from workbench.running.records import USABLE, Run
from workbench.running.run_view import run_view
from workbench.scoring.results import Score
from workbench.traffic.to_recipe import restore_run
from workbench.ui import histories
from workbench.ui.components.choice import preference
from workbench.ui.components.confirm import Deletion, delete_button
from workbench.ui.components.messages import caption, heading, message, plain, show_html, toast
from workbench.ui.components.panels import page_control, toolbar
from workbench.ui.components.picker import item, picker
from workbench.ui.components.session import action, memo, tied, workspace
from workbench.ui.labels.dataset import current_labels
from workbench.ui.labels.editor import label_editor
from workbench.ui.navigation import go_to, open_in_inspect, open_in_playground
from workbench.ui.workspace.history import HistoryState
from workbench.ui.workspace.section import Binding

_PAGE = 50


def show() -> None:
    heading("History", "Every run from the app, the commands and the proxy, with its replies and traces.")
    is_own = histories.history().count() > 0
    if not is_own:
        with toolbar():
            message(
                "info",
                "You have no runs yet, so these are the recordings that ship with the app.",
                "Unedited replies of SmolLM2, a small real model.",
            )
            if st.button("Send your first", type="primary", icon=":material/play_circle:"):
                go_to("playground")
    store, state = histories.history() if is_own else example_history(), workspace().history
    state.show_store(is_own=is_own)
    with toolbar():
        filters = _choose_filters(store, state)
        total = store.count(**filters)
        _offer_export(store, filters, total)
        if is_own:
            _offer_deletion(store, state, filters, total)
    left, right = st.columns([4, 6], gap="medium")
    with left:
        chosen = _choose_run(store, state, filters, total)
    if chosen:
        with right:
            _show_detail(store, state, chosen, can_delete=is_own)


def _choose_filters(store: History, state: HistoryState) -> Filters:
    text = st.text_input(
        "Search",
        type="search",
        live=True,
        placeholder="Search inputs, replies and errors",
        icon=":material/search:",
        label_visibility="collapsed",
        **tied(state.bind_filter("text")),
    )
    choices = store.choices()
    choices["outcome"].append("wrong")
    choices["outcome"].sort(key=list(OUTCOME_COLOURS).index)

    def one_of(name: str, width: int) -> str:
        binding = state.bind_filter(name)
        # The chosen value stays on offer after its last run is deleted, so the filter never widens unasked.
        options = {value: value for value in [*choices[name], binding.value] if value}
        return preference(name.title(), {"": f"Any {name}"} | options, binding, width=width)

    filters: Filters = {
        "text": (text or "").strip(),
        "outcome": one_of("outcome", 145),
        "recipe": one_of("recipe", 170),
        "model": one_of("model", 210),
    }
    if filters["outcome"] not in ("wrong", *USABLE):
        return filters
    # Scores are not stored, so the wrong runs are found by scoring every usable one.
    lists_wrong = filters["outcome"] == "wrong"
    usable: Filters = filters | {"outcome": USABLE} if lists_wrong else filters
    labels = current_labels()
    key = usable, histories.version(store), labels.version(choices["recipe"])

    def narrow() -> Filters:
        rows = store.search(limit=None, **usable)
        wrong = _wrong(store, rows)
        if not wrong and not lists_wrong:
            return filters
        listed = list(wrong) if lists_wrong else [row.id for row in rows if row.id not in wrong]
        return {"id": listed or ["none"]}  # An empty list would match every run.

    return memo("wrong-runs", key, narrow, "Scoring the runs…")


def _wrong(store: History, rows: list[RunRow]) -> dict[str, Score]:
    """The scores of those runs whose value is usable but wrong."""
    scores = current_labels().scores(store, [row.id for row in rows if row.outcome in USABLE])
    return {id: score for id, score in scores.items() if score.right is False}


def _choose_run(store: History, state: HistoryState, filters: Filters, total: int) -> str | None:
    if not total:
        message("info", "No run matches.", "The search looks for your exact text, in any letter case.")
        st.button("Clear the filters", on_click=action(state.set_filters, {}))
        return None
    rows = st.container()
    with toolbar():
        caption(f"{count(total, 'run')}, newest first")
        offset = page_control(total, _PAGE, Binding("history.page", state.page, state.go_to_page))
    found = store.search(limit=_PAGE, offset=offset, **filters)
    wrong = _wrong(store, found)
    inputs = store.previews([row.id for row in found])
    items = {row.id: _item(row._replace(input=inputs.get(row.id, "")), wrong.get(row.id)) for row in found}
    if not items:  # They were deleted after they were counted.
        return None
    with rows:
        return picker("Runs", items, state.bind("run_id"), height="max(300px, 100vh - 245px)", keep=True)


def _offer_export(store: History, filters: Filters, total: int) -> None:
    with st.popover("Export", icon=":material/download:", disabled=not total), st.container(width=280):
        if total > MAX_RUNS:
            caption(f"The newest {MAX_RUNS:,} of the {total:,} runs listed. Filter to reach the others.")
        else:
            caption(f"The {count(total, 'run')} listed.")
        for label, write, name, kind in (
            ("CSV, for a spreadsheet", runs_csv, "runs.csv", "text/csv"),
            ("JSON Lines, with every attempt", runs_jsonl, "runs.jsonl", "application/jsonl"),
        ):
            data = partial(write, store, current_labels(), **filters)
            st.download_button(label, data, name, kind, on_click="ignore", width="stretch")


def _offer_deletion(store: History, state: HistoryState, filters: Filters, total: int) -> None:
    is_filtered = any(filters.values())

    def plan() -> Deletion:
        # The ids are read now, so a run that ends while the question is open is not deleted.
        ids = [row.id for row in store.search(limit=None, **filters)]
        what = f"the {count(len(ids), 'run')} {'listed' if is_filtered else 'in the history'}"
        return what, partial(delete, ids)

    def delete(ids: list[str]) -> None:
        store.delete(ids)
        state.go_to_page(1)

    label = "Delete these" if is_filtered else "Delete all"
    delete_button(label, f"runs-{hash(tuple(state.filters.items())):x}", plan, disabled=not total)


def _item(row: RunRow, wrong: Score | None) -> str:
    facts = [row.recipe, *([row.variant] if row.variant not in (None, row.recipe) else [])]
    if row.scripted:
        facts.append("scripted")
    else:
        facts += [] if (row.variant or "").endswith(f": {row.model}") else [row.model]
        facts.append(duration(row.seconds))
        facts += [] if row.tokens is None else [count(row.tokens, "token")]
    detail = " · ".join(map(str, facts))
    detail += f" · {wrong.diff}" if wrong else ""
    return item(
        badge("wrong" if wrong else row.outcome), row.input or "(no input)", detail, when(row.started)
    )


def _show_detail(store: History, state: HistoryState, run_id: str, *, can_delete: bool) -> None:
    """Every button's key holds the run's id, so a click acts on the run that was on screen or on none."""
    if not store.count(id=run_id):
        message("info", "The run that was open has been deleted.", "Choose another one from the list.")
        return
    run = store.get(run_id)
    name, labels = _run_name(run), current_labels()
    with toolbar():
        _offer_inspect(run)
        hint = plain(f"Open the recipe and input of {name} in the Playground")
        if st.button("Restore recipe", key=f"restore-{run.id}", icon=":material/play_circle:", help=hint):
            restored = restore_run(run)
            toast(" ".join([f"Restored the recipe and input of {name}.", *restored.differences]))
            open_in_playground(restored.recipe, restored.row)
        page = partial(export_html, run, labels=labels)
        st.download_button(
            "HTML", page, "run.html", "text/html", on_click="ignore", icon=":material/download:"
        )
        if can_delete:
            delete_button("Delete run", run.id, lambda: (name, partial(_delete, store, state, run.id)))
    label_editor(run)
    parts = (
        run_view(run, labels.score(run), with_diff=False),
        fold("Input row", code(dump(dict(run.input), indent=2), is_json=True), is_open=not run.finished),
        fold("Recipe", code(shown_yaml(run.recipe)), aside=f"{run.recipe.name}, as it was for this run"),
    )
    show_html(f'<div class="wb-stack">{"".join(parts)}</div>')


def _run_name(run: Run) -> str:
    asked = shorten(input_name(InputReader(run.recipe).cells(run.input)), 60)
    return f'the {run.outcome} run of {run.recipe.name} on "{asked}" ({when(run.started)})'


def _delete(store: History, state: HistoryState, run_id: str) -> None:
    store.delete(run_id)
    state.run_id = None


def _offer_inspect(run: Run) -> None:
    replies: dict[str, Trace | Reply] = {
        f"Attempt {n}: {each.trace.outcome}": each.trace for n, each in enumerate(run.attempts, 1)
    }
    if run.unfinished and run.unfinished[-1].reply.text:
        replies["The reply that was not checked"] = run.unfinished[-1].reply
    label, icon = "Open in Inspect", ":material/frame_inspect:"
    if len(replies) > 1:
        chosen = st.menu_button(label, list(replies), key=f"inspect-{run.id}", icon=icon)
    else:
        is_clicked = st.button(label, key=f"inspect-{run.id}", icon=icon, disabled=not replies)
        chosen = next(iter(replies)) if is_clicked else None
    if chosen:
        reply = replies[chosen]
        open_in_inspect(reply.text, reply.finish_reason, recipe=run.recipe, input=run.input)
