"""Inspect: paste a reply, and see which stage fixes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from workbench.core.values import dump, printable, shorten
from workbench.core.words import count
from workbench.errors import InputError
from workbench.exports.code import data_notice, export, file_stem
from workbench.exports.html import export_html
from workbench.files.writing import zipped
from workbench.pipeline.catalogue import OPT_INS, SHAPE_REPAIRS, STAGE_SWITCHES, SWITCHES, SYNTAX_REPAIRS
from workbench.pipeline.parsing.edits import MAX_CHARACTERS
from workbench.pipeline.pipeline import Pipeline
from workbench.pipeline.trace import Trace
from workbench.pipeline.trace_view import alone_view, trace_body, verdict
from workbench.pipeline.validation.validators import registered_class
from workbench.recipes.bundled import bundled_names
from workbench.recipes.editor_texts import as_yaml, schema_language
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import reads_input
from workbench.recipes.versions import bundled_recipe, digest
from workbench.render.markup import code, fold
from workbench.replaying.samples import Sample, gallery, pin, pinned, unpin
from workbench.schema.load import read_schema
from workbench.ui.components.copy import copy_button
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, guarded, heading, message, plain, show_html, toast
from workbench.ui.components.session import action, dialog, memo, tied, workspace
from workbench.ui.components.upload import text_upload
from workbench.ui.workspace.inspect import BUNDLED, WITH_REPLY, WORKING
from workbench.ui.workspace.section import Binding

_FINISH_REASONS = {
    "unknown": "unknown",
    "stop": "stop (ended by itself)",
    "length": "length (token limit)",
}
_ORIGINS = {
    "scripted": "A scripted sample, written to show one kind of reply.",
    "recorded": "A recorded reply of a real model.",
    "pinned": "One of your own samples.",
}
_OPPOSITES = {"first_answer": "last_answer", "last_answer": "first_answer"}  # At most one may be on.
_Row: TypeAlias = dict[str, Any] | None
# Each strategy and optional repair reads the reply once more. Past these characters, that waits for a click.
_MAX_FOR_STRATEGIES, _MAX_FOR_OPT_INS = 4000, 50_000


def show() -> None:
    heading("Inspect", "Paste a reply and see which stage fixes it, or why none can.")
    left, right = st.columns([5, 8], gap="medium")
    # An error in the schema is shown on the right, in place of the verdict.
    with right, guarded():
        with left:
            text = _edit_reply()
            with (row := st.container(horizontal=True, vertical_alignment="bottom")):
                finish_reason = _choose_finish_reason()
            chosen, with_switches = _choose_settings(row)
            input_row = _edit_input(chosen)
        _show_result(text, finish_reason, input_row, with_switches, chosen)


def _edit_reply() -> str:
    shipped, page = gallery(), workspace().inspect
    if page.reply is None and workspace().uses_app_class:  # The samples have schemas of their own.
        page.reply, page.against = "", "Recipe"
    elif page.reply is None:
        page.load_sample(shipped[0])
    own: tuple[Sample, ...] = ()
    with st.container(gap="xsmall"), guarded():
        own = pinned(on_error=lambda error: message("warning", "A sample was skipped.", str(error)))
    samples = {sample.id: sample for sample in (*reversed(own), *shipped)}
    sample = samples.get(page.sample_id or "")
    if sample is None or sample.text != page.reply:  # The reply was edited, or the sample's file was.
        sample = page.sample_id = None

    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        _gallery(samples)
        with st.popover("Upload", icon=":material/upload:"):
            text_upload("One reply, as a text file", _use_upload, max_megabytes=8)
    text = code_editor(
        "Reply",
        Binding("inspect.reply", page.reply or "", page.type_reply),
        language="json",
        height=220,
        grow=0.65,
        placeholder="Paste a model's reply here.",
    )
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if page.reset and not sample:
            caption(f"This is a new reply, so these were reset: {', '.join(page.reset.names)}.")
            st.button("Restore", size="small", on_click=action(page.undo_reset))
        else:
            caption(
                _ORIGINS[sample.origin] if sample else f"Your own reply: {count(len(text), 'character')}."
            )
        if page.replaced:
            st.button("Restore my text", size="small", on_click=action(page.restore_typed_work))
        if (
            sample
            and sample.origin == "pinned"
            and st.button("Remove", key=f"remove-{sample.id}", size="small")
        ):
            _confirm_removal(sample)
    return text


@dialog("Remove this sample?")
def _confirm_removal(sample: Sample) -> None:
    message("warning", f"This deletes the file of “{sample.title}”.", "Its reply stays in the editor.")
    with st.container(horizontal=True, horizontal_alignment="right"):
        if st.button("Keep"):
            st.rerun()
        if st.button("Remove the sample", type="primary"):
            unpin(sample.id)
            st.rerun()


def _gallery(samples: dict[str, Sample]) -> None:
    page = workspace().inspect

    def load(chosen: str | None) -> None:
        if chosen:
            page.load_sample(samples[chosen])
        else:
            page.sample_id = None

    def title(sample_id: str) -> str:
        sample = samples[sample_id]
        if sample.origin == "pinned":
            # Streamlit tells options apart by their label, and two of the user's may share a title.
            return printable(f"★ {sample.title} ({sample.id[-4:]})")
        return f"{sample.recipe}: {sample.title}" if isinstance(sample.recipe, str) else sample.title

    # The browser remembers a choice by its label, so new labels need a new widget.
    name = f"inspect.sample-{hash(tuple(map(title, samples))):x}"
    st.selectbox(
        "Sample",
        list(samples),
        index=None,
        format_func=title,
        placeholder=f"Choose from {len(samples)} samples",
        **tied(Binding(name, page.sample_id, load)),
    )


def _use_upload(name: str, text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"{name} has {len(text):,} characters, over the limit of {MAX_CHARACTERS:,} for one reply. "
            "If it is a log of many replies, import it on the Failures page."
        )
    workspace().inspect.keep_typed_work()
    workspace().inspect.type_reply(text)


def _choose_finish_reason() -> str | None:
    page = workspace().inspect
    reasons = dict.fromkeys([*_FINISH_REASONS, page.finish_reason])
    reason = st.selectbox(
        "Finish reason",
        list(reasons),
        format_func=lambda name: _FINISH_REASONS.get(name, printable(name)),
        **tied(page.bind("finish_reason")),
    )
    return None if reason == "unknown" else reason


def _kind() -> str:
    kinds = ("No schema", "Schema", "Recipe")
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
        st.text("Validate against", width="content")
        tie = tied(workspace().inspect.bind("against"))
        return str(
            st.segmented_control(
                "Validate against", kinds, required=True, label_visibility="collapsed", **tie
            )
        )


def _choose_settings(switch_row: DeltaGenerator) -> tuple[Recipe, Recipe]:
    """The chosen schema or recipe, without and with the switches. The switches are drawn in `switch_row`."""
    kind = _kind()
    recipe = _recipe() if kind == "Recipe" else Recipe()
    schema = _schema_text() if kind == "Schema" else ""
    with switch_row:
        repair = _switches(recipe)
    if schema.strip():
        recipe = recipe.edit({"schema": read_schema(schema)})
    return recipe, recipe.edit({"repair": repair})


def _schema_text() -> str:
    return code_editor(
        "Schema",
        workspace().inspect.bind_text("schema_text"),
        language=schema_language(workspace().inspect.schema_text),
        height=140,
        grow=0.35,
        placeholder="JSON Schema in JSON or YAML, or Pydantic source (it is read, never run).",
        show_label=False,
    )


def _recipe() -> Recipe:
    labels = {WORKING: f"{workspace().recipe.name} (as edited in the Playground)"}
    if reply_recipe := workspace().inspect.reply_recipe:
        labels[WITH_REPLY] = f"{reply_recipe.name} (came with this reply)"
    labels |= {BUNDLED + name: f"{name} (bundled)" for name in bundled_names()}
    choice: str = st.selectbox(
        "Recipe",
        list(labels),
        format_func=lambda option: printable(labels[option]),
        label_visibility="collapsed",
        **tied(workspace().inspect.bind("recipe_choice")),
    )
    if choice.startswith(BUNDLED):
        recipe = bundled_recipe(choice.removeprefix(BUNDLED))
    else:
        recipe = reply_recipe if reply_recipe and choice == WITH_REPLY else workspace().recipe
    schema = "A schema" if recipe.json_schema is not None else "No schema"
    if (given := registered_class()) and given.stands_for(recipe.json_schema):
        schema = f"The class {given.name}"
    summary = f"{schema}, {count(len(recipe.rules), 'rule')} and {count(len(recipe.checks), 'check')}"
    parts = {name: part for name, part in recipe.to_dict().items() if name in ("schema", "rules", "checks")}
    show_html(fold(summary, code(as_yaml(parts))))
    return recipe


def _switches(recipe: Recipe) -> dict[str, list[str]]:
    usual = {name: name not in recipe.repair.off for name in SWITCHES}
    usual |= {name: name in recipe.repair.allow for name in OPT_INS}
    page = workspace().inspect
    now = {name: page.switches.get(name, on) for name, on in usual.items()}
    moved = len([name for name, on in usual.items() if now[name] != on])
    groups: dict[str, Mapping[str, str]] = {
        "Optional repairs": OPT_INS,
        "Stages": STAGE_SWITCHES,
        "Syntax": SYNTAX_REPAIRS,
        "Shape": SHAPE_REPAIRS,
    }
    chosen = {
        "off": [name for name in SWITCHES if not now[name]],
        "allow": [name for name in OPT_INS if now[name]],
    }
    # The count is not in the label, because a popover closes when its label changes.
    panel = st.popover("Repairs", icon=":material/tune:", key="repairs", on_change="rerun")
    if moved:
        with st.container(width="content", height=38, border=False, vertical_alignment="center"):
            st.badge(f"{moved} changed", color="orange")
    if not panel.open:  # Thirty hidden boxes would slow down every keystroke.
        return chosen
    with panel:
        for tab, group in zip(st.tabs(list(groups), width=380), groups.values(), strict=True):
            with tab.container(gap="xsmall"):
                for name, label in group.items():
                    is_blocked = now.get(_OPPOSITES.get(name, ""), False) and not now[name]
                    st.checkbox(
                        plain(label),
                        disabled=is_blocked,
                        **tied(page.bind("switches", usual[name], key=name)),
                    )
        st.button("Reset", disabled=not moved, on_click=action(page.switches.clear), size="small")
    return chosen


def _edit_input(recipe: Recipe) -> dict[str, Any] | None:
    """A field for the reply's input, shown only if the recipe's rules or checks read it."""
    if not reads_input(recipe):
        return None
    page = workspace().inspect
    code_editor(
        "Input",
        page.bind_text("input_text"),
        language="yaml" if page.input_is_row else "text",
        height=90,
        placeholder="This recipe compares the value with the input. Paste the input that the reply answers.",
    )
    return page.read_input()


@dataclass
class _Inspection:
    """One reply under one recipe. It is cached, so that its HTML stays the same and open stages stay open."""

    pipeline: Pipeline
    trace: Trace
    is_thorough: bool = False  # The user has asked for every strategy, however long the reply is.

    @cached_property
    def body(self) -> str:
        return trace_body(self.trace)

    @cached_property
    def value(self) -> str | None:
        return dump(self.trace.value, indent=2) if self.trace.ok else None

    @cached_property
    def alone(self) -> str:
        steps = self.pipeline.alone(self.trace.text, self.trace.finish_reason)
        return fold("Each strategy on its own", alone_view(steps), is_open=True)

    @cached_property
    def rescues(self) -> dict[str, Trace]:
        return {} if self.trace.ok else self.pipeline.rescues(self.trace.text, self.trace.finish_reason)


def _show_result(
    text: str, finish_reason: str | None, input_row: _Row, recipe: Recipe, to_export: Recipe
) -> None:
    """`recipe` has this page's switches applied. `to_export` does not, as they apply only here."""
    if not text and finish_reason is None:  # With a finish reason, it counts as a model's reply.
        message("info", "The reply is empty.", "Paste one on the left, upload one, or choose a sample.")
        return
    # In a container, so that the spinner does not move the elements below and make the browser redraw them.
    with st.container(gap=None):
        inspection = memo(
            "inspection",
            (text, finish_reason, dump(input_row), digest(recipe)),
            lambda: _inspect(text, finish_reason, input_row, recipe),
        )
        show_html(verdict(inspection.trace))
    with st.container(horizontal=True, gap="xsmall"):
        copy_button("Copy value", inspection.value, key="inspect-copy")
        _save_as_sample(inspection.trace, recipe, input_row)
        _export(inspection.trace, to_export)
    with st.container():
        if inspection.is_thorough or len(text) <= _MAX_FOR_OPT_INS:
            for name, trace in inspection.rescues.items():
                _offer(name, trace)
        show_html(inspection.body)
    if inspection.is_thorough or len(text) <= _MAX_FOR_STRATEGIES:
        show_html(inspection.alone)
    elif st.button("Try each strategy and optional repair on this long reply"):
        inspection.is_thorough = True
        st.rerun()


