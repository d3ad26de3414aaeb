"""The filters, the list of runs, and what can be done with all that match."""

from datetime import datetime
from functools import partial
from math import ceil

import streamlit as st

from workbench.analysis.export_runs import MAX_RUNS, runs_csv, runs_jsonl
from workbench.core.words import count
from workbench.history.store import Filters, History, RunRow
from workbench.render.markup import badge, duration
from workbench.render.theme import OUTCOME_COLOURS
from workbench.ui import state
from workbench.ui.components.choice import choice
from workbench.ui.components.confirm import confirm_deletion
from workbench.ui.components.messages import caption, message
from workbench.ui.components.picker import item, picker

_PAGE = 50


def choose_filters(store: History) -> Filters:
    text = st.text_input(
        "Search",
        type="search",
        live=True,
        placeholder="Search inputs, replies and errors",
        icon=":material/search:",
        label_visibility="collapsed",
        **state.kept("history.text", ""),
    )
    choices = store.choices()
    choices["outcome"].sort(key=list(OUTCOME_COLOURS).index)

    def one_of(name: str, width: int) -> str:
        options = {"": f"Any {name}"} | {value: value for value in choices[name]}
        return choice(
            name.title(), options, state.binding(f"history.{name}"), label_visibility="collapsed", width=width
        )

    return {
        "text": (text or "").strip(),
        "outcome": one_of("outcome", 145),
        "recipe": one_of("recipe", 170),
        "model": one_of("model", 210),
    }


def choose_run(store: History, filters: Filters, total: int) -> str | None:
    if not total:
        message("info", "No run matches.", "The search is literal, in any letter case.")
        st.button("Clear the filters", on_click=state.forget_drafts, args=("history.",))
        return None
    rows, page = st.container(), 1
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        caption(f"{count(total, 'run')}, newest first")
        if total > _PAGE:
            key = f"history-page-{hash(tuple(filters.items())):x}"  # Other filters start at the top.
            page = st.pagination(ceil(total / _PAGE), width=320, key=key, persist_state="session")
    found = store.search(limit=_PAGE, offset=(page - 1) * _PAGE, **filters)
    with rows:
        items = {row.id: _item(row) for row in found}
        return (
            picker("Runs", items, state.binding("history.run"), height="max(300px, 100vh - 310px)")
            if items
            else None
        )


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
            data = partial(write, store, **filters)
            st.download_button(label, data, name, kind, on_click="ignore", width="stretch")


def offer_deletion(store: History, filters: Filters, total: int) -> None:
    is_filtered = any(filters.values())
    if st.button(
        "Delete these" if is_filtered else "Delete all", icon=":material/delete:", disabled=not total
    ):
        # Listed now, so that a run which ends while the question is open is not deleted unseen.
        ids = store.run_rows(**filters)["id"]
        what = f"the {count(len(ids), 'run')} {'listed' if is_filtered else 'in the history'}"
        confirm_deletion(what, partial(store.delete, ids))


def _item(row: RunRow) -> str:
    facts = [row.recipe, *([row.variant] if row.variant not in (None, row.recipe) else [])]
    if row.scripted:
        facts.append("scripted")
    else:
        facts += [row.model, duration(row.seconds)]
        facts += [] if row.tokens is None else [count(row.tokens, "token")]
    detail = " · ".join(map(str, facts))
    return item(badge(row.outcome), row.input or "(no input)", detail, when(row.started))


def when(moment: datetime) -> str:
    """Local time. The shipped recordings have no date."""
    if not moment.timestamp():
        return "recorded"
    local, now = moment.astimezone(), datetime.now().astimezone()
    if local.date() == now.date():
        return f"{local:%H:%M:%S}"
    return f"{local:%d %b %H:%M}" if local.year == now.year else f"{local:%d %b %Y}"
