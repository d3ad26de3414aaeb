"""Where the reply comes from: a sample, a file or the editor."""

import streamlit as st

from workbench.core.values import printable
from workbench.core.words import count
from workbench.errors import InputError
from workbench.pipeline.parsing.edits import MAX_CHARACTERS
from workbench.replaying.samples import Sample, gallery, pinned, unpin
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, guarded, message
from workbench.ui.components.session import action, dialog, tied, workspace
from workbench.ui.components.upload import text_upload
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
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        if page.reset and not sample:
            caption(f"This is a new reply, so these were reset: {', '.join(page.reset.names)}.")
            st.button("Restore", size="small", on_click=action(page.undo_reset))
        else:
            caption(
                _ORIGINS[sample.origin] if sample else f"Your own reply: {count(len(text), 'character')}."
            )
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
    workspace().inspect.type_reply(text)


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