def _inspect(text: str, finish_reason: str | None, input_row: _Row, recipe: Recipe) -> _Inspection:
    pipeline = recipe.pipeline().with_input(input_row)
    return _Inspection(pipeline, pipeline.repair(text, finish_reason))


def _offer(name: str, trace: Trace) -> None:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        value = shorten(dump(trace.value), 140)
        message(
            "info", f"An optional repair would recover this reply. {OPT_INS[name]}?", f"It would give {value}"
        )
        allow = action(workspace().inspect.bind("switches", key=name).set, True)
        st.button("Allow", key=f"allow-{name}", type="primary", on_click=allow)


def _save_as_sample(trace: Trace, recipe: Recipe, input_row: _Row) -> None:
    with st.popover("Save as sample", icon=":material/push_pin:"), st.form("pin", border=False, width=320):
        title = st.text_input("Title", placeholder="What this reply shows", max_chars=120)
        st.caption("Keeps the reply, with this result as the expected one, in your own folder.")
        if st.form_submit_button("Save", type="primary"):
            with guarded():
                workspace().inspect.sample_id = pin(trace, recipe, title, input=input_row).id
                toast("Saved among your samples.")
                st.rerun()


def _export(trace: Trace, recipe: Recipe) -> None:
    with st.popover("Export", icon=":material/download:"), guarded():
        st.download_button(
            "This trace, as one HTML file",
            lambda: export_html(trace),
            "trace.html",
            "text/html",
            on_click="ignore",
            width="stretch",
        )
        samples = pinned(on_error=lambda _: None)  # The list of samples already reports a damaged one.
        st.download_button(
            f"Your {count(len(samples), 'saved sample')}, as pytest",
            lambda: zipped(export(recipe, samples)),
            f"test_{file_stem(recipe)}.zip",
            "application/zip",
            on_click="ignore",
            disabled=not samples,
            width="stretch",
        )
        if samples:
            st.caption(data_notice(recipe, samples), width=320)
