"""Import a log, and choose how to read it, which task to show, and what to check the replies against."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from workbench.core.messages import SavedReply
from workbench.core.values import dump
from workbench.errors import InputError
from workbench.evaluation.failures import LoggedReplies
from workbench.exports.snippets import log_cell
from workbench.files.streams import File
from workbench.logs import WHOLE_ROW, BadRow, UnclearColumn, log_columns, read_log
from workbench.logs.report import LogReport
from workbench.recipes.bundled import bundled_names
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.replaying.check import no_schema_caveat
from workbench.replaying.frames import MAX_REPLIES
from workbench.schema.load import read_schema
from workbench.traffic.tasks import TrafficTask, find_tasks
from workbench.ui.components.choice import preference
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, message
from workbench.ui.components.session import dialog, memo, workspace
from workbench.ui.components.upload import readable, take_upload
from workbench.ui.failures.reply_source import ReplySource, carry_fixes_over
from workbench.ui.workspace.failures import LogChoice
from workbench.ui.workspace.user_file import UserFile

_MAX_MEGABYTES = 200
_MAX_HELD_UPLOADS = 3
_MAX_TASKS = 30  # Only the largest are offered one by one.
_ALL, _OWN = "all", "own"
_MAX_CHARACTERS = 200_000_000
_SAMPLE_SIZE = 30


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportedLog:
    replies: Sequence[SavedReply]
    bad_rows: Sequence[BadRow]  # Unreadable rows and failed requests.
    tasks: Sequence[TrafficTask]
    structured: Sequence[SavedReply]  # The replies, without those of tasks that ask for free text.
    summary: Sequence[str]  # Sentences that say which format was recognised, and what was left out.
    columns: Sequence[str]  # The columns and dotted paths that the replies could be read from.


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
    if not _hold_upload(log.file):
        message("info", f"Upload {log.file.name} again.", "Your choices and fixes come back with it.")
        return None
    if (content := _read(log, settings)) is None:
        return None
    with settings:
        task = _choose_task(log, content)
        replies = task.replies if task else content.replies
        checked_by = _choose_check(log, task, replies)
        with st.popover("Reading", icon=":material/tune:"):
            _choose_column(log, content.columns)
    notes = list(content.summary)
    if task and len(replies) < len(content.replies):
        notes.append(
            f"Showing {len(replies):,} of {len(content.replies):,} replies: the rest are of other tasks."
        )
    name, source_id = log.file.name, f"log:{log.file.id}:{task.id if task else _ALL}:{checked_by}"
    recipe: Recipe | None = None
    if checked_by == _OWN and task:
        recipe = _recipe_for(name, task.schema)
    elif checked_by == _OWN:
        replies = content.structured or content.replies
        if free_text := len(content.replies) - len(replies):
            notes.append(
                f"Left out {free_text:,} of {len(content.replies):,} replies: their calls ask for free text."
            )
        notes.append("Choose a task to fix it, or to make a test set from it.")
        for caveat in no_schema_caveat(sum(1 for reply in replies if reply.schema is None), len(replies)):
            message("warning", caveat, "Choose their task above, and then a schema for it.")
    elif checked_by == "pasted":
        recipe = _pasted_recipe(name, _pasted_text())
        carry_fixes_over(workspace(), source_id, recipe)
    else:
        recipe = _recipes()[checked_by]

    def cell(changed: Recipe | None) -> str:
        remark = "" if log.file.path else "An upload has no path, so give this file's."
        checked_with = changed or recipe
        if len(replies) < len(content.replies):
            remark, checked_with = (
                f"This reads all of the log's tasks, each with its own schema. {remark}",
                None,
            )
        file = log.file.path or log.file.name
        return log_cell(file, checked_with, remark=remark.strip(), column=log.column, encoding=log.encoding)

    return ReplySource(
        id=source_id,
        cell=cell,
        version=f"{_version(log)} {digest(recipe)}",
        size=len(replies),
        replies=LoggedReplies(replies, recipe, content.bad_rows),
        recipe_of=lambda reply: recipe or _recipe_for(name, reply.schema),
        recipe=recipe,
        note=" ".join(notes),
        calls=(lambda: replies) if task else None,
    )


def _hold_upload(file: UserFile) -> bool:
    """Keep an upload in the server's memory, and take it from there after a reload. False if it is gone."""
    if file.path is None:
        held = _upload_slot(file.id)
        if file.content is not None:
            held[:] = [file.content]
        elif held:
            [file.content] = held
    return not file.is_missing


