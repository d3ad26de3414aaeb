"""The filters, the list of runs, and the buttons that export or delete all matching runs."""

from datetime import datetime
from functools import partial

import streamlit as st

from workbench.core.words import count
from workbench.exports.runs import MAX_RUNS, runs_csv, runs_jsonl
from workbench.history.store import Filters, History, RunRow
from workbench.render.markup import badge, duration
from workbench.render.theme import OUTCOME_COLOURS
from workbench.running.records import USABLE
from workbench.running.run_view import shown_outcome
from workbench.scoring.results import Score
from workbench.ui import histories
from workbench.ui.components.cache import memo
from workbench.ui.components.choice import preference
from workbench.ui.components.confirm import Deletion, delete_button
from workbench.ui.components.messages import caption, message
from workbench.ui.components.panels import page_control, toolbar
from workbench.ui.components.picker import item, picker
from workbench.ui.components.session import action, tied
from workbench.ui.labels.dataset import current_labels
from workbench.ui.workspace.history import HistoryState
from workbench.ui.workspace.section import Binding

_PAGE = 50


def choose_filters(store: History, state: HistoryState) -> Filters:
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
    if filters["outcome"] != "wrong":
        return filters
    # Scores are not stored, so the wrong runs are found by scoring every usable one.
    usable: Filters = filters | {"outcome": USABLE}
    labels = current_labels()
    key = usable, histories.version(store, **usable), labels.version(choices["recipe"])
    wrong = memo(
        "wrong-runs",
        key,
        lambda: _wrong(store, [row.id for row in store.search(limit=None, **usable)]),
        "Scoring the runs…",
    )
    return {"id": list(wrong) or ["none"]}  # An empty list would match every run.


def _wrong(store: History, ids: list[str]) -> dict[str, Score]:
    """The scores of those runs whose value is usable but wrong."""
    runs = current_labels().scored_rows(store, {"id": ids or ["none"]})
    scored = zip(runs["id"], runs["outcome"], runs["score"], strict=True)
    return {id: score for id, outcome, score in scored if shown_outcome(outcome, score) == "wrong"}


def choose_run(store: History, state: HistoryState, filters: Filters, total: int) -> str | None:
    if not total:
        message("info", "No run matches.", "The search looks for your exact text, in any letter case.")
        st.button("Clear the filters", on_click=action(state.set_filters, {}))
        return None
    rows = st.container()
    with toolbar():
        caption(f"{count(total, 'run')}, newest first")
        offset = page_control(total, _PAGE, Binding("history.page", state.page, state.go_to_page))
    found = store.search(limit=_PAGE, offset=offset, **filters)
    wrong = _wrong(store, [row.id for row in found])
    items = {row.id: _item(row, wrong.get(row.id)) for row in found}
    if not items:  # They were deleted after they were counted.
        return None
    with rows:
        return picker("Runs", items, state.bind("run_id"), height="max(300px, 100vh - 310px)", keep=True)


def offer_export(store: History, filters: Filters, total: int) -> None:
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


def offer_deletion(store: History, state: HistoryState, filters: Filters, total: int) -> None:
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
        facts += [row.model, duration(row.seconds)]
        facts += [] if row.tokens is None else [count(row.tokens, "token")]
    detail = " · ".join(map(str, facts))
    detail += f" · {wrong.diff}" if wrong else ""
    return item(
        badge("wrong" if wrong else row.outcome), row.input or "(no input)", detail, when(row.started)
    )


def when(moment: datetime) -> str:
    """Local time. The shipped recordings have no date."""
    if not moment.timestamp():
        return "recorded"
    local, now = moment.astimezone(), datetime.now().astimezone()
    if local.date() == now.date():
        return f"{local:%H:%M:%S}"
    return f"{local:%d %b %H:%M}" if local.year == now.year else f"{local:%d %b %Y}"
