"""The right side of Inspect: the verdict, what to do with it, and the trace."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import streamlit as st

from workbench.core.values import dump, shorten
from workbench.core.words import count
from workbench.exports.code import file_stem
from workbench.exports.html import export_html
from workbench.exports.samples import export_samples
from workbench.files.writing import zipped
from workbench.pipeline.catalogue import OPT_INS
from workbench.pipeline.pipeline import Pipeline
from workbench.pipeline.trace import Trace
from workbench.pipeline.trace_view import alone_view, trace_body, verdict
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.render.markup import fold
from workbench.replaying.samples import pin, pinned
from workbench.ui.components.cache import memo
from workbench.ui.components.copy import copy_button
from workbench.ui.components.messages import guarded, message, toast
from workbench.ui.components.session import action, workspace
from workbench.ui.components.views import show_html

_Row: TypeAlias = dict[str, Any] | None

_QUICK = 50_000  # Characters. For a longer reply, trying every strategy and opt-in waits for a click.


@dataclass
class _Inspection:
    """One reply under one recipe. It is cached, so that its HTML stays the same and open stages stay open."""

    pipeline: Pipeline
    trace: Trace
    is_thorough: bool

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


def show_result(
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
        for name, trace in inspection.rescues.items() if inspection.is_thorough else ():
            _offer(name, trace)
        show_html(inspection.body)
    if inspection.is_thorough:
        show_html(inspection.alone)
    elif st.button("Try each strategy and optional repair on this long reply"):
        inspection.is_thorough = True
        st.rerun()


def _inspect(text: str, finish_reason: str | None, input_row: _Row, recipe: Recipe) -> _Inspection:
    pipeline = recipe.pipeline().with_input(input_row)
    return _Inspection(pipeline, pipeline.repair(text, finish_reason), is_thorough=len(text) <= _QUICK)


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
            lambda: zipped(export_samples(samples, recipe)),
            f"test_{file_stem(recipe)}.zip",
            "application/zip",
            on_click="ignore",
            disabled=not samples,
            width="stretch",
        )