@st.cache_resource(show_spinner=False, max_entries=_MAX_HELD_UPLOADS)
def _upload_slot(file_id: str) -> list[bytes]:
    return []


def _version(log: LogChoice) -> str:
    return f"{log.file.version} {log.column} {log.encoding}"


def _read(log: LogChoice, settings: DeltaGenerator) -> ImportedLog | None:
    """None if the user must first choose a column."""

    def read() -> ImportedLog:
        return _import_log(log.file.open(), name=log.file.name, column=log.column or None, encoding=encoding)

    columns: Sequence[str] = ()
    try:
        with readable(log.file, log.bind("encoding")) as encoding:
            return memo("log", _version(log), read, "Reading the log…")
    except UnclearColumn as question:
        columns = [*question.columns, WHOLE_ROW]
        message("info", "Which column holds the replies?", f"{question.cause}. Choose one above.")
    except InputError:
        if log.column:  # The choice may be the cause, so it must remain possible to undo it.
            with settings:
                _choose_column(log, ())
        raise
    with settings:
        _choose_column(log, columns)
    return None


def _choose_column(log: LogChoice, columns: Sequence[str]) -> None:
    offered = dict.fromkeys([*columns, *filter(None, [log.column])])
    labels = {
        name: "Each whole line is a reply" if name == WHOLE_ROW else f"Column: {name}" for name in offered
    }
    if labels:
        preference("Column of replies", {"": "Detect the column"} | labels, log.bind("column"), width=280)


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
        log.checked_by[key] = _OWN if _OWN in options else _best_fit(replies, _recipes()) or "pasted"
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


def _import_log(
    file: File, *, name: str, column: str | None = None, encoding: str | None = None
) -> ImportedLog:
    replies: list[SavedReply] = []
    bad_rows: list[BadRow] = []
    schemas: dict[str, dict[str, Any]] = {}
    report, characters = LogReport(), 0
    rows = read_log(file, name=name, column=column, encoding=encoding, on_note=report.notes.append)
    for row in islice(rows, MAX_REPLIES):
        report.add(row)
        if isinstance(row, BadRow):
            if row.kind != "skipped":
                bad_rows.append(row)
            continue
        # Number the replies, as a log's ids may be missing or repeated. Equal schemas share one object.
        schema = row.schema and schemas.setdefault(dump(row.schema), row.schema)
        replies.append(replace(row, id=f"#{len(replies) + 1}", schema=schema))
        if (characters := characters + len(row.text) + len(str(row.request or row.input))) > _MAX_CHARACTERS:
            break
    if not replies:
        raise InputError(
            " ".join(["No row of the log holds a reply.", *report.summary, *map(str, bad_rows[:1])])
        )
    summary = report.summary
    if next(rows, None) is not None:
        summary.append(
            f"Only the first {len(replies):,} replies were loaded. `workbench replay` counts them all."
        )
    tasks = find_tasks(replies)
    free_text = {reply.id for task in tasks if task.is_free_text for reply in task.replies}
    return ImportedLog(
        replies=replies,
        bad_rows=bad_rows,
        tasks=tasks,
        structured=[reply for reply in replies if reply.id not in free_text],
        summary=summary,
        columns=log_columns(file, name=name, encoding=encoding),
    )


def _best_fit(replies: Sequence[SavedReply], recipes: Mapping[str, Recipe]) -> str | None:
    """The name of the recipe whose keys appear most often in the replies, if at least half appear."""
    sample = replies[:: len(replies) // _SAMPLE_SIZE + 1]
    shares = Counter[str]()
    for name, recipe in recipes.items():
        if keys := list((recipe.json_schema or {}).get("properties", ())):
            mentions = sum(1 for key in keys for reply in sample if key in reply.text)
            shares[name] = 100 * mentions // (len(keys) * len(sample))
    return next((name for name, share in shares.most_common(1) if share >= 50), None)


def _recipe_for(log_name: str, schema: Mapping[str, Any] | None) -> Recipe:
    """A recipe that holds nothing but the schema."""
    return Recipe.from_dict({"name": PurePath(log_name).stem[:100] or "log", "schema": schema})


def _pasted_recipe(log_name: str, text: str) -> Recipe:
    """The text may be a whole recipe, a schema in any supported form, or empty."""
    if re.search(r"^(format: *\d|schema:)", text, re.MULTILINE) or _is_recipe_as_json(text):
        return Recipe.from_yaml(text)
    return _recipe_for(log_name, read_schema(text) if text.strip() else None)


def _is_recipe_as_json(text: str) -> bool:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return False
    return isinstance(data, dict) and ("schema" in data or isinstance(data.get("format"), int))
