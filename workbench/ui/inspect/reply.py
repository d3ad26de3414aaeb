"""Where the reply comes from: a sample, a file or the editor."""

import streamlit as st

from workbench.analysis.samples import Sample, gallery, pinned, unpin
from workbench.core.values import printable
from workbench.core.words import count
from workbench.errors import InputError
from workbench.files.text import read_text
from workbench.pipeline.parsing.limits import MAX_CHARACTERS
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, guarded
from workbench.ui.components.session import action, tied, workspace
from workbench.ui.components.upload import take_upload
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


def edit_reply() -> str:
    samples = {sample.id: sample for sample in gallery()}
    page = workspace().inspect
    if page.reply is None:
        page.load_sample(next(iter(samples.values())))
    with guarded():
        samples = {sample.id: sample for sample in reversed(pinned())} | samples
    sample = samples.get(page.sample_id or "")
    if page.sample_id and (sample is None or sample.text != page.reply):
        page.leave_sample(sample)
        sample = None

    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        _gallery(samples)
        with st.popover("Upload", icon=":material/upload:"):
            _upload()
    text = code_editor(
        "Reply",
        page.bind("reply", ""),
        language="json",
        height=220,
        grow=0.65,
        placeholder="Paste a model's reply here.",
    )
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        caption(_ORIGINS[sample.origin] if sample else f"Your own reply: {count(len(text), 'character')}.")
        if sample and sample.origin == "pinned":
            st.button("Remove", size="small", key=f"remove-{sample.id}", on_click=action(unpin, sample.id))
    return text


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

    st.selectbox(
        "Sample",
        list(samples),
        index=None,
        format_func=title,
        placeholder=f"Choose from {len(samples)} samples",
        **tied(Binding("inspect.sample", page.sample_id, load)),
    )


def _upload() -> None:
    def use(name: str, content: bytes) -> None:
        page = workspace().inspect
        page.reply, page.finish_reason = _decode(name, content), "unknown"

    take_upload("One reply, as UTF-8 text", use, max_megabytes=8)


def _decode(name: str, content: bytes) -> str:
    text = read_text(content, name, newline="")
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"{name} has {len(text):,} characters, over the limit of {MAX_CHARACTERS:,} for one reply. "
            "If it is a log of many replies, import it on the Failures page."
        )
    return text


def choose_finish_reason() -> str | None:
    page = workspace().inspect
    reasons = dict.fromkeys([*_FINISH_REASONS, page.finish_reason])
    reason = st.selectbox(
        "Finish reason",
        list(reasons),
        format_func=lambda name: _FINISH_REASONS.get(name, printable(name)),
        **tied(page.bind("finish_reason")),
    )
    return None if reason == "unknown" else reason
