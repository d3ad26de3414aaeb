"""Import a log, and choose how to read it, which task to show, and what to check the replies against."""

import os
from collections.abc import Sequence
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from workbench.core.messages import SavedReply
from workbench.errors import InputError
from workbench.files.text import ENCODINGS, EncodingError
from workbench.logs import WHOLE_ROW, UnclearColumn
from workbench.recipes.bundled import bundled_names
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.replaying.check import no_schema_caveat
from workbench.replaying.frames import frames_of
from workbench.replaying.imported import ImportedLog, best_fit, import_log, pasted_recipe, recipe_for
from workbench.traffic.tasks import TrafficTask
from workbench.ui.components.cache import memo
from workbench.ui.components.choice import preference
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, message
from workbench.ui.components.session import dialog, workspace
from workbench.ui.components.upload import take_upload
from workbench.ui.failures.reply_source import ReplySource
from workbench.ui.workspace.failures import LogChoice
from workbench.ui.workspace.user_file import UserFile

_MAX_MEGABYTES = 200
_MAX_TASKS = 30  # Only the largest are offered one by one.
_ALL, _OWN = "all", "own"


def offer_import() -> None:
    if st.button("Import a log", icon=":material/upload:"):
        _ask_for_file()


@dialog("Import a log of replies", width="medium")
def _ask_for_file() -> None:
    caption(
        "A table with a column of replies (JSON Lines, JSON, CSV, xlsx, Parquet); responses or batch files "
        "of OpenAI, Anthropic, Gemini or Bedrock; or an export of Langfuse, LangSmith, LiteLLM, "
        "OpenTelemetry, promptfoo or Inspect AI. No model is called."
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
        task = _choose_task(log, content)
        replies = task.replies if task else content.replies
        checked_by = _choose_check(log, task, replies)
        with st.popover("Reading", icon=":material/tune:"):
            _choose_reading(log, content.columns)
    notes = list(content.summary)
    if task and len(replies) < len(content.replies):
        notes.append(
            f"Showing {len(replies):,} of {len(content.replies):,} replies: the rest are of other tasks."
        )
    name, source_id = log.file.name, f"log:{log.file.id}:{task.id if task else _ALL}:{checked_by}"
    recipe: Recipe | None = None
    if checked_by == _OWN and task:
        recipe = recipe_for(name, task.schema)
    elif checked_by == _OWN:
        replies = content.structured or content.replies
        if free_text := len(content.replies) - len(replies):
            notes.append(
                f"Left out {free_text:,} of {len(content.replies):,} replies: their calls ask for free text."
            )
        notes.append("Choose a task to fix it, or to make a test set from it.")
        for caveat in no_schema_caveat(sum(reply.schema is None for reply in replies), len(replies)):
            message("warning", caveat, "Choose their task above, and then a schema for it.")
    elif checked_by == "pasted":
        recipe = pasted_recipe(name, _pasted_text())
        source_id += digest(recipe)
    else:
        recipe = _recipes()[checked_by]
    return ReplySource(
        id=source_id,
        version=_version(log),
        size=len(replies),
        replies=lambda: replies,
        frames=lambda changed: frames_of([*replies, *content.bad_rows], recipe=changed or recipe),
        recipe_of=lambda reply: recipe or recipe_for(name, reply.schema),
        recipe=recipe,
        note=" ".join(notes),
        calls=(lambda: replies) if task else None,
    )


def _version(log: LogChoice) -> str:
    return f"{log.file.version} {log.column} {log.encoding}"


def _read(log: LogChoice, settings: DeltaGenerator) -> ImportedLog | None:
    """None if the user must first choose a column or an encoding."""

    def read() -> ImportedLog:
        return import_log(
            log.file.open(), name=log.file.name, column=log.column or None, encoding=log.encoding or None
        )

    columns: Sequence[str] = ()
    try:
        return memo("log", _version(log), read, "Reading the log…")
    except UnclearColumn as question:
        columns = [*question.columns, WHOLE_ROW]
        message("info", "Which column holds the replies?", f"{question.cause}. Choose one above.")
    except EncodingError as error:
        message("info", "Which encoding does the log use?", f"{error.cause} Choose it above.")
    except InputError:
        if log.column or log.encoding:  # The choice may be the cause, so it must remain possible to undo it.
            with settings:
                _choose_reading(log, ())
        raise
    with settings:
        _choose_reading(log, columns)
    return None


def _choose_reading(log: LogChoice, columns: Sequence[str]) -> None:
    offered = dict.fromkeys([*columns, *filter(None, [log.column])])
    labels = {
        name: "Each whole line is a reply" if name == WHOLE_ROW else f"Column: {name}" for name in offered
    }
    if labels:
        preference("Column of replies", {"": "Detect the column"} | labels, log.bind("column"), width=280)
    preference("Encoding", {"": "Detect the encoding"} | ENCODINGS, log.bind("encoding"), width=280)


def _choose_task(log: LogChoice, content: ImportedLog) -> TrafficTask | None:
    """None stands for all of several tasks."""
    if len(content.tasks) == 1:
        return content.tasks[0]
    tasks = {task.id: task for task in content.tasks[:_MAX_TASKS]}
    options = {_ALL: f"All {len(content.tasks):,} tasks ({len(content.replies):,})"}
    for id, task in tasks.items():
        label = f"Task: {task.name} ({len(task.replies):,})"
        options[id] = f"{label} · {id[:4]}" if label in options.values() else label
    structured = [id for id, task in tasks.items() if not task.is_free_text]
    default = structured[0] if len(structured) == 1 else _ALL
    return tasks.get(preference("Task", options, log.bind("task"), default, width=250))


@st.cache_resource(show_spinner=False)
def _bundled() -> dict[str, Recipe]:
    return {f"bundled:{name}": Recipe.load(name) for name in bundled_names()}


def _recipes() -> dict[str, Recipe]:
    return {"working": workspace().recipe, **_bundled()}


def _choose_check(log: LogChoice, task: TrafficTask | None, replies: Sequence[SavedReply]) -> str:
    options = {}
    if any(reply.schema is not None for reply in replies):
        options[_OWN] = f"its schema: {task.name}" if task else "each call's own schema"
    options["working"] = f"the working recipe, {workspace().recipe.name}"
    options |= {key: f"the bundled recipe {recipe.name}" for key, recipe in _bundled().items()}
    options["pasted"] = "a schema or recipe that I paste"
    key = task.id if task else _ALL
    if key not in log.checked_by and workspace().uses_app_class:
        log.checked_by[key] = "working"
    elif log.checked_by.get(key) not in options:
        log.checked_by[key] = _OWN if _OWN in options else best_fit(replies, _recipes()) or "pasted"
    labels = {option: f"Checked by {words}" for option, words in options.items()}
    return preference("Checked by", labels, log.bind("checked_by", key=key), width=320)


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
