"""Where the reply comes from: a sample, a file or the editor."""

import streamlit as st

from workbench.analysis.samples import Sample, gallery, pinned, unpin
from workbench.core.values import dump, printable
from workbench.core.words import count
from workbench.errors import InputError
from workbench.pipeline.parsing.limits import MAX_CHARACTERS
from workbench.render.align import likeness
from workbench.ui import state
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, guarded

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
    if state.draft("inspect.reply") is None:
        _load(next(iter(samples.values())))
    with guarded():
        samples = {sample.id: sample for sample in reversed(pinned())} | samples
    sample = samples.get(state.draft("inspect.sample"))
    if state.draft("inspect.sample") and (sample is None or sample.text != state.draft("inspect.reply")):
        _leave(sample)
        sample = None

    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        _gallery(samples)
        with st.popover("Upload", icon=":material/upload:"):
            _upload()
    text = code_editor(
        "Reply",
        key="inspect.reply",
        language="json",
        height=220,
        grow=0.65,
        placeholder="Paste a model's reply here.",
    )
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        caption(_ORIGINS[sample.origin] if sample else f"Your own reply: {count(len(text), 'character')}.")
        if sample and sample.origin == "pinned":
            st.button("Remove", size="small", on_click=guarded()(unpin), args=(sample.id,))
    return text


def _load(sample: Sample) -> None:
    recipe = sample.load_recipe() if sample.recipe else None
    state.load_into_inspect(sample.text, sample.finish_reason, recipe=recipe, schema=sample.json_schema)
    state.set_draft("inspect.sample", sample.id)
    if isinstance(sample.recipe, str):
        state.set_drafts({"inspect.recipe": f"bundled:{sample.recipe}", "inspect.handed": None})


def _leave(sample: Sample | None) -> None:
    """An edited sample keeps its schema and finish reason. A wholly different reply does not inherit them."""
    state.set_draft("inspect.sample", None)
    if sample is None or likeness(sample.text, state.draft("inspect.reply")) > 0.6:
        return
    if state.draft("inspect.finish") == sample.finish_reason:
        state.set_draft("inspect.finish", "unknown")
    has_its_schema = state.draft("inspect.schema") == dump(sample.json_schema, indent=2)
    if has_its_schema and state.draft("inspect.judge") == "Schema":
        state.set_draft("inspect.judge", "No schema")


def _gallery(samples: dict[str, Sample]) -> None:
    @guarded()
    def load(chosen: str | None) -> None:
        if chosen:
            _load(samples[chosen])
        else:
            state.set_draft("inspect.sample", None)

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
        **state.tied("inspect.sample", state.draft("inspect.sample"), load),
    )


def _upload() -> None:
    uploads = st.session_state.get("inspect.uploads", 0)
    file = st.file_uploader("One reply, as UTF-8 text", key=f"inspect.file.{uploads}", max_upload_size=8)
    if file is None:
        return
    with guarded():
        state.set_drafts({"inspect.reply": _decode(file.name, file.getvalue()), "inspect.finish": "unknown"})
        # A new key empties the uploader, which would otherwise put the file back over later edits.
        st.session_state["inspect.uploads"] = uploads + 1
        st.rerun()


def _decode(name: str, content: bytes) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"Cannot read {name}: it is not UTF-8 text. Save it as UTF-8.") from error
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"{name} has {len(text):,} characters, over the limit of {MAX_CHARACTERS:,} for one reply. "
            "If it is a log of many replies, import it on the Failures page."
        )
    return text


def choose_finish_reason() -> str | None:
    reasons = dict.fromkeys([*_FINISH_REASONS, state.draft("inspect.finish", "unknown")])
    reason = st.selectbox(
        "Finish reason",
        list(reasons),
        format_func=lambda name: _FINISH_REASONS.get(name, printable(name)),
        **state.kept("inspect.finish", "unknown"),
    )
    return None if reason == "unknown" else reason
