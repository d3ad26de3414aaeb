"""Import a log, and choose its column of replies and the schema to check them against."""

import os
from hashlib import sha256
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from workbench.analysis.frames import frames_of
from workbench.analysis.imported import (
    ImportedLog,
    SchemaGroup,
    best_fit,
    import_log,
    pasted_recipe,
    recipe_for,
)
from workbench.core.values import dump
from workbench.files.logs import UnclearColumn
from workbench.recipes.bundled import bundled_names
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.ui.components.cache import memo
from workbench.ui.components.choice import choice, preference
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, message
from workbench.ui.components.session import dialog, workspace
from workbench.ui.components.upload import take_upload
from workbench.ui.failures.reply_source import ReplySource
from workbench.ui.workspace.failures import (
    LogChoice,
)
from workbench.ui.workspace.user_file import UserFile

_MAX_MEGABYTES = 200


def offer_import() -> None:
    if st.button("Import a log", icon=":material/upload:"):
        _ask_for_file()


@dialog("Import a log of replies", width="medium")
def _ask_for_file() -> None:
    caption(
        "JSON Lines, JSON, CSV, xlsx or Parquet with a column of replies; or the responses and batch "
        "files of OpenAI and Anthropic; or promptfoo results. No model is called."
    )
    state = workspace().failures
    take_upload(
        "Log file", lambda *file: state.import_log(UserFile.uploaded(*file)), max_megabytes=_MAX_MEGABYTES
    )
    with st.form("log-path", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        path = st.text_input(
            "Or, for a large one, its path on this machine", placeholder="~/logs/replies.jsonl"
        )
        is_sent = st.form_submit_button("Read")
    if is_sent and (typed := path.strip().strip("\"'")):
        state.import_log(UserFile.at_path(Path(os.path.expanduser(typed))))  # noqa: PTH111
        st.rerun()


def log_source(log: LogChoice, settings: DeltaGenerator) -> ReplySource | None:
    """Its select boxes are drawn in `settings`, and messages and editors below."""
    if (content := _read(log, settings)) is None:
        return None
    with settings:
        checked_by = _choose_check(log, content)
    if checked_by is None:
        message("info", "The chosen schema is no longer in the log.", "Choose another one above.")
        return None
    name, replies, (kind, _, which) = log.file.name, content.replies, checked_by.partition(":")
    source_id = f"log:{log.file.id}:{checked_by}"
    recipe: Recipe | None = None
    if kind == "own":
        group = next(group for group in content.groups if _schema_id(group) == which)
        replies, recipe = group.replies, recipe_for(name, group.schema)
    elif kind == "working":
        recipe = workspace().recipe
    elif kind == "bundled":
        recipe = _bundled()[checked_by]
    elif kind == "pasted":
        recipe = pasted_recipe(name, _pasted_text())
        source_id += digest(recipe)
    cut = f"Only the first {len(content.replies):,} replies were loaded. `workbench replay` counts them all."
    return ReplySource(
        id=source_id,
        version=_version(log),
        size=len(replies),
        replies=lambda: replies,
        frames=lambda changed: frames_of([*replies, *content.bad_rows], recipe=changed or recipe),
        recipe_of=lambda reply: recipe or recipe_for(name, reply.schema),
        recipe=recipe,
        note="" if content.is_whole else cut,
    )


def _version(log: LogChoice) -> str:
    return f"{log.file.version} {log.column}"


def _read(log: LogChoice, settings: DeltaGenerator) -> ImportedLog | None:
    def read() -> ImportedLog:
        return import_log(log.file.open(), name=log.file.name, column=log.column or None)

    if log.columns:
        options = {"": "Choose the column…"} | {name: f"Column: {name}" for name in log.columns}
        with settings:
            preference("Column of replies", options, log.bind("column"), width=200)
    try:
        return memo("log", _version(log), read, "Reading the log…")
    except UnclearColumn as question:
        if log.column or not question.columns:
            raise
        if not log.columns:
            log.columns = list(question.columns)
            st.rerun()
        message("info", "Which column holds the replies?", "The log does not make it clear. Choose it above.")
        return None


def _schema_id(group: SchemaGroup) -> str:
    return sha256(dump(group.schema).encode()).hexdigest()[:12]


@st.cache_resource(show_spinner=False)
def _bundled() -> dict[str, Recipe]:
    return {f"bundled:{name}": Recipe.load(name) for name in bundled_names()}


def _choose_check(log: LogChoice, content: ImportedLog) -> str | None:
    options = {
        f"own:{_schema_id(group)}": f"its schema: {group.title} ({len(group.replies):,})"
        for group in content.groups
    }
    if len(options) > 1:
        options["each"] = "each row's own schema"
    working = workspace().recipe
    options["working"] = f"the working recipe, {working.name}"
    options |= {key: f"the bundled recipe {recipe.name}" for key, recipe in _bundled().items()}
    options["pasted"] = "a schema or recipe that I paste"
    if log.checked_by is None and workspace().uses_app_class:
        log.checked_by = "working"
    elif log.checked_by is None and not content.groups:
        log.checked_by = best_fit(content.replies, {"working": working, **_bundled()}) or "pasted"
    labels = {key: f"Checked by {words}" for key, words in options.items()}
    return choice("Checked by", labels, log.bind("checked_by"), width=380)


def _pasted_text() -> str:
    text = code_editor(
        "Schema or recipe",
        workspace().failures.bind("pasted_schema"),
        language="yaml",
        height=130,
        placeholder="Paste what the replies should fit: JSON Schema, Pydantic source, or a whole recipe.",
        show_label=False,
    )
    if not text.strip():
        message("warning", "With no schema, only the JSON syntax is checked, and no rule can be suggested.")
    return text
