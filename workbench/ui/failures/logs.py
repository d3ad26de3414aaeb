"""Importing a log, and the questions that it may raise: which column, and which schema."""

import os
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO
from pathlib import Path
from uuid import uuid4

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from workbench.analysis.frames import frames_of
from workbench.analysis.imported import ImportedLog, best_fit, import_log, pasted_recipe, recipe_for
from workbench.files.logs import UnclearColumn
from workbench.recipes.bundled import bundled_names
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.ui import state
from workbench.ui.components.cache import memo
from workbench.ui.components.choice import choice
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, message
from workbench.ui.failures.reply_source import Subject, start_of
from workbench.ui.failures.steps import STEP

SOURCE = "failures.source"
_JUDGE, _COLUMN = "failures.log.judge", "failures.log.column"


@dataclass(kw_only=True)
class Log:
    """It lives in this tab's memory: a log is the user's to keep, and is never copied to disk."""

    name: str
    file: bytes | Path
    id: str = field(default_factory=lambda: uuid4().hex)
    columns: tuple[str, ...] = ()  # To choose from, once the reader has asked.


def imported() -> Log | None:
    log: Log | None = st.session_state.get("_log")
    return log


def offer_import() -> None:
    if st.button("Import a log", icon=":material/upload:"):
        _ask_for_file()


@st.dialog("Import a log of replies", width="medium")
def _ask_for_file() -> None:
    caption(
        "JSON Lines, JSON, CSV, xlsx or Parquet with a column of replies; or the responses and batch "
        "files of OpenAI and Anthropic; or promptfoo results. No model is called."
    )
    upload = st.file_uploader(
        "Log file", label_visibility="collapsed", key=f"log-{(log := imported()) and log.id}"
    )
    with st.form("log-path", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        path = st.text_input(
            "Or, for a large one, its path on this machine", placeholder="~/logs/replies.jsonl"
        )
        is_sent = st.form_submit_button("Read")
    if upload is not None:
        _take(Log(name=upload.name, file=upload.getvalue()))
    elif is_sent and (typed := path.strip().strip("\"'")):
        _take(Log(name=Path(typed).name, file=Path(os.path.expanduser(typed))))  # noqa: PTH111


def _take(log: Log) -> None:
    st.session_state["_log"] = log
    state.forget_drafts(STEP)
    state.set_drafts({SOURCE: "log", _JUDGE: None, _COLUMN: None})
    st.rerun()


def log_subject(log: Log, settings: DeltaGenerator) -> Subject | None:
    """Its choices go into `settings`; anything larger goes below."""
    with settings:
        columns = {"": "Choose the column…"} | {name: f"Column: {name}" for name in log.columns}
        column = (
            choice(
                "Column of replies", columns, state.binding(_COLUMN), label_visibility="collapsed", width=200
            )
            if log.columns
            else ""
        )
    if log.columns and not column:
        message("info", "Which column holds the replies?", "The log does not make it clear. Choose it above.")
        return None
    try:
        content = memo("log", (log.id, column), partial(_read, log, column), "Reading the log…")
    except UnclearColumn as question:
        if log.columns or not question.columns:
            raise
        log.columns = question.columns
        st.rerun()
    with settings:
        judge = _choose_judge(content)
    subject_id, replies, (kind, _, which) = f"log:{log.id}:{judge}", content.replies, judge.partition(":")
    recipe: Recipe | None = None
    if kind == "own":
        group = content.groups[int(which)]
        replies, recipe = group.replies, recipe_for(log.name, group.schema)
    elif kind == "working":
        recipe = start_of(subject_id) or state.recipe()
    elif kind == "bundled":
        recipe = _bundled()[judge]
    elif kind == "pasted":
        recipe = pasted_recipe(log.name, _pasted_text())
        subject_id += digest(recipe)
    cut = (
        f"Only the log's first {len(content.replies):,} replies are here; `workbench replay` counts them all."
    )
    return Subject(
        id=subject_id,
        version=column,
        size=len(replies),
        replies=lambda: replies,
        frames=lambda: frames_of([*replies, *content.bad_rows], recipe=recipe),
        recipe_of=lambda reply: recipe or recipe_for(log.name, reply.schema),
        recipe=recipe,
        is_working=kind == "working",
        note="" if content.is_whole else cut,
    )


def _read(log: Log, column: str) -> ImportedLog:
    file = BytesIO(log.file) if isinstance(log.file, bytes) else log.file
    return import_log(file, name=log.name, column=column or None)


@st.cache_resource(show_spinner=False)
def _bundled() -> dict[str, Recipe]:
    return {f"bundled:{name}": Recipe.load(name) for name in bundled_names()}


def _choose_judge(content: ImportedLog) -> str:
    options = {
        f"own:{number}": f"its schema: {group.title} ({len(group.replies):,})"
        for number, group in enumerate(content.groups)
    }
    if len(options) > 1:
        options["each"] = "each row's own schema"
    options["working"] = f"the working recipe, {state.recipe().name}"
    options |= {key: f"the bundled recipe {recipe.name}" for key, recipe in _bundled().items()}
    options["pasted"] = "a schema or recipe that I paste"
    if state.draft(_JUDGE) is None:  # Chosen once: a fix may change which recipe fits best.
        fitting = best_fit(content.replies, {"working": state.recipe(), **_bundled()})
        state.set_draft(_JUDGE, "own:0" if content.groups else fitting or "pasted")
    labels = {key: f"Judged by {words}" for key, words in options.items()}
    return choice("Judged by", labels, state.binding(_JUDGE), label_visibility="collapsed", width=380)


def _pasted_text() -> str:
    text = code_editor(
        "Schema or recipe",
        state.binding("failures.log.pasted", ""),
        language="yaml",
        height=130,
        placeholder="Paste what the replies should fit: JSON Schema, Pydantic source, or a whole recipe.",
        show_label=False,
    )
    if not text.strip():
        message("warning", "With no schema, only the JSON itself is judged, and no rule can be suggested.")
    return text
